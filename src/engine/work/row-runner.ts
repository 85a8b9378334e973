import type { Outcome } from '../../plugin/action';
import type { Together } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { noteSent, setOpenCell, SKIPPED_BY_RUN_IF, type Row, type Step } from '../model';
import { ended } from '../step-again';
import { untilSetUp } from '../store/records';
import type { RowWriter, Move } from './row-writer';
import type { Seat } from './batch';
import { keepId, keepIdOfCutOffCall, letIdGo, renewId, renewIdIfChanged } from './call-id';
import { givingBack } from './counts';
import { Pacing, type Wait } from './pacing';
import { failsBehind } from './plan';
import { Retries, type NextTry } from './retries';
import { judgeRunIf, noteCall, runStep, whyNotSetUp } from './run-step';
import type { Saver } from './saver';

const mayHaveTakenEffect = (outcome: Outcome) =>
  outcome.type === 'fail' ? outcome.mayHaveArrived : outcome.type === 'complete' || outcome.type === 'not_ready';

/** One row's way along its chain, from where it was picked up to where it next has to wait, or to the end. */
export class RowRunner {
  private next?: Move;
  private isNextCallSuspect = false;
  /** The rows with which its call must be made again. */
  private together?: Together;
  private readonly pacing: Pacing;

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
    private chain: Chain,
    private readonly row: Row,
    private readonly writer: RowWriter,
    /** Its place in the batch that it was released with, until it has taken that or passed. */
    private seat?: Seat,
  ) {
    this.pacing = new Pacing(context, writer.flight);
    keepIdOfCutOffCall(chain, row);
  }

  /** The row was in flight before, and nothing of that was saved. So its next call may have left already. */
  suspectNextCall(): void {
    this.isNextCallSuspect = true;
  }

  /** A row that was asked to stop in a process that then died, or lost it, must start nothing here. */
  async heedStop(): Promise<void> {
    if (this.writer.stored.wasAskedToStop) await this.catchUp();
  }

  /** Runs the step if it is the row's next and needs nothing from outside. Rows that do so together keep their order. */
  async stepIfLocal(step: Step): Promise<void> {
    if (this.next || this.chain.nextStep(this.row) !== step || this.chain.action(step).makesCall) return;
    await this.visit(step);
  }

  fail(step: Step, error: string): Promise<void> {
    return this.act(step, { type: 'fail', error });
  }

  /** The row has waited for as long as its limiter allows. */
  expire(limiter: Step): void {
    const reason = 'The row has waited as long as max_wait allows, so it did not go.';
    this.row.cells[limiter.id] = { status: 'condition_not_met', reason };
    this.end();
  }

  async finish(): Promise<void> {
    try {
      while (!this.next && !this.writer.isDone) {
        const step = this.chain.nextStep(this.row);
        if (this.seat && step?.id !== this.seat.batch.step.id) await this.leaveSeat().pass();
        else if (step) await this.visit(step);
        else this.end();
      }
      if (this.seat) await this.leaveSeat().pass();
      if (this.next) await this.writer.moveTo(this.next);
    } catch (error) {
      // A process that goes on working tries the row again, so a later stop has nothing to say about this try.
      if (!this.context.callsUnderWay.isClosed) this.saver.unsaved.delete(this.row);
      throw error;
    }
  }

  private async visit(step: Step): Promise<void> {
    const { row, chain } = this;
    const isMet = await judgeRunIf(chain, step, row);
    if (typeof isMet === 'object') return this.act(step, isMet);
    if (!isMet) {
      row.cells[step.id] = { status: 'condition_not_met', reason: SKIPPED_BY_RUN_IF };
      return;
    }
    if (this.mustWaitFor(step)) return this.waitForSetUp(step);
    if (!chain.action(step).makesCall) return this.act(step, await this.run(step));
    // A call asks the limiter before it for its lane, even if the row has passed that limiter.
    const limiter = chain.limiterBefore(step);
    return limiter && this.mustWaitFor(limiter) ? this.waitForSetUp(step) : this.call(step);
  }

  private leaveSeat(): Seat {
    const seat = this.seat!;
    this.seat = undefined;
    this.pacing.leaveBatch();
    return seat;
  }

  private mustWaitFor(step: Step): boolean {
    return !this.chain.isSetUp(step) && !this.row.failsAt?.includes(step.id);
  }

  private waitForSetUp(step: Step): void {
    const { row, chain } = this;
    row.cells[step.id] = { status: 'rate_limited', needsSetUp: true };
    // A row that a limiter has released once must not go behind those that it has not.
    if (this.writer.flight) row.goesFirst = true;
    this.toAgenda(untilSetUp(chain.workflow));
  }

  private async call(step: Step): Promise<void> {
    const { row, chain, writer } = this;
    if (this.isNextCallSuspect) keepId(chain, step, row);
    this.isNextCallSuspect = false;
    const need = await this.pacing.needOf(chain, row, step, (limiter) => this.run(limiter));
    if (need.type === 'fail') return this.act(need.step, need.outcome);
    const { attempts, refusals } = row.cells[step.id] ?? {};
    if (need.type === 'wait') {
      setOpenCell(row, step, { status: 'rate_limited', attempts, refusals });
      return this.enterLane(need.wait);
    }
    setOpenCell(row, step, { status: 'running', attempts, refusals });
    renewIdIfChanged(chain, step, row);
    const isPaced = need.type === 'has slot';
    const seat = this.seat && this.leaveSeat();
    const isInBatch = seat && isPaced && chain.isSetUp(step);
    if (seat) await (isInBatch ? seat.take() : seat.pass());
    if (writer.isDone) return;
    const longestMs = chain.action(step).longestRunMs?.(step.inputs) ?? 0;
    const outcome = await this.context.callsUnderWay.track(longestMs, async () => {
      await writer.beforeCall();
      if (writer.isDone) return undefined;
      const made = isInBatch ? seat.batch.ended.then(() => seat.outcome) : this.callAlone(step, isPaced);
      return made.finally(() => writer.afterCall());
    });
    if (!outcome) return;
    this.together = seat?.together;
    if (mayHaveTakenEffect(outcome)) noteSent(row);
    if (outcome.type === 'complete') letIdGo(step, row);
    else if ('renewsId' in outcome && outcome.renewsId) renewId(step, row);
    else if ('keepsId' in outcome && outcome.keepsId) keepId(chain, step, row);
    await this.act(step, outcome, isPaced);
    // Most calls are their row's last step, and most chains are not edited meanwhile. One script then does for two.
    const givesBack = row.counts && !writer.flight?.hasLeft();
    if (!this.next && !chain.nextStep(row) && !givesBack) await writer.endUnlessEdited(ended(chain, row), chain.rev);
    if (!this.next && !writer.isDone) await this.catchUp();
  }

  private async callAlone(step: Step, isPaced: boolean): Promise<Outcome> {
    const { context, chain, row } = this;
    const outcome = await this.run(step);
    if (row.sentInBatch === step.id) row.sentInBatch = undefined;
    const feedback = 'feedback' in outcome ? outcome.feedback : undefined;
    if (feedback) noteCall(context, chain, step, row, feedback, outcome.type === 'retry');
    if (isPaced) for (const effect of this.pacing.report(step, outcome)) this.writer.alsoDo(effect);
    return outcome;
  }

  /** A call takes time, in which the chain can be edited, the run stopped, or this process asked to close. */
  private async catchUp(): Promise<void> {
    const { chain, isStopping } = await this.saver.standing(this.chain, this.row.id);
    this.chain = chain;
    if (!chain.nextStep(this.row)) return;
    // The writer stops the row if that is still wanted when it saves. Otherwise any process can go on with it.
    if (isStopping || this.context.callsUnderWay.isClosed) this.toAgenda(0);
  }

  /** The one place where an outcome is acted on. */
  private async act(step: Step, outcome: Outcome, isPaced = false): Promise<void> {
    const { row } = this;
    switch (outcome.type) {
      case 'complete': {
        const { outputs = {}, warning, tries } = outcome;
        row.cells[step.id] = { status: 'complete', outputs, warning, attempts: tries?.attempts };
        return;
      }
      case 'wait':
        row.cells[step.id] = { status: 'rate_limited', outputs: this.chain.action(step).parkedOutputs?.() };
        return this.enterLane(this.pacing.waitAt(step, outcome));
      case 'sleep': {
        const wakeAtMs = await this.timeIn(outcome.ms);
        row.cells[step.id] = { status: 'running', wakeAtMs };
        return this.toAgenda(wakeAtMs);
      }
      case 'not_ready':
        return this.follow(step, await this.retries(step).askAgain(outcome));
      case 'stop':
        this.context.tally.of(this.chain.keyOf(step.id)).dropped++;
        row.cells[step.id] = { status: 'condition_not_met', reason: outcome.reason };
        return this.end();
      case 'retry': {
        const retries = this.retries(step);
        return this.follow(step, await (isPaced ? retries.inLane(outcome, this.together) : retries.alone(outcome)));
      }
      case 'fail': {
        const { error, tries, mayHaveArrived } = outcome;
        row.cells[step.id] = { status: 'failed', error, attempts: tries?.attempts, mayHaveArrived };
        this.context.log.warn({ workflow_id: this.chain.id, step: step.id, row_id: row.id }, 'a cell failed');
        if (!step.continue_workflow_if_action_fails || this.context.gates.has(step.actionId)) this.end();
      }
    }
  }

  private retries(step: Step): Retries {
    return new Retries(step, this.row, this.writer, (ms) => this.timeIn(ms));
  }

  private async follow(step: Step, next: NextTry): Promise<void> {
    if (next && 'type' in next) await this.act(step, next);
    else if (next?.to === 'agenda') this.toAgenda(next.dueAt);
    else this.next = next;
  }

  private run(step: Step): Promise<Outcome> {
    return this.saver.patiently(() => runStep(this.context, this.chain, step, this.row, this.writer.flight));
  }

  private enterLane(wait: Wait): void {
    const { row } = this;
    const unset = failsBehind(this.chain, wait.limiter, row);
    if (unset) {
      row.cells[unset.id] = { status: 'failed', error: whyNotSetUp(this.chain, unset) };
      return this.end();
    }
    row.atLimiter = wait.limiter.id;
    this.next = { to: 'lane', admit: this.pacing.admit(this.chain, row, wait, row.goesFirst ? row.seq : undefined) };
  }

  private async timeIn(ms: number): Promise<number> {
    return (await this.saver.patiently(() => this.context.store.now())) + ms;
  }

  private toAgenda(dueAt: number): void {
    this.row.atLimiter = undefined;
    this.next = { to: 'agenda', dueAt };
  }

  private end(): void {
    for (const effect of givingBack(this.context, this.chain, this.row, this.writer.flight)) this.writer.alsoDo(effect);
    Object.assign(this.row, ended(this.chain, this.row));
    this.next = { to: 'end' };
  }
}
