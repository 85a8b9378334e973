/** The index of a unique column: which row has each value. */
import { show, type Problem } from '../../plugin/errors';
import { chunks, own, toText, type Values } from '../../plugin/values';
import { asList, type Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isAsSaved } from '../in-flight';
import { hasBeenSent, type Row, type UniqueIndex, type Workflow } from '../model';
import { digestOf } from './digest';

const DIGESTS_PER_SCRIPT = 1000;
/** With no slash or colon, since the letter case of a URL with an @ in it does matter. */
const EMAIL_ADDRESS = /^[^\s@/:]+@[^\s@/:.]+\.[^\s@/:]+$/;
/** As phone numbers are written: a plus sign, and digits with spaces, brackets, dots, slashes or dashes among them. */
const PLUS_NUMBER = /^\+[\d\s()./\u2010-\u2015-]+$/;

/** The same for two values that count as the same. */
export function comparable(value: unknown): string {
  const text = toText(value).trim();
  if (PLUS_NUMBER.test(text)) return `+${text.replace(/\D/g, '')}`;
  return EMAIL_ADDRESS.test(text) ? text.toLowerCase() : text;
}

/** An empty value has none. */
export function valueDigest(value: unknown): string | undefined {
  const text = comparable(value);
  return text === '' ? undefined : digestOf(text);
}

export const digestIn = (index: UniqueIndex, inputs: Values) => valueDigest(own(inputs, index.slug));

/**
 * The digests under which a row's value may be taken. A number can be in an index just as it was written: an expired
 * row leaves only a digest, and its digits cannot be read from that.
 */
export function digestsIn(index: UniqueIndex, inputs: Values): string[] {
  const [digest, text] = [digestIn(index, inputs), toText(own(inputs, index.slug)).trim()];
  if (!digest) return [];
  return PLUS_NUMBER.test(text) && text !== comparable(text) ? [digestOf(text), digest] : [digest];
}

/** The rows as adding.lua takes them: digest, id, digest, id. */
export function entriesOf(index: UniqueIndex, rows: Pick<Row, 'id' | 'inputs'>[]): string[] {
  return rows.flatMap(({ id, inputs }) => {
    const digest = digestIn(index, inputs);
    return digest ? [digest, id] : [];
  });
}

/** The index of the column that is unique now. Any other is still being built. */
export const readyIndex = ({ uniqueIndexes }: Workflow) => uniqueIndexes?.find(({ isReady }) => isReady);

/** Row ids, by those of the digests that are taken. */
export async function findTaken(context: Context, sheet: string, index: UniqueIndex, all: (string | undefined)[]) {
  const taken = new Map<string, string>();
  const wanted = all.filter((digest) => digest !== undefined);
  for (const digests of chunks(wanted, DIGESTS_PER_SCRIPT)) {
    const ids = asList(await context.call<(string | false)[]>('unique.find', { sheet, index: index.id, digests }));
    for (const [place, digest] of digests.entries()) if (ids[place]) taken.set(digest, ids[place]);
  }
  return taken;
}

export function noValue(chain: Chain, { slug }: UniqueIndex): Problem {
  const field = chain.column(slug)?.name ?? slug;
  return { field, code: 'invalid_value', message: `${show(field)} is unique, so it must have a value.` };
}

/** For a row that is deleted or gets another value. Unless `keeps` says, the value stays taken if the row has been sent. */
export function leaving(context: Context, chain: Chain, index: UniqueIndex, row: Row, keeps?: boolean): Effect {
  const digests = digestsIn(index, row.inputs);
  const [staysTaken, isUnsent] = keeps === undefined ? [hasBeenSent(row), isAsSaved(context, chain, row)] : [keeps];
  return ['unique.leave', { sheet: chain.id, index: index.id, digests, id: row.id, staysTaken, isUnsent }];
}

/** Whether the index holds a value that no row has any more. */
export async function keepsAnyValue(context: Context, sheet: string, index: UniqueIndex): Promise<boolean> {
  for (let cursor = '0'; ;) {
    const next = await context.call<string | true>('unique.findKept', { sheet, index: index.id, cursor });
    if (next === true || next === '0') return next === true;
    cursor = next;
  }
}

/** Takes indexes out of a workflow that is being edited. Gives the effects that delete them. */
export function dropIndexes(workflow: Workflow, isToGo: (index: UniqueIndex) => boolean): Effect[] {
  const indexes = workflow.uniqueIndexes ?? [];
  workflow.uniqueIndexes = indexes.filter((index) => !isToGo(index));
  return indexes.filter(isToGo).map(({ id }) => ['unique.drop', { sheet: workflow.id, index: id }]);
}
