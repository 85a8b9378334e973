/** Reads through a sheet without holding up its limiters, or any others. */
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '../context';
import type { RowSet } from '../labels';
import type { Row, RowRange, Stored } from '../model';
import { WHOLE_SHEET, type Parts } from '../store/row-store';

const ROWS_PER_READ = 125;
/** How long rows are judged before the process sees to its other work. */
const TURN_MS = 1;
const LONGEST_REST_MS = 20;

type Accepts = (row: Row) => boolean | Promise<boolean>;

export interface Walk {
  sets?: RowSet[];
  /** In order. */
  ranges?: RowRange[];
  accepts?: Accepts;
  signal?: AbortSignal;
}

let lastRead: Promise<unknown> = Promise.resolve();

/** All walks of a process take turns, so that a limiter's script waits behind one read at most. */
function inTurn<T>(read: () => Promise<T>): Promise<T> {
  const result = lastRead.then(read);
  lastRead = result.catch(() => {});
  return result;
}

export async function* walk({ rows }: Context, sheet: string, from: 'first' | 'last', options: Walk = {}): Parts {
  const { sets = [], ranges = [WHOLE_SHEET], accepts, signal } = options;
  for (const range of from === 'first' ? ranges : ranges.toReversed()) {
    const parts = rows.scan(sheet, from, sets, { range, count: ROWS_PER_READ });
    for (;;) {
      const startedAt = performance.now();
      const part = await inTurn(() => parts.next());
      if (part.done) break;
      signal?.throwIfAborted();
      yield accepts ? await accepted(part.value, accepts) : part.value;
      // A release that comes late is never made up for, so Redis and this process are left idle half the time.
      await sleep(Math.min(performance.now() - startedAt, LONGEST_REST_MS));
    }
  }
}

export async function accepted(rows: Stored<Row>[], accepts: Accepts): Promise<Stored<Row>[]> {
  const kept = [];
  let turnEndsAt = performance.now() + TURN_MS;
  for (const stored of rows) {
    if (await accepts(stored.value)) kept.push(stored);
    if (performance.now() < turnEndsAt) continue;
    await nextTurn();
    turnEndsAt = performance.now() + TURN_MS;
  }
  return kept;
}
