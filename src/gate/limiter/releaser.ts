import { setTimeout as sleep } from 'node:timers/promises';
import type { Plan } from '../gate';
import type { JobQueue } from '../../store/job-queue';
import type { Store } from '../../store/store';
import { Alarm, Repeater, within } from '../../timing/timers';
import { Outbox } from './outbox';
import { OwnedLimiter, type Reading } from './owned-limiter';
import type { StoreClock } from '../turn/store-clock';
import { rowIdOf, STALE_MS, Turns, type Answer, type Ending, type Release } from './turns';

/** An owner sends a request at least this often, and so sees what other processes have changed. */
const POLL_MS = 100;
const RETRY_MS = 50;
/** Lateness up to this is jitter. Beyond it, the next slot counts from when the row really left. */
const JITTER_MS = 5;
/** A shared limit's windows allow for more. */
export const SHARED_JITTER_MS = 15;
/** Rows late in a long turn would leave late, so limiters that are due together are spread over short ones. */
const REQUESTS_PER_TURN = 40;
/** A process that owns this many gives each up after a slice of time, so that the limiters beyond them do not starve. */
const MAX_OWNED = 1500;
const SLICE_MS = 1000;
/** A process that owns this many lets a success wait a moment for its limiter's next request, to halve Redis's work. */
const BUSY_OWNED = 50;
const END_WITHIN_MS = 50;
const FLUSH_WITHIN_MS = 3000;

export interface Recipient {
  prepare?(limiterId: string): Promise<Plan>;
  forget?(limiterId: string): void;
  /** Called at the moment of release. Resolves with how the flight ends, or undefined if it has ended already. */
  deliver(release: Release, reading: Reading): Promise<Ending | undefined>;
  /** Closing has stopped waiting for the rows in flight. */
  abortAll?(): void;
}

/** Takes turns at the gate for all the limiters that this process owns, and hands each released row on at once. */
export class Releaser {
  private readonly turns: Turns;
  private readonly owned = new Map<string, OwnedLimiter>();
  private readonly flights = new Map<Release, Promise<void>>();
  private readonly outbox = new Outbox();
  private readonly alarm = new Alarm();
  private readonly repeaters: Repeater[];
  private readonly running: Promise<void>;
  private lastTurnHandedOn = 0;
  private state: 'open' | 'leaving' | 'flushing' | 'closed' = 'open';

  constructor(
    private readonly store: Store,
    private readonly queue: JobQueue,
    private readonly recipient: Recipient,
  ) {
    const { lease } = (this.turns = new Turns(store));
    this.repeaters = [
      new Repeater(lease.beatEveryMs, this.report, () => lease.beat()),
      new Repeater(store.timings.leaseMs, this.report, () => this.returnStrays()),
    ];
    this.running = this.run();
    queue.work({
      concurrency: MAX_OWNED,
      lockMs: store.timings.limiterLockMs,
      own: (id) =>
        new Promise((end) => {
          this.owned.set(id, new OwnedLimiter(id, end));
          this.alarm.ring();
        }),
      nudge: (id) => {
        this.owned.get(id)?.nudge();
        this.alarm.ring();
      },
    });
  }

  get clock(): StoreClock {
    return this.turns.clock;
  }

  isFirstWorker(): Promise<boolean> {
    return this.turns.lease.isFirst();
  }

  /** A row's call is leaving only now, so the next slot must count from now. */
  reportLateCall({ limiterId, lane, account, slotAt, shared, ticket }: Release): void {
    const leftAt = Math.ceil(this.clock.now() - JITTER_MS);
    const lateCall = { id: limiterId, lane, account, leftAt };
    // Other members draw on a shared limit meanwhile. A lane can wait: none of its rows goes before the next request.
    if (shared && this.clock.now() - slotAt > SHARED_JITTER_MS) this.outbox.lateCalls.push({ ...lateCall, ...ticket });
    else (this.owned.get(limiterId) ?? this.outbox).lateCalls.push(lateCall);
    this.alarm.ring();
  }

