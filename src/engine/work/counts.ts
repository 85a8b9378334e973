/**
 * A daily limit is for calls, so a row that ends with none made gives back what it has used of it. A delay can come
 * between the release and the end, so the row keeps a note of its counts. Its writer drops that when a call has left.
 */
import type { Flight } from '../../gate/gate';
import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, Step } from '../model';

/** With no call after it, a limiter counts the rows themselves, and nothing is given back. */
export function noteCount(chain: Chain, limiter: Step, row: Row, { count }: Flight): void {
  if (!count || !chain.limitersWithCalls().includes(limiter)) return;
  // A cell that is still running lost its process, and its call may have left.
  const wasCutOff = Object.values(row.cells).some(({ status }) => status === 'running');
  row.counts = [...(wasCutOff ? [] : (row.counts ?? [])), { ...count, step: limiter.id }];
}

/** The effects that go with the save which ends the row. */
export function givingBack(context: Context, chain: Chain, row: Row, flight?: Flight): Effect[] {
  if (!row.counts || flight?.hasLeft()) return [];
  return row.counts.flatMap((count) => {
    const limiter = chain.steps.find(({ id }) => id === count.step);
    return limiter ? [context.gateOf(limiter).uncount(chain.keyOf(limiter.id), limiter.inputs, count)] : [];
  });
}
