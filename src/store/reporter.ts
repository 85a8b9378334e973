import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, toError } from '../plugin/errors';
import { lastingRefusalOf } from './redis-errors';

/** Background work tries again many times a second, and would fill a log with one error. */
const REPORT_AGAIN_MS = 10_000;
const PROBE_EVERY_MS = 100;

/** Passes the errors of background work on to a handler, without repeating itself. */
export class Reporter {
  private last?: { message: string; at: number };
  private isInOutage = false;
  private isClosed = false;

  /**
   * `probe` rejects with `store_unavailable` for as long as an outage lasts. `onRefusal` hears, in place of `onError`,
   * that Redis refuses writes, and tells whether anybody was listening.
   */
  constructor(
    private readonly onError: ((error: Error) => unknown) | undefined,
    private readonly probe: () => Promise<unknown>,
    private readonly onRefusal: (cause: string) => boolean,
  ) {}

  /** A handler that throws or rejects must not take the background work down with it. */
  tell(error: Error): void {
    new Promise((resolve) => resolve(this.onError?.(error))).catch(() => {});
  }

  /** The calls that fail in an outage are left out: `reportOutage` speaks for them all. */
  report(error: unknown): void {
    if (hasCode(error, 'store_unavailable')) return;
    const [{ message }, at] = [toError(error), performance.now()];
    if (this.last?.message === message && at - this.last.at < REPORT_AGAIN_MS) return;
    this.last = { message, at };
    this.tell(toError(error));
  }

  /** Tells of the first error of an outage. A new connection does not end one, since Redis may still refuse writes. */
  reportOutage(error: Error): void {
    if (this.isInOutage || this.isClosed) return;
    this.isInOutage = true;
    const refusal = lastingRefusalOf(error);
    if (!refusal || !this.onRefusal(refusal)) this.tell(error);
    void this.waitOutOutage();
  }

  close(): void {
    this.isClosed = true;
  }

  private async waitOutOutage(): Promise<void> {
    while (this.isInOutage && !this.isClosed) {
      await sleep(PROBE_EVERY_MS, undefined, { ref: false });
      this.isInOutage = await this.probe().then(
        () => false,
        (error: unknown) => hasCode(error, 'store_unavailable'),
      );
    }
  }
}
