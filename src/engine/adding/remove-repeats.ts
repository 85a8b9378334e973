import type { Context } from '../context';
import { deleteRows } from '../finding/delete-rows';
import { findInFlight } from '../in-flight';
import { hasBeenSent, type Row } from '../model';
import { enter, type OnRepeats } from './build-index';
import { digestIn, findTaken } from './unique-values';

const PROGRESS: Record<Row['status'], number> = { pending: 0, running: 1, has_failures: 2, complete: 3 };
/** A row that has been sent has got further than any that has not, so that the one which stays is not sent as well. */
const SENT = 4;

/** Of the rows that have one value, keeps the first of those that got furthest, and deletes the others. */
export function removingRepeats(context: Context, sheet: string): OnRepeats {
  return async (repeats, name, index) => {
    while (repeats.length > 0) {
      const chain = await context.chain(sheet);
      const digests = repeats.map(({ inputs }) => digestIn(index, inputs));
      const firstIds = (await findTaken(context, sheet, index, digests)).values();
      const rivals = await context.rows.read(sheet, [...new Set([...firstIds, ...repeats.map(({ id }) => id)])]);
      const inFlight = await findInFlight(context, chain, rivals);
      const progressOf = (row: Row) => PROGRESS[row.status] + (hasBeenSent(row) || inFlight.has(row.id) ? SENT : 0);

      const furthest = new Map<string | undefined, Row>();
      for (const { value: row } of rivals) {
        const best = furthest.get(digestIn(index, row.inputs));
        if (!best || progressOf(row) > progressOf(best)) furthest.set(digestIn(index, row.inputs), row);
      }
      const ids = rivals.map(({ value }) => value.id);
      await deleteRows(context, chain, context.rows.parts(sheet, ids), {
        isToGo(row) {
          const best = furthest.get(digestIn(index, row.inputs));
          return best !== undefined && best.id !== row.id && progressOf(row) <= progressOf(best);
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