  /** When a row's call left, if that was late and its shared limit may not have been told yet. */
  untoldLeftAt({ ticket }: Release): number | undefined {
    return this.outbox.lateCalls.findLast(({ field, turn }) => field === ticket.field && turn === ticket.turn)?.leftAt;
  }

  /**
   * A row is going back to its lane, and a later row must not overtake it. So its limiter requests nothing until it is
   * there. A turn that is already under way may answer later still, so what that releases from the lane is undone.
   */
  waitForReturn(release: Release): void {
    const [limiter, flight] = [this.owned.get(release.limiterId), this.flights.get(release)];
    if (!limiter || !flight) return;
    (limiter.recalledLanes ??= new Set()).add(release.lane);
    limiter.returning++;
    void flight.then(() => {
      limiter.returning--;
      this.alarm.ring();
    });
  }

  /** Resolves once the gate knows of every row of the limiter that has finished here and that `isWanted`. */
  async untilEnded(limiterId: string, isWanted: (rowIds: Set<string>) => boolean): Promise<void> {
    const limiter = this.owned.get(limiterId);
    const pending = [...(limiter?.ends ?? []), ...this.outbox.ends];
    if (pending.length === 0 || !isWanted(new Set(pending.map(({ field }) => rowIdOf(field))))) return;
    if (limiter) this.outbox.takeFrom(limiter);
    this.alarm.ring();
    await within(FLUSH_WITHIN_MS, this.outbox.flushed());
  }

  /** Hands the limiters on at once, then waits for the rows in flight. Those that outlast it go back to their lanes. */
  async close(timeoutMs: number): Promise<void> {
    this.state = 'leaving';
    this.queue.stopTaking();
    for (const limiter of this.owned.values()) limiter.requestAt = 0;
    this.alarm.ring();
    if (!(await within(timeoutMs, Promise.all(this.flights.values())))) this.recipient.abortAll?.();

    this.state = 'flushing';
    this.alarm.ring();
    const isFlushed = await within(FLUSH_WITHIN_MS, this.running);
    this.state = 'closed';
    this.alarm.ring();
    for (const repeater of this.repeaters) repeater.stop();
    for (const limiter of this.owned.values()) limiter.end();
    if (isFlushed) await this.turns.resign().catch(this.report);
  }

  /**
   * Sends a turn, hands on the rows of the last one, and only then awaits the reply, so that Redis and this process
   * work at the same time. The two turns are for different limiters. It sleeps only when there is neither.
   */
  private async run(): Promise<void> {
    let finishLast: (() => void) | undefined;
    while (this.state !== 'closed') {
      const { due, nextAt } = this.dueLimiters();
      const hasWork = due.length > 0 || !this.outbox.isEmpty;
      const turn = hasWork ? this.takeTurn(due) : undefined;
      const hadLast = finishLast !== undefined;
      finishLast?.();
      finishLast = await turn;
      if (turn || hadLast) continue;
      if (this.state === 'flushing' && this.owned.size === 0) return;
      await this.alarm.sleep(nextAt - performance.now());
    }
  }

  private dueLimiters(): { due: OwnedLimiter[]; nextAt: number } {
    const now = performance.now();
    const due: OwnedLimiter[] = [];
    let nextAt = Infinity;
    for (const limiter of this.owned.values()) {
      if (limiter.returning > 0 && this.state === 'open') continue;
      if (limiter.requestAt <= now) due.push(limiter);
      else if (limiter.requestAt < nextAt) nextAt = limiter.requestAt;
    }
    return { due: due.sort((a, b) => a.requestAt - b.requestAt).slice(0, REQUESTS_PER_TURN), nextAt };
  }

  /** Gives a function that acts on the reply. */
  private async takeTurn(due: OwnedLimiter[]): Promise<(() => void) | undefined> {
    const sliceEndedFor = this.owned.size >= MAX_OWNED ? performance.now() - SLICE_MS : -Infinity;
    for (const limiter of due) this.outbox.takeFrom(limiter);
    const updates = this.outbox.next();
    // No request may overtake the end of a flight, which could start a hold or put a row back at the front.
    if (this.outbox.overflows) due.length = 0;
    const requests = due.map((limiter) => limiter.request(this.state !== 'open' || limiter.since < sliceEndedFor));
    try {
      const { turn, now, answers, releases } = await this.turns.take({ requests, ...updates });
      this.outbox.delivered(updates);
      for (const limiter of due) limiter.requestAt = Infinity;
      return () => {
        for (const release of releases) this.handOn(release);
        this.lastTurnHandedOn = turn;
        due.forEach((limiter, index) => this.follow(limiter, answers[index] ?? 'ended', now));
      };
    } catch (error) {
      this.report(error);
      return sleep(RETRY_MS, undefined);
    }
  }

