import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../../../src/plugin/timers';
import type { Releaser } from './releaser';
import type { Release } from './turns';

/** How long a call that is ready waits for the one before it, whose connection may hang. */
const ORDER_WAIT_MS = 1000;
/** A call may follow a late one this much of a gap early. It is allowed once, not once for each call. */
const GAP_SHARE = 0.2;
const TICK_MS = 200;
const FREEZE_MS = 1000;
const REMEMBER_MS = 60_000;

interface Line {
  /** When the last call left, or was due to, on the store's clock. */
  lastAt: number;
  /** Resolves once the newest row in the line has left, or will not. */
  tail?: Promise<void>;
}

/**
 * The gate spaces releases, but a call that first has to open a connection leaves later than one that finds it open,
 * and so calls would bunch. This keeps a lane's order and gap at the moment that its calls are written.
 */
export class Departures {
  private readonly lines = new Map<string, Line>();
  private tickedAt = performance.now();
  private thawedAt = 0;
  private readonly ticker = setInterval(() => this.tick(), TICK_MS).unref();

  constructor(private readonly releaser: Pick<Releaser, 'clock' | 'reportLate'>) {}

  /** Gives a released row its place. Only its first call waits in line; `leave` must be called in any case. */
  join(release: Release, gapMs: number): { depart: () => Promise<boolean>; leave: () => void } {
    const name = JSON.stringify([release.limiterId, release.lane]);
    const line = this.lines.get(name) ?? { lastAt: -Infinity };
    this.lines.set(name, line);
    const before = line.tail;
    const joinedAt = this.tick();
    let resolveGone: (() => void) | undefined;
    const gone = (line.tail = new Promise((resolve) => (resolveGone = resolve)));

    const leave = () => {
      if (!resolveGone) return;
      resolveGone();
      resolveGone = undefined;
      if (line.tail !== gone) return;
      line.tail = undefined;
      const { lastAt } = line;
      const forget = () =>
        !line.tail && line.lastAt === lastAt && this.lines.get(name) === line && this.lines.delete(name);
      if (lastAt - release.slotAt <= gapMs * GAP_SHARE) forget();
      else setTimeout(forget, Math.min(gapMs, REMEMBER_MS)).unref();
    };

    const depart = async () => {
      if (!resolveGone) return true;
      if (before) await within(ORDER_WAIT_MS, before);
      const { clock } = this.releaser;
      const earlyMs = () => line.lastAt + gapMs * (1 - GAP_SHARE) - clock.now();
      const hasToWait = earlyMs() > 0;
      while (earlyMs() > 0) await sleep(Math.min(Math.ceil(earlyMs()), TICK_MS));
      // After a freeze another process may have the lane, and this call would come on top of its calls.
      this.tick();
      const mayGo = this.thawedAt <= joinedAt;
      if (mayGo) line.lastAt = Math.max(clock.now(), line.lastAt + gapMs);
      // The gate then waits until the line has emptied.
      if (mayGo && hasToWait) this.releaser.reportLate(release);
      leave();
      return mayGo;
    };
    return { depart, leave };
  }

  close(): void {
    clearInterval(this.ticker);
  }

  private tick(): number {
    const now = performance.now();
    if (now - this.tickedAt > FREEZE_MS) this.thawedAt = now;
    return (this.tickedAt = now);
  }
}
