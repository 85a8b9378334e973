/** Waits for a promise, but no longer than `ms`. Tells whether it settled in time. */
export function within(ms: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.min(ms, MAX_TIMER_MS), false);
    const settled = () => {
      clearTimeout(timer);
      resolve(true);
    };
    promise.then(settled, settled);
  });
}

const GRACE_MS = 20;

/**
 * A time-out for a reply; call the result to cancel it. It runs out in two steps, because after this process was
 * frozen, timers fire before a reply that has been waiting is read.
 */
export function replyTimeout(ms: number, onTimeout: () => void): () => void {
  let timer = setTimeout(() => (timer = setTimeout(onTimeout, GRACE_MS)), ms);
  return () => clearTimeout(timer);
}

/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs a task now, and again `everyMs` after each run ends. */
export class Repeater {
  private timer?: NodeJS.Timeout;
  private isStopped = false;

  constructor(everyMs: number, onError: (error: unknown) => void, task: () => Promise<void>) {
    const run = () => {
      void task()
        .catch(onError)
        .finally(() => {
          if (!this.isStopped) this.timer = setTimeout(run, everyMs);
        });
    };
    run();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }
}

/** A sleep that can be cut short. A ring while nobody sleeps cuts the next sleep short. */
export class Alarm {
  private wasRung = false;
  private wakeSleeper?: () => void;

  ring(): void {
    this.wasRung = true;
    this.wakeSleeper?.();
  }

  /** Node's timers count whole milliseconds, so a shorter sleep is one turn of the event loop. */
  async sleep(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      if (this.wasRung || ms < 1) return void setImmediate(resolve);
      timer = setTimeout(resolve, Math.min(Math.floor(ms), MAX_TIMER_MS));
      this.wakeSleeper = () => setImmediate(resolve);
    });
    clearTimeout(timer);
    this.wakeSleeper = undefined;
    this.wasRung = false;
  }
}
