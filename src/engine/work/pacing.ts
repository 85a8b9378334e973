import { isDeepStrictEqual } from 'node:util';
import type { Outcome } from '../../plugin/action';
import type { Admission, Flight } from '../../gate/gate';
import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isFinished, type Row, type Step } from '../model';
import { planOf, stepsBehind } from './plan';

/** Where a row waits for a slot. */
export interface Wait extends Pick<Admission, 'lane' | 'line' | 'cost' | 'zone' | 'goesElsewhere' | 'isFree'> {
  limiter: Step;
}

/** What a row needs before it makes a call. */
export type Need =
  | { type: 'no limit' | 'has slot' }
  | { type: 'wait'; wait: Wait }
  /** The call can have no slot, so it must not be made. `step` is the one at fault. */
  | { type: 'fail'; step: Step; outcome: Outcome };

/** Says which of a row's calls need a slot, and tells the limiter how they went. */
export class Pacing {
  private hasCalled = false;
  private hasLeftBatch = false;

  constructor(
    private readonly context: Context,
    private readonly flight?: Flight,
  ) {}

  /** `run` gives what the limiter's step says of the row now: its lane and its cost. */
  async needOf(chain: Chain, row: Row, call: Step, run: (limiter: Step) => Promise<Outcome>): Promise<Need> {
    const isFirstCall = !this.hasCalled;
    this.hasCalled = true;
    const limiter = chain.limiterBefore(call);
    if (!limiter) return { type: 'no limit' };
    const line = planOf(this.context, chain, limiter).accounts[call.id];
    const { flight } = this;
    const isOfFlight =
      !this.hasLeftBatch && flight?.limiterId === chain.keyOf(limiter.id) && flight.account === (line ?? '');
    const countsEachCall = this.context.gateOf(limiter).countsEachCall(limiter.inputs);
    if (isOfFlight && !countsEachCall) return { type: 'has slot' };

    const outcome = await run(limiter);
    if (outcome.type === 'fail') return { type: 'fail', step: limiter, outcome };
    if (outcome.type !== 'wait') return { type: 'no limit' };
    const goesElsewhere = (countsEachCall && isToOtherHost(chain, row, limiter, call)) || undefined;
    const fits = goesElsewhere
      ? !flight?.shared
      : flight?.shared && isDeepStrictEqual(flight.shared.cost, outcome.cost);
    if (!isOfFlight || !isFirstCall || !fits) {
      // A row that asks again about its job has spent its share of `daily_limit` already.
      const isFree = row.cells[call.id]?.notReadySinceMs !== undefined || undefined;
      return { type: 'wait', wait: { ...this.waitAt(limiter, outcome), line, goesElsewhere, isFree } };
    }
    const error = flight.shared?.problem;
    return error ? { type: 'fail', step: call, outcome: { type: 'fail', error } } : { type: 'has slot' };
  }

  /** The slot of a batch is for that one call, however the chain has been edited since. */
  leaveBatch(): void {
    this.hasLeftBatch = true;
  }

  /** Where a row waits that has reached a limiter's own step. */
  waitAt(limiter: Step, { lane, cost, zone }: Outcome & { type: 'wait' }): Wait {
    return { limiter, lane, cost, zone };
  }

  /** Notes on the row when its wait began. See `Admission` for `ahead`. */
  admit(chain: Chain, row: Row, { limiter, ...wait }: Wait, ahead?: number): Effect {
    row.sinceMs = Date.now();
    const wasReleased = isFinished(row.cells[limiter.id]);
    return this.context.gateOf(limiter).admit(chain.keyOf(limiter.id), row.id, { wasReleased, ahead, ...wait });
  }

  /** For a call that had a slot. The effects go with the row's next save. */
  report(call: Step, outcome: Outcome): Effect[] {
    const feedback = 'feedback' in outcome ? outcome.feedback : undefined;
    if (!this.flight || !feedback) return [];
    return [this.flight.report(call.id, feedback, 'reply' in outcome ? outcome.reply : undefined)];
  }
}

/** A shared limit is one destination's: that of the first call behind the limiter. */
function isToOtherHost(chain: Chain, row: Row, limiter: Step, call: Step): boolean {
  const first = stepsBehind(chain, limiter).find((step) => chain.action(step).makesCall);
  if (!first || first === call) return false;
  const lookup = chain.lookup(row);
  const [firstHost, host] = [first, call].map((step) => chain.action(step).hostOf?.(step.inputs, lookup));
  return firstHost !== undefined && host !== undefined && host !== firstHost;
}
