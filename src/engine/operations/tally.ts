import type { Outcome } from '../../plugin/action';
import type { Feedback } from '../../plugin/feedback';
import { FEEDBACK, VERDICTS } from '../../http/replies/table';

export interface StepTally {
  /** By verdict. */
  calls: Record<string, number>;
  /** By what a batch's call made of each. Absent until the step has sent a batch. */
  batchRows?: Record<'complete' | 'fail' | 'again', number>;
  dropped: number;
}

/** What this process has seen at each step since it started. */
export class Tally {
  private readonly steps = new Map<string, StepTally>();
  private readonly released = new Map<string, number>();

  /** `stepKey` names the step within the namespace. */
  of(stepKey: string): StepTally {
    let tally = this.steps.get(stepKey);
    if (!tally) {
      // A series that is there from 0 lets Prometheus see its first increase.
      const calls = Object.fromEntries(VERDICTS.map((verdict) => [verdict, 0]));
      this.steps.set(stepKey, (tally = { calls, dropped: 0 }));
    }
    return tally;
  }

  /** A fault of the destination is a `retry` only if the call is tried again. */
  countCall(stepKey: string, { verdict }: Feedback, isTriedAgain: boolean): void {
    // A call whose outcome is unknown has failed its row.
    const name = VERDICTS.find((name) => FEEDBACK[name] === verdict) ?? 'fail';
    this.of(stepKey).calls[name === 'retry' && !isTriedAgain ? 'fail' : name]!++;
  }

  countBatchRows(stepKey: string, outcomes: Outcome[]): void {
    const rows = (this.of(stepKey).batchRows ??= { complete: 0, fail: 0, again: 0 });
    for (const { type } of outcomes) rows[type === 'complete' || type === 'fail' ? type : 'again']++;
  }

  /**
   * The highest count of releases that a limiter has shown. Its own count falls when a release is taken back, and
   * Prometheus reads any fall as a restart from 0, so it would count all earlier rows again.
   */
  mostReleased(stepKey: string, count: number): number {
    const most = Math.max(this.released.get(stepKey) ?? 0, count);
    this.released.set(stepKey, most);
    return most;
  }
}
