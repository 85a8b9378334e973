import { setTimeout as sleep } from 'node:timers/promises';
import { onceOpen, type Departure } from '../../plugin/feedback';
import { within } from '../../timing/timers';
import { FIRST_MARGIN_MS } from '../calendar/margin';
import { LATE_AFTER_MS } from '../turn/lateness';
import type { Releaser } from './releaser';
import type { Release } from './turn';

/** How long a call that is ready waits for earlier ones to connect. It covers one lost packet, which costs a second. */
const ORDER_WAIT_MS = 2000;
/** A call may follow a late one this much before its gap is over. It is allowed once, not once for each call. */
const EARLY_MS = 8;
/** Calls of a shared limit that have fallen behind go this much closer than their slots, until they have caught up. */
const CATCH_UP = 0.98;
const TICK_MS = 200;
const FREEZE_MS = 1000;
const REMEMBER_MS = 60_000;

/** A released row whose call has not left yet. */
interface Entry {
  release: Release;
  state: 'connecting' | 'ready' | 'overtaken';
  isRecalled: boolean;
  /** Ends its wait for a connection. */
  wake?: () => void;
  /** Resolves once its call has left, or will not. */
  gone: Promise<void>;
}

/** The calls of one account of one lane. */
interface Queue {
  /** When the last call left, or was due to, on the process's monotonic clock. */
  lastAt: number;
  /** In the order of release. */
  entries: Set<Entry>;
}

const nameOf = ({ limiterId, lane, account }: Release) => JSON.stringify([limiterId, lane, account]);

/** Waits for every earlier call that is ready, however long the queue, and for a while for those that are not. */
async function waitForEarlier({ entries }: Queue, entry: Entry): Promise<void> {
  const deadline = performance.now() + ORDER_WAIT_MS;
  for (const earlier of entries) {
    if (earlier === entry) return;
    if (earlier.state === 'connecting') await within(Math.max(deadline - performance.now(), 0), earlier.gone);
    if (earlier.state === 'ready') await earlier.gone;
    else earlier.state = 'overtaken';
  }
}

/**
 * A call that must go back does not wait for its connection. If it did, the rows released meanwhile would have to
 * follow it back, and with slow connections that would never end.
 */
function recall(entry: Entry): void {
  entry.isRecalled = true;
  entry.wake?.();
}

/** A row that goes back unsent takes the later ones with it, to keep the order. */
function recallThoseBehind({ entries }: Queue, entry: Entry): void {
  let isBehind = false;
  for (const other of entries) {
    if (isBehind) recall(other);
    isBehind ||= other === entry;
  }
}

/**
 * The gate spaces releases, but a call that first has to open a connection leaves later than one that finds it open,
 * and so calls would bunch. This keeps a lane's order and gap, and a shared limit's pace, at the moment that calls
 * are written.
 */
export class Departures {
  private readonly queues = new Map<string, Queue>();
  /** For each shared account, its last call from this process: when it left, its slot, and the gap after it. */
  private readonly lastShared = new Map<string, { at: number; slotAt: number; gapMs: number }>();
  private tickedAt = performance.now();
  private readonly ticker = setInterval(() => this.sweep(), TICK_MS).unref();

  constructor(private readonly releaser: Pick<Releaser, 'clock' | 'noteLateCall' | 'turnBack'>) {}

