import type { Outcome } from '../../plugin/action';
import { meets } from '../../plugin/conditions';
import { toError } from '../../plugin/errors';
import { BACKOFF_START_MS, type Feedback, type Flight } from '../../plugin/gate';
import type { Effect } from '../../plugin/store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isFinished, keepCells, type Row, type Step } from '../model';
import type { Custody, Destination } from './custody';
import { runStep } from './run-step';
import type { Saver } from './saver';

/** The lane that paces a call. */
interface Pacer {
  limiter: Step;
  lane: string;
  /** Set if the row is in flight from that very lane. Without it, the row needs a slot first. */
  flight?: Flight;
}

/**
 * Rows wake from a delay in a bunch after any stall, and retries would come on top of them. So a call behind a delay
 * waits in a twin of the row's lane, at the same pace. The twin's name is the lane's, this, and the delay's step id.
 */
const TWIN_MARK = '\0';

/** One row's way along its chain, from where it was picked up to where it next has to wait, or to the end. */
export class Trip {
  private destination?: Destination;
  /** Told to the limiter at the end, so that one call's success does not hide a later call's failures. */
  private success?: Effect;
  private hadTrouble = false;

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
    private readonly chain: Chain,
    private readonly row: Row,
    private readonly custody: Custody,
  ) {}

  /** Runs the step if it is the row's next and needs nothing from outside. Rows that do so together keep their order. */
  async stepIfLocal(step: Step): Promise<void> {
    if (this.destination || this.chain.nextStep(this.row) !== step || this.chain.action(step).makesCall) return;
    await this.visit(step);
  }

  async finish(): Promise<void> {
    while (!this.destination && !this.custody.isLost) {
      const step = this.chain.nextStep(this.row);
      if (step) await this.visit(step);
      else this.end();
    }
    if (this.success && !this.hadTrouble) this.custody.alsoDo(this.success);
    if (this.destination) await this.custody.handOver(this.destination);
  }

  private async visit(step: Step): Promise<void> {
    const { row, chain, custody } = this;
    try {
      if (step.run_if && !meets(step.run_if.conditions, chain.lookup(row))) {
        row.cells[step.id] = { status: 'condition_not_met', reason: 'The row does not meet run_if.' };
        return;
      }
    } catch (error) {
      return this.act(step, { type: 'fail', error: `run_if: ${toError(error).message}` });
    }
    if (!chain.action(step).makesCall) return this.act(step, await this.run(step));

    const pacer = await this.pacerOf(step);
    if (this.destination) return;
    const { attempts, refusals } = row.cells[step.id] ?? {};
    if (pacer && !pacer.flight) {
      row.cells[step.id] = { status: 'rate_limited', attempts, refusals };
      return this.enterLane(pacer.limiter, pacer.lane);
    }
    row.cells[step.id] = { status: 'running', attempts, refusals };
    await custody.beforeCall();
    if (custody.isLost) return;
    return this.act(step, await this.run(step).finally(() => custody.afterCall()), pacer);
  }

  /** The one place where an outcome is acted on. */
  private async act(step: Step, outcome: Outcome, pacer?: Pacer): Promise<void> {
    const { row } = this;
    if ('feedback' in outcome && outcome.feedback) this.pass(outcome.feedback, step, pacer);
    switch (outcome.type) {
      case 'complete':
        row.cells[step.id] = { status: 'complete', outputs: outcome.outputs ?? {}, attempts: outcome.tries?.attempts };
        return;
      case 'wait':
        row.cells[step.id] = { status: 'rate_limited', outputs: { released_at: '' } };
        return this.enterLane(step, outcome.lane);
      case 'sleep':
        row.cells[step.id] = { status: 'running', wakeAtMs: await this.sleep(outcome.ms) };
        return;
      case 'stop':
        row.cells[step.id] = { status: 'condition_not_met', reason: outcome.reason };
        return this.end();
      case 'retry': {
        const wakeAtMs = pacer ? undefined : await this.sleep(outcome.waitMs);
        row.cells[step.id] = { status: 'rate_limited', ...outcome.tries, wakeAtMs };
        if (pacer) this.destination = { to: 'same lane' };
        return;
      }
      case 'fail': {
        const { error, tries, mayHaveArrived } = outcome;
        row.cells[step.id] = { status: 'failed', error, attempts: tries?.attempts, mayHaveArrived };
        this.context.log.warn({ workflow_id: this.chain.id, step: step.id, row_id: row.id }, 'a cell failed');
        if (!step.continue_workflow_if_action_fails || this.context.gates.has(step.actionId)) this.end();
      }
    }
  }

  /** Undefined if no limiter stands before the step, or the row is excluded from it. A broken limiter ends the trip. */
  private async pacerOf(step: Step): Promise<Pacer | undefined> {
    const limiter = this.chain.limiterBefore(step);
    const { flight } = this.custody;
    if (!limiter) return undefined;
    const between = this.chain.before(step).slice(this.chain.steps.indexOf(limiter));
    const sleeper = between.findLast((earlier) => this.chain.action(earlier).sleeps);
    const suffix = sleeper ? TWIN_MARK + sleeper.id : '';
    if (flight?.limiterId === this.chain.keyOf(limiter.id) && flight.lane.endsWith(suffix)) {
      return { limiter, lane: flight.lane, flight };
    }
    const outcome = await this.run(limiter);
    if (outcome.type === 'fail') await this.act(limiter, outcome);
    return outcome.type === 'wait' ? { limiter, lane: outcome.lane + suffix } : undefined;
  }

  private pass(feedback: Feedback, step: Step, pacer: Pacer | undefined): void {
    const isOk = feedback.verdict === 'ok';
    const about = { workflow_id: this.chain.id, step: step.id, row_id: this.row.id };
    if (!isOk) this.context.log.info({ ...about, ...feedback }, 'a call did not succeed');
    if (!pacer?.flight) return;
    const { limiter, lane, flight } = pacer;
    const effect = flight.report(feedback);
    if (isOk) this.success = effect;
    else this.custody.alsoDo(effect);
    this.hadTrouble ||= !isOk;
    // The lane before the delay holds too, or released rows would pile up in its twin.
    if (feedback.verdict === 'refused' && lane.includes(TWIN_MARK)) {
      const hold: Feedback = { verdict: 'refused', holdMs: feedback.holdMs ?? BACKOFF_START_MS };
      const original = lane.slice(0, lane.lastIndexOf(TWIN_MARK));
      this.custody.alsoDo(this.context.gateOf(limiter).report(flight.limiterId, original, hold));
    }
  }

  private run(step: Step): Promise<Outcome> {
    return this.saver.patiently(() => runStep(this.context, this.chain, step, this.row, this.custody.flight?.depart));
  }

  private enterLane(limiter: Step, lane: string): void {
    const wasReleased = isFinished(this.row.cells[limiter.id]);
    const admit = this.context.gateOf(limiter).admit(this.chain.keyOf(limiter.id), this.row.id, lane, wasReleased);
    this.row.heldBy = limiter.id;
    this.destination = { to: 'lane', admit };
  }

  private async sleep(ms: number): Promise<number> {
    const dueAt = (await this.saver.patiently(() => this.context.store.now())) + ms;
    this.row.heldBy = undefined;
    this.destination = { to: 'agenda', dueAt };
    return dueAt;
  }

  private end(): void {
    const { row, chain } = this;
    const status = chain.steps.some(({ id }) => row.cells[id]?.status === 'failed') ? 'has_failures' : 'complete';
    Object.assign(row, { status, cells: keepCells(row, isFinished), heldBy: undefined });
    this.destination = { to: 'end' };
  }
}
