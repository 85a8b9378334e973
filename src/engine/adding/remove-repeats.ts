import type { Context } from '../context';
import { deleteRows } from '../finding/delete-rows';
import { findInFlight } from '../in-flight';
import type { Row } from '../model';
import { enter, type OnRepeats } from './build-index';
import { furthestOf, progressOf } from './furthest';
import { digestIn, findTaken } from './unique-values';

/** Of the rows that have one value, keeps the first of those that got furthest, and deletes the others. */
export function removingRepeats(context: Context, sheet: string): OnRepeats {
  return async (repeats, name, index) => {
    while (repeats.length > 0) {
      const chain = await context.chain(sheet);
      const digests = repeats.map(({ inputs }) => digestIn(index, inputs));
      const firstIds = (await findTaken(context, sheet, index, digests)).values();
      const rivals = await context.rows.read(sheet, [...new Set([...firstIds, ...repeats.map(({ id }) => id)])]);
      const inFlight = await findInFlight(context, chain, rivals);
      const progress = (row: Row) => progressOf(row, inFlight.has(row.id));
      const inOrder = rivals.map(({ value }) => value).sort((a, b) => a.seq - b.seq);
      const furthest = furthestOf(index, inOrder, progress);
      const ids = rivals.map(({ value }) => value.id);
      await deleteRows(context, chain, context.rows.parts(sheet, ids), {
        isToGo(row) {
          const best = furthest.get(digestIn(index, row.inputs));
          return best !== undefined && best.id !== row.id && progress(row) <= progress(best);
        },
        staysIfReleased: (row) => !inFlight.has(row.id),
        keepsUniqueValues: false,
      });
      // A row that has moved on meanwhile is still there, and is weighed again.
      const left = (await context.rows.read(sheet, ids)).map(({ value }) => value);
      repeats = await enter(context, sheet, index, name, left);
      // A value that is kept for a row which has been deleted meanwhile leaves its one repeat no rival.
      if (left.length === furthest.size && left.length === rivals.length) return;
    }
  };
}
