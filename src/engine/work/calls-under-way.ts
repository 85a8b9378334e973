import { within } from '../../timing/timers';

/** The calls that this process has open, so that a clean stop knows how long they can take. */
export class CallsUnderWay {
  /** No row goes on to a further call. */
  isClosed = false;
  private readonly calls = new Set<{ endsBy: number }>();
  /** When the last of the calls that a stop waits for times out. */
  private lastEndsBy = 0;

  track<T>(longestMs: number, run: () => Promise<T>): Promise<T> {
    const call = { endsBy: performance.now() + longestMs };
    this.calls.add(call);
    if (this.isClosed) this.lastEndsBy = Math.max(this.lastEndsBy, call.endsBy);
    return run().finally(() => this.calls.delete(call));
  }

  /**
   * Waits for `work`, but only for `graceMs` after the last call has timed out. That time can still move, since a row
   * that is in hand when the stop begins makes its call.
   */
  async close(work: Promise<unknown>, graceMs: number): Promise<void> {
    this.isClosed = true;
    this.lastEndsBy = [...this.calls].reduce((last, { endsBy }) => Math.max(last, endsBy), performance.now());
    const leftMs = () => this.lastEndsBy + graceMs - performance.now();
    while (leftMs() > 0) if (await within(leftMs(), work)) return;
  }
}
