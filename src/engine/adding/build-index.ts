/**
 * Making a column unique takes three steps, since the sheet may be large and in use. The workflow first names a new
 * index, so that new rows enter it. Then the stored rows enter it. Last, the column is marked and the index is ready.
 */
import { RowgateError, show } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { own } from '../../plugin/values';
import { asList } from '../../store/store';
import type { Context } from '../context';
import { walk } from '../finding/walk';
import type { Row, UniqueIndex, Workflow } from '../model';
import { newRev } from '../store/records';
import { dropIndexes, entriesOf } from './unique-values';

/** Hears of rows whose value another row has, and which are therefore not in the index. */
export type OnRepeats = (rows: Row[], columnName: string, index: UniqueIndex) => unknown;

function repeatsRefusal(name: string, count: number, first: Row): RowgateError {
  const howMany = count === 1 ? '1 row repeats' : `${count} rows repeat`;
  const value = show(own(first.inputs, slug(name)));
  const message = `${show(name)} cannot be unique: ${howMany} the value of an earlier row, such as ${value}.`;
  const cure = 'Delete the repeats, or send "remove_repeats": true to keep the row of each value that got furthest.';
  return new RowgateError('conflict', `${message} ${cure}`, [{ field: 'unique', code: 'repeats', message }]);
}

/** The first two steps. Two requests for the same column share one index. With no `onRepeats`, repeats are refused. */
export async function buildIndex(context: Context, sheet: string, name: string, onRepeats?: OnRepeats) {
  const index = await context.edit(sheet, ({ workflow }) => {
    const known = workflow.uniqueIndexes?.find((other) => other.slug === slug(name));
    if (known) return { result: known };
    const effects = dropIndexes(workflow, ({ isReady }) => !isReady);
    const result: UniqueIndex = { id: newRev(), slug: slug(name) };
    workflow.uniqueIndexes?.push(result);
    return { result, effects };
  });
  if (index.isReady) return index;

  try {
    let [count, first]: [number, Row?] = [0];
    for await (const part of walk(context, sheet, 'first')) {
      const rows = part.map(({ value }) => value);
      const repeats = await enter(context, sheet, index, name, rows);
      if (repeats.length > 0) await onRepeats?.(repeats, name, index);
      count += repeats.length;
      first ??= repeats[0];
    }
    if (first && !onRepeats) throw repeatsRefusal(name, count, first);
  } catch (error) {
    await abandonIndex(context, sheet, index);
    throw error;
  }
  return index;
}

/** Gives the rows whose value another row has. */
export async function enter(
  context: Context,
  sheet: string,
  index: UniqueIndex,
  name: string,
  rows: Row[],
): Promise<Row[]> {
  for (;;) {
    const { workflow, rev } = await context.chain(sheet);
    const args = { sheet, rev, index: indexIn(workflow, index, name).id, entries: entriesOf(index, rows) };
    const repeats = await context.call<string[] | false>('unique.enter', args);
    if (repeats) return rows.filter(({ id }) => asList(repeats).includes(id));
  }
}

/** The workflow's own record of an index that is being built. Throws if it was abandoned. */
export function indexIn(workflow: Workflow, { id }: UniqueIndex, name: string): UniqueIndex {
  const found = workflow.uniqueIndexes?.find((index) => index.id === id);
  if (found) return found;
  const message = `${show(name)} was not made unique: meanwhile a value was repeated, or the inputs were changed.`;
  throw new RowgateError('conflict', message);
}

/** Does nothing if the index has become ready. */
export function abandonIndex(context: Context, sheet: string, { id }: UniqueIndex): Promise<void> {
  return context.edit(sheet, ({ workflow }) => ({
    result: undefined,
    effects: dropIndexes(workflow, (index) => index.id === id && !index.isReady),
  }));
}