  private handOn(release: Release): void {
    const limiter = this.owned.get(release.limiterId);
    const lateMs = this.clock.now() - release.slotAt;
    const mayGo = limiter && !limiter.recalledLanes?.has(release.lane) && lateMs <= STALE_MS && this.state === 'open';
    if (!mayGo) return this.end(release, { how: 'undo' });
    if (lateMs > JITTER_MS + 1) this.reportLateCall(release);

    const flight = this.recipient
      .deliver(release, limiter)
      .catch((error: unknown): Ending => {
        this.report(error);
        return { how: 'again' };
      })
      .then((ending) => {
        this.flights.delete(release);
        if (ending) this.end(release, ending);
      });
    this.flights.set(release, flight);
  }

  private end({ limiterId, ticket, shared }: Release, ending: Ending): void {
    const mayWait = ending.how === 'ok' && !shared && this.owned.size >= BUSY_OWNED;
    const limiter = mayWait ? this.owned.get(limiterId) : undefined;
    const waits = limiter && !limiter.capsFlights && limiter.requestAt - performance.now() <= END_WITHIN_MS;
    (waits ? limiter : this.outbox).ends.push({ field: ticket.field, turn: ticket.turn, ...ending });
    if (!waits) this.alarm.ring();
  }

  /** A Redis that has come back from an older snapshot has flights that ended long ago, and would keep them for good. */
  private async returnStrays(): Promise<void> {
    const lastTurn = this.lastTurnHandedOn;
    if (lastTurn === 0) return;
    const stored = await this.turns.lease.flights();
    const open = new Set([...this.flights.keys()].map(({ ticket }) => ticket.turn + ticket.field));
    const strays = stored.filter(({ field, turn }) => turn <= lastTurn && !open.has(turn + field));
    if (strays.length === 0 || this.state !== 'open') return;
    // Most have only just ended. Their true ends go first, and the second end of a flight does nothing.
    for (const limiter of this.owned.values()) this.outbox.takeFrom(limiter);
    for (const ticket of strays) this.outbox.ends.push({ ...ticket, how: 'again' });
    this.alarm.ring();
  }

  private follow(limiter: OwnedLimiter, answer: Answer, now: number): void {
    if (answer === 'ended') {
      this.owned.delete(limiter.id);
      this.outbox.takeFrom(limiter);
      this.recipient.forget?.(limiter.id);
      return limiter.end();
    }
    limiter.isClaimed = answer !== 'blocked';
    // On a common tick, so that the polls of many limiters share a turn.
    const pollAt = (Math.floor(performance.now() / POLL_MS) + 1) * POLL_MS;
    if (this.state !== 'open') limiter.requestAt = 0;
    else if (answer === 'blocked') limiter.requestAt = pollAt;
    else if (typeof answer === 'object') void this.prepare(limiter, answer, now);
    else if (limiter.wasNudged) limiter.requestAt = performance.now();
    else {
      const sendAt = this.clock.sendTimeFor(answer);
      limiter.requestAt = sendAt < pollAt + POLL_MS / 2 ? sendAt : pollAt;
    }
  }

  private async prepare(limiter: OwnedLimiter, settings: { rev: string; inputs: string }, now: number): Promise<void> {
    limiter.requestAt = Infinity;
    try {
      limiter.read(settings, now, await this.recipient.prepare?.(limiter.id));
      limiter.requestAt = 0;
    } catch (error) {
      this.report(error);
      limiter.requestAt = performance.now() + POLL_MS;
    }
    this.alarm.ring();
  }

  private readonly report = (error: unknown): void => this.store.report(error);
}
