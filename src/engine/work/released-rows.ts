import { isDeepStrictEqual } from 'node:util';
import type { Change, Flight, FlightResult, GateWorker, Plan } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isFinished } from '../model';
import { notingRelease } from '../releases';
import { decodeRow } from '../store/records';
import { Batch, type Seat } from './batch';
import { filtersAgainst } from './filters';
import { noteCount } from './counts';
import { blockersOf, planOf } from './plan';
import { RowWriter } from './row-writer';
import { runStep } from './run-step';
import type { Saver } from './saver';
import { RowRunner } from './row-runner';

const hasChanged = ({ shared, zone }: Flight, now: Change) =>
  now.zone !== zone || (shared !== undefined && !isDeepStrictEqual(now.cost, shared.cost));

const stepAfter = (chain: Chain, { limiterId }: Flight) =>
  chain.steps[chain.steps.findIndex(({ id }) => chain.keyOf(id) === limiterId) + 1];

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
    const limiter = chain.step(limiterId.slice(chain.id.length + 1));
    return { ...planOf(this.context, chain, limiter), isBlocked: blockersOf(chain, limiter).length > 0 || undefined };
  }

  forget(limiterId: string): void {
    this.chains.delete(limiterId);
  }

  async run(flight: Flight): Promise<FlightResult> {
    const chain = this.chains.get(flight.limiterId);
    if (!chain) return 'again';
    if (!flight.followers) return this.runRow(chain, flight);
    const step = stepAfter(chain, flight);
    if (!step || !chain.batchSize(step)) {
      // The chain was edited while these rows were being released.
      flight.cut(1);
      return this.runRow(chain, flight);
    }
    const { seats } = new Batch(this.context, this.saver, chain, step, flight);
    const runs = [flight, ...flight.followers].map((one, index) =>
      this.runRow(chain, one, seats[index], flight).finally(() => seats[index]!.decline()),
    );
    // Even if one row throws, the flight must outlast the work on the others.
    await Promise.allSettled(runs);
    const [ofFirst, ...others] = await Promise.all(runs);
    return ofFirst ?? others.find((result) => result === 'again');
  }

  /** `first` is the flight that has the slot. */
  private async runRow(chain: Chain, flight: Flight, seat?: Seat, first = flight): Promise<FlightResult> {
    const stored = flight.data === undefined ? undefined : decodeRow(flight.data);
    const stepId = stored?.value.atLimiter;
    if (!stored || !stepId || chain.keyOf(stepId) !== flight.limiterId) return 'done';

    const [row, limiter] = [stored.value, chain.step(stepId)];
    const writer = new RowWriter(this.saver, chain.id, stored, flight);
    seat?.assign(writer);
    if (first.together?.sentAt !== undefined) row.sentInBatch ??= chain.batchCallBehind(limiter)?.id;
    if (flight.isExpired) {
      const runner = new RowRunner(this.context, this.saver, chain, row, writer);
      runner.expire(limiter);
      await runner.finish();
      return writer.isLost ? 'again' : undefined;
    }
    // The row's cost or zone may have been changed while it waited.
    const mayHaveChanged = flight.shared ?? flight.zone ?? limiter.inputs.row_timezone;
    const now = mayHaveChanged ? await runStep(this.context, chain, limiter, row) : undefined;
    if (now?.type === 'wait' && hasChanged(flight, now)) return { cost: now.cost, zone: now.zone };
    noteCount(chain, limiter, row, flight);
    // The edit of a filter takes such rows out of their lanes, but cannot reach those that were on their way there.
    for (const { id } of await filtersAgainst(chain, limiter, row)) delete row.cells[id];
    const wasCutOff = flight.wasReleasedBefore && !isFinished(row.cells[stepId]);
    // A retry finds the limiter's cell complete, and keeps its time. No row passes a limiter that is not set up.
    if (!isFinished(row.cells[stepId]) && chain.isSetUp(limiter)) {
      const outputs = chain.action(limiter).parkedOutputs?.(flight.releasedAtMs);
      row.cells[stepId] = { status: 'complete', outputs };
      if (!seat) writer.alsoDo(notingRelease(chain.id, stepId, flight.releasedAtMs));
    }
    const runner = new RowRunner(this.context, this.saver, chain, row, writer, seat);
    if (wasCutOff) runner.suspectNextCall();
    if (stored.wasAskedToStop) await runner.heedStop();
    if (now?.type === 'fail' && chain.isSetUp(limiter)) await runner.fail(limiter, now.error);
    // With no call to fail, a row that had no slot would pass the limiter unpaced.
    const error = flight.shared?.problem;
    if (error && planOf(this.context, chain, limiter).entry === 'nothing') await runner.fail(limiter, error);
    await runner.finish();
    return writer.isLost ? 'again' : undefined;
  }
}
