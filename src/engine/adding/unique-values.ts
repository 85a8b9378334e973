/** The index of a unique column: which row has each value. */
import { chunks, own, toText, type Values } from '../../plugin/values';
import { asList, type Effect } from '../../store/store';
import type { Context } from '../context';
import type { Row, UniqueIndex, Workflow } from '../model';
import { digestOf } from './digest';

const DIGESTS_PER_SCRIPT = 1000;
/** With no slash or colon, since the letter case of a URL with an @ in it does matter. */
const EMAIL_ADDRESS = /^[^\s@/:]+@[^\s@/:.]+\.[^\s@/:]+$/;

/** The same for two values that count as the same. An empty value has none. */
export function valueDigest(value: unknown): string | undefined {
  const text = toText(value).trim();
  return text === '' ? undefined : digestOf(EMAIL_ADDRESS.test(text) ? text.toLowerCase() : text);
}

export const digestIn = (index: UniqueIndex, inputs: Values) => valueDigest(own(inputs, index.slug));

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

/** What a row's deletion does to the indexes. */
export function leavingIndexes(workflow: Workflow, { id, inputs }: Row, staysTaken: boolean): Effect[] {
  return (workflow.uniqueIndexes ?? []).flatMap((index): Effect[] => {
    const digest = digestIn(index, inputs);
    return digest ? [['unique.removeRow', { sheet: workflow.id, index: index.id, digest, id, staysTaken }]] : [];
  });
}

/** Takes indexes out of a workflow that is being edited. Gives the effects that delete them. */
export function dropIndexes(workflow: Workflow, isToGo: (index: UniqueIndex) => boolean): Effect[] {
  const indexes = workflow.uniqueIndexes ?? [];
  workflow.uniqueIndexes = indexes.filter((index) => !isToGo(index));
  return indexes.filter(isToGo).map(({ id }) => ['unique.drop', { sheet: workflow.id, index: id }]);
}