  /** Puts a released row in its queue. Only its first call waits there; `leave` must be called in any case. */
  join(release: Release, gapMs: number): { depart: Departure; leave: () => void } {
    const name = nameOf(release);
    const queue = this.queues.get(name) ?? { lastAt: -Infinity, entries: new Set() };
    const slotAt = this.tick() - Math.max(this.releaser.clock.now() - release.slotAt, 0);
    let resolveGone: () => void;
    const gone = new Promise<void>((resolve) => (resolveGone = resolve));
    const entry: Entry = { release, state: 'connecting', isRecalled: false, gone };
    this.queues.set(name, queue);
    queue.entries.add(entry);

    const leave = () => {
      if (!queue.entries.delete(entry)) return;
      resolveGone();
      if (queue.entries.size > 0) return;
      // After a call that left on time, the gate's own gap is enough.
      const { lastAt } = queue;
      const forget = () => {
        const isIdle = queue.entries.size === 0 && queue.lastAt === lastAt;
        if (isIdle && this.queues.get(name) === queue) this.queues.delete(name);
      };
      if (gapMs === 0 || lastAt - slotAt <= EARLY_MS) forget();
      else setTimeout(forget, Math.min(gapMs + FIRST_MARGIN_MS, REMEMBER_MS)).unref();
    };

    const mayGo = () => {
      this.tick();
      return !entry.isRecalled && queue.entries.has(entry);
    };

    const depart: Departure = async (opening) => {
      if (!queue.entries.has(entry)) return onceOpen(opening);
      if (!entry.isRecalled) await new Promise<void>((wake) => void opening.opened.then((entry.wake = wake)));
      if (opening.hasFailed()) return false;
      entry.state = 'ready';
      if (mayGo()) await waitForEarlier(queue, entry);
      const dueAt = () => queue.lastAt + gapMs + (release.marginMs ?? 0);
      const earlyMs = () =>
        Math.max(dueAt() - EARLY_MS, this.sharedTimeOf(release) - LATE_AFTER_MS.sharedLimit) - performance.now();
      const hasToWait = earlyMs() > 0;
      while (mayGo() && earlyMs() > 0) await sleep(Math.min(Math.ceil(earlyMs()), TICK_MS));
      const goes = mayGo();
      if (goes) {
        const now = performance.now();
        queue.lastAt = Math.max(now, dueAt());
        if (release.shared) this.noteShared(release, release.shared, now);
        // The gate then waits until the queue has emptied.
        if (hasToWait || (release.shared && now - slotAt > LATE_AFTER_MS.sharedLimit))
          this.releaser.noteLateCall(release);
      } else if (!opening.hasFailed()) {
        recallThoseBehind(queue, entry);
        this.releaser.turnBack(release);
      }
      leave();
      return goes;
    };
    return { depart, leave };
  }

  /** The destination has refused a call, so those of its lane or shared account that have not left go back unsent. */
  recall({ limiterId, lane, shared }: Release): void {
    for (const { entries } of this.queues.values()) {
      for (const entry of entries) {
        const other = entry.release;
        const isOfLane = other.limiterId === limiterId && other.lane === lane;
        if (isOfLane || (shared && other.shared?.account === shared.account)) recall(entry);
      }
    }
  }

  close(): void {
    clearInterval(this.ticker);
  }

  /** When a call is due if it keeps its distance from the last one of its shared account. */
  private sharedTimeOf({ shared, slotAt }: Release): number {
    const last = shared && this.lastShared.get(shared.account);
    return last ? last.at + CATCH_UP * Math.min(last.gapMs, Math.abs(slotAt - last.slotAt)) : -Infinity;
  }

  private noteShared(release: Release, { account, gapMs }: NonNullable<Release['shared']>, now: number): void {
    this.lastShared.set(account, { at: Math.max(now, this.sharedTimeOf(release)), slotAt: release.slotAt, gapMs });
  }

  private sweep(): void {
    const now = this.tick();
    for (const [account, { at, gapMs }] of this.lastShared) {
      if (at + Math.min(gapMs, REMEMBER_MS) < now) this.lastShared.delete(account);
    }
  }

  /**
   * Notices a freeze of this process, by the time since the last tick. Another process may then have the lanes, and
   * the calls that have not left would come on top of its calls.
   */
  private tick(): number {
    const now = performance.now();
    if (now - this.tickedAt > FREEZE_MS) this.queues.forEach(({ entries }) => entries.forEach(recall));
    return (this.tickedAt = now);
  }
}
