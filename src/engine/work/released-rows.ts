import { isDeepStrictEqual } from 'node:util';
import type { Flight, FlightResult, GateWorker, Plan } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isFinished } from '../model';
import { notingRelease } from '../releases';
import { decodeRow } from '../store/records';
import { filtersAgainst } from './filters';
import { planOf } from './plan';
import { RowWriter } from './row-writer';
import { runStep } from './run-step';
import type { Saver } from './saver';
import { RowRunner } from './row-runner';

/** Takes each row that a gate releases on along its chain, at once and in this process. */
export class ReleasedRows implements GateWorker {
  private readonly chains = new Map<string, Chain>();

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
  ) {}

  async prepare(limiterId: string): Promise<Plan> {
    const chain = await this.context.chain(limiterId.slice(0, limiterId.indexOf(':')));
    this.chains.set(limiterId, chain);
    return planOf(this.context, chain, chain.step(limiterId.slice(chain.id.length + 1)));
  }

  forget(limiterId: string): void {
    this.chains.delete(limiterId);
  }

  async run(flight: Flight): Promise<FlightResult> {
    const chain = this.chains.get(flight.limiterId);
    if (!chain) return 'again';
    const stored = flight.data === undefined ? undefined : decodeRow(flight.data);
    const stepId = stored?.value.atLimiter;
    if (!stored || !stepId || chain.keyOf(stepId) !== flight.limiterId) return 'done';

    const [row, limiter] = [stored.value, chain.step(stepId)];
    if (flight.shared) {
      // The limiter's `cost` may have been changed while the row waited.
      const now = await runStep(this.context, chain, limiter, row);
      if (now.type === 'wait' && !isDeepStrictEqual(now.cost, flight.shared.cost)) return { cost: now.cost };
    }
    const writer = new RowWriter(this.saver, chain.id, stored, flight);
    // The edit of a filter takes such rows out of their lanes, but cannot reach those that were on their way there.
    for (const { id } of await filtersAgainst(chain, limiter, row)) delete row.cells[id];
    const wasCutOff = flight.wasReleasedBefore && !isFinished(row.cells[stepId]);
    // A retry finds the limiter's cell complete, and keeps its time. No row passes a limiter that is not set up.
    if (!isFinished(row.cells[stepId]) && chain.isSetUp(limiter)) {
      const outputs = chain.action(limiter).parkedOutputs?.(flight.releasedAtMs);
      row.cells[stepId] = { status: 'complete', outputs };
      writer.alsoDo(notingRelease(chain.id, stepId, flight.releasedAtMs));
    }
    const runner = new RowRunner(this.context, this.saver, chain, row, writer);
    if (wasCutOff) runner.suspectNextCall();
    if (stored.wasAskedToStop) await runner.heedStop();
    // With no call to fail, a row that had no slot would pass the limiter unpaced.
    const error = flight.shared?.problem;
    if (error && planOf(this.context, chain, limiter).entry === 'nothing') await runner.fail(limiter, error);
    await runner.finish();
    return writer.isLost ? 'again' : undefined;
  }
}
