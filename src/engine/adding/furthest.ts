/** Of several rows with one unique value, the first of those that got furthest stands for it. */
import { hasBeenSent, type Row, type UniqueIndex } from '../model';
import { digestIn } from './unique-values';

const BY_STATUS: Record<Row['status'], number> = { pending: 0, running: 1, has_failures: 2, complete: 3 };
/** A row that has been sent has got further than any that has not, so that the one which stays is not sent as well. */
const SENT = 4;

export const progressOf = (row: Row, isInFlight = false) =>
  BY_STATUS[row.status] + (isInFlight || hasBeenSent(row) ? SENT : 0);

/** By the digest of each value. A row with no value is left out. */
export function furthestOf(index: UniqueIndex, rows: Row[], progress: (row: Row) => number = progressOf) {
  const furthest = new Map<string | undefined, Row>();
  for (const row of rows) {
    const digest = digestIn(index, row.inputs);
    const best = furthest.get(digest);
    if (digest && (!best || progress(row) > progress(best))) furthest.set(digest, row);
  }
  return furthest;
}
