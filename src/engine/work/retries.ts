/** Where a row waits when its call must be made again, and when it has had its last try. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Together } from '../../gate/gate';
import type { Outcome } from '../../plugin/action';
import { MOST_REFUSALS } from '../../plugin/feedback';
import { setOpenCell, type Row, type Step } from '../model';
import { renewId } from './call-id';
import type { Move, RowWriter } from './row-writer';

type Retry = Outcome & { type: 'retry' };
type NotReady = Outcome & { type: 'not_ready' };

/** Where the row goes, or else the failure of its cell. Undefined if the row has been stopped or lost meanwhile. */
export type NextTry = Move | (Outcome & { type: 'fail' }) | undefined;

export class Retries {
  constructor(
    private readonly step: Step,
    private readonly row: Row,
    private readonly writer: RowWriter,
    /** The time on Redis's clock, so many milliseconds from now. */
    private readonly timeIn: (ms: number) => Promise<number>,
  ) {}

  /**
   * For a call that had a slot. After a refusal the whole lane waits. After a failure only this row does, and stays
   * in flight meanwhile. `together` names the rows with which the call must be made again.
   */
  async inLane(outcome: Retry, together?: Together): Promise<NextTry> {
    const { step, row, writer } = this;
    const { waitMs, tries, feedback } = outcome;
    // A limiter knows whether other rows get through, and so whether the refusals are this row's own fault.
    if (feedback?.verdict === 'refused' && writer.flight?.lastChanceAt === step.id) return asFailure(outcome);
    if (waitMs > 0 && !['refused', 'pause', 'held'].includes(feedback?.verdict ?? '')) {
      const waited = sleep(waitMs);
      setOpenCell(row, step, { status: 'rate_limited', ...tries, wakeAtMs: await this.timeIn(waitMs) });
      await writer.saveWithoutMove();
      if (writer.isDone) return undefined;
      await waited;
    }
    setOpenCell(row, step, { status: 'rate_limited', ...tries });
    // The gate takes such a release back, and its count with it.
    if (feedback?.whyNoCall !== undefined) row.counts?.pop();
    return { to: 'same lane', together };
  }

  /** For a call that no limiter paces. */
  async alone(outcome: Retry): Promise<NextTry> {
    const { waitMs, tries, feedback, error = 'The call was refused.' } = outcome;
    if (feedback?.verdict === 'refused' && tries.refusals >= MOST_REFUSALS) return asFailure(outcome);
    // There is no limiter to pause, and so nothing that a user could resume.
    if (feedback?.verdict === 'pause')
      return { type: 'fail', error, tries: { ...tries, attempts: tries.attempts + 1 } };
    const wakeAtMs = await this.timeIn(waitMs);
    setOpenCell(this.row, this.step, { status: 'rate_limited', ...tries, wakeAtMs });
    return { to: 'agenda', dueAt: wakeAtMs };
  }

  /**
   * Each asking is a call of its own. It has a new id, or the destination would replay its last answer, and all its
   * attempts, or three faults in a day of asking would fail the row.
   */
  async askAgain({ waitMs, forMs, error }: NotReady): Promise<NextTry> {
    const { step, row } = this;
    const nowMs = await this.timeIn(0);
    const { notReadySinceMs = nowMs } = row.cells[step.id] ?? {};
    renewId(step, row);
    if (nowMs - notReadySinceMs >= forMs) return { type: 'fail', error };
    row.cells[step.id] = { status: 'rate_limited', notReadySinceMs, wakeAtMs: nowMs + waitMs };
    return { to: 'agenda', dueAt: nowMs + waitMs };
  }
}

const asFailure = (outcome: Retry): NextTry => ({ ...outcome, type: 'fail', error: outcome.error! });
