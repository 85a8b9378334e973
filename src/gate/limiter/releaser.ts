import type { JobQueue } from '../../store/job-queue';
import type { Store } from '../../store/store';
import { Repeater, within } from '../../timing/timers';
import type { Plan } from '../gate';
import { LATE_AFTER_MS, STALE_MS } from '../turn/lateness';
import type { StoreClock } from '../turn/store-clock';
import { beatMsOf, TurnLoop } from '../turn/turn-loop';
import { OwnedLimiter, type Reading } from './owned-limiter';
import {
  LimiterTurns,
  rowIdOf,
  updateOf,
  type Answer,
  type FlightUpdate,
  type News,
  type Release,
  type Settings,
} from './turn';

/** A process that owns limiters takes a turn at least this often, and so hears what other processes have changed. */
const POLL_MS = 100;
/** Rows late in a long turn would leave late, so limiters that are due together are spread over short ones. */
const REQUESTS_PER_TURN = 40;
/** A process that owns this many gives each up after a slice of time, so that the limiters beyond them do not starve. */
const MAX_OWNED = 1500;
const SLICE_MS = 1000;
/** An update that nothing waits for may wait this long for a turn, which saves a script of its own. */
const TELL_WITHIN_MS = 50;

export interface Recipient {
  prepare?(limiterId: string): Promise<Plan>;
  forget?(limiterId: string): void;
  /** Called at the moment of release. Resolves with how the flight ends, or undefined if it has ended already. */
  deliver(release: Release, reading: Reading): Promise<News | undefined>;
}

/** Takes turns at the gate for all the limiters that this process owns, and hands each released row on at once. */
export class Releaser {
  private readonly turns: LimiterTurns;
  private readonly loop: TurnLoop<FlightUpdate>;
  private readonly owned = new Map<string, OwnedLimiter>();
  private readonly flights = new Map<Release, Promise<void>>();
  private readonly strays: Repeater;
  private lastTurnHandedOn = 0;
  private beatAt = 0;
  private isOpen = true;

  constructor(
    private readonly store: Store,
    private readonly queue: JobQueue,
    private readonly recipient: Recipient,
  ) {
    this.turns = new LimiterTurns(store);
    this.loop = new TurnLoop(this.turns.channel, {
      nextRequestAt: () => this.nextRequestAt(),
      takeTurn: () => this.takeTurn(),
      report: this.report,
    });
    this.loop.turnWithin(0);
    this.strays = new Repeater(store.timings.leaseMs, this.report, () => this.returnStrays());
    const { limiterLockMs } = store.timings;
    queue.work({
      concurrency: MAX_OWNED,
      lockMs: limiterLockMs,
      renewEveryMs: limiterLockMs / 4,
      own: (id) =>
        new Promise((end) => {
          this.owned.set(id, new OwnedLimiter(id, end));
          this.loop.wake();
        }),
      nudge: (id) => {
        this.owned.get(id)?.nudge();
        this.loop.wake();
      },
    });
  }

  get clock(): StoreClock {
    return this.turns.channel.clock;
  }

  isFirstProcess(): Promise<boolean> {
    return this.turns.recovery.isFirst();
  }

  /** A row's call is leaving only now, so the next slot must count from now. */
  noteLateCall(release: Release): void {
    release.leftAt = Math.ceil(this.clock.now() - LATE_AFTER_MS.ownRate);
    // Other members draw on a shared limit meanwhile. A lane can wait: none of its rows goes before the next request.
    this.tell(release, undefined, release.shared !== undefined);
  }

  /** Sends back the rows of a batch after its first `count`. They are the next to go. */
  cut(release: Release, count: number): void {
    const limiter = this.owned.get(release.limiterId);
    if (limiter) (limiter.recalledLanes ??= new Set()).add(release.lane);
    release.cutTo = count;
    release.followers = release.followers?.slice(0, count - 1);
    this.tell(release, undefined, true);
  }

  /**
   * A row is going back to its lane, and a later row must not overtake it. So its limiter requests nothing until it is
   * there. A turn that is already under way may answer later still, so what that releases from the lane is undone.
   */
  turnBack(release: Release): void {
    const [limiter, flight] = [this.owned.get(release.limiterId), this.flights.get(release)];
    if (!limiter) return;
    (limiter.recalledLanes ??= new Set()).add(release.lane);
    if (!flight) return;
    limiter.returning++;
    void flight.then(() => {
      limiter.returning--;
      this.loop.wake();
    });
  }

  /** Resolves once the gate knows of the rows that have finished here, if `isWanted` cares about any of them. */
  async untilEnded(limiterId: string, isWanted: (rowIds: Set<string>) => boolean = () => true): Promise<void> {
    const limiter = this.owned.get(limiterId);
    const pending = [...(limiter?.updates ?? []), ...this.turns.channel.undelivered];
    if (pending.length === 0 || !isWanted(new Set(pending.map(({ field }) => rowIdOf(field))))) return;
    if (limiter) this.sendUpdatesOf(limiter);
    await this.loop.flush();
  }

  /** Hands the limiters on at once, then waits for the rows in flight. Those that outlast it go back to their lanes. */
  async close(timeoutMs: number): Promise<void> {
    this.isOpen = false;
    this.queue.stopTaking();
    for (const limiter of this.owned.values()) limiter.requestAt = 0;
    this.loop.wake();
    await within(timeoutMs, Promise.all(this.flights.values()));

    const isFlushed = await this.loop.flush(() => this.owned.size === 0);
    this.loop.stop();
    this.strays.stop();
    for (const limiter of this.owned.values()) limiter.end();
    if (isFlushed) await this.turns.recovery.resign().catch(this.report);
  }

  private requestAtOf(limiter: OwnedLimiter): number {
    return limiter.returning > 0 && this.isOpen ? Infinity : limiter.requestAt;
  }

  private nextRequestAt(): number {
    let at = Infinity;
    for (const limiter of this.owned.values()) at = Math.min(at, this.requestAtOf(limiter));
    return at;
  }

  private dueLimiters(): OwnedLimiter[] {
    const now = performance.now();
    const due: OwnedLimiter[] = [];
    for (const limiter of this.owned.values()) if (this.requestAtOf(limiter) <= now) due.push(limiter);
    return due.sort((a, b) => a.requestAt - b.requestAt).slice(0, REQUESTS_PER_TURN);
  }

  /** Gives a function that acts on the reply. Until it has run, the turn's limiters are not due again. */
  private async takeTurn(): Promise<() => void> {
    const startedAt = performance.now();
    const due = this.dueLimiters();
    for (const limiter of due) for (const update of limiter.updates.splice(0)) this.turns.channel.tell(update);
    if (!this.turns.channel.mayRequest) due.length = 0;
    const sliceEndedFor = this.owned.size >= MAX_OWNED ? startedAt - SLICE_MS : -Infinity;
    const requests = due.map((limiter) => limiter.request(!this.isOpen || limiter.since < sliceEndedFor));
    const isBeat = startedAt >= this.beatAt;
    const { turn, now, answers, releases, nudged, ending } = await this.turns.take(requests, isBeat).catch((error) => {
      // The nudges in its reply are lost with it.
      for (const limiter of this.owned.values()) limiter.nudge();
      throw error;
    });

    if (isBeat) {
      this.beatAt = startedAt + beatMsOf(this.store.timings.leaseMs);
      this.turns.recovery.watch(ending).catch(this.report);
    }
    for (const limiter of due) limiter.requestAt = Infinity;
    return () => {
      for (const release of releases) this.handOn(release);
      this.lastTurnHandedOn = turn;
      due.forEach((limiter, index) => this.follow(limiter, answers[index] ?? 'ended', now));
      for (const id of nudged) this.owned.get(id)?.nudge();
      // A beat that is a little late costs nothing, so a process that polls lets a poll carry it.
      const pollMs = Math.min(POLL_MS, beatMsOf(this.store.timings.leaseMs));
      this.loop.turnWithin(this.owned.size > 0 ? pollMs : this.beatAt - performance.now());
    };
  }

  private handOn(release: Release): void {
    const limiter = this.owned.get(release.limiterId);
    const lateMs = this.clock.now() - release.slotAt;
    const mayGo = limiter && !limiter.recalledLanes?.has(release.lane) && lateMs <= STALE_MS && this.isOpen;
    if (!mayGo) return this.end(release, { how: 'undo' });
    const hasSlot = !(release.isExpired ?? release.isExcluded ?? release.problem);
    if (hasSlot && lateMs > (release.shared ? LATE_AFTER_MS.sharedLimit : LATE_AFTER_MS.ownRate + 1))
      this.noteLateCall(release);

    const flight = this.recipient
      .deliver(release, limiter)
      .catch((error: unknown): News => {
        this.report(error);
        return { how: 'again' };
      })
      .then((news) => {
        this.flights.delete(release);
        if (news) this.end(release, news);
      });
    this.flights.set(release, flight);
  }

  private end(release: Release, news: News): void {
    const { how } = news;
    if (how === 'again' || how === 'failed' || how === 'undo') this.turnBack(release);
    const freesRoom = release.shared?.endsFreeRoom || this.owned.get(release.limiterId)?.capsFlights;
    this.tell(release, news, how !== 'ok' || freesRoom === true);
    for (const follower of release.followers ?? []) this.tell(follower, { how }, true);
  }

  /** An update that is not urgent goes with its limiter's next request if that is near. Redis then reads it only once. */
  private tell(release: Release, news: News | undefined, isUrgent: boolean): void {
    const [limiter, update] = [this.owned.get(release.limiterId), updateOf(release, news)];
    const isNear =
      limiter && (limiter.requestAt === Infinity || limiter.requestAt - performance.now() <= TELL_WITHIN_MS);
    if (isNear && !isUrgent) return void limiter.updates.push(update);
    if (limiter) this.sendUpdatesOf(limiter);
    this.loop.tell(update, isUrgent ? 0 : TELL_WITHIN_MS);
  }

  private sendUpdatesOf(limiter: OwnedLimiter): void {
    for (const update of limiter.updates.splice(0)) this.loop.tell(update, TELL_WITHIN_MS);
  }

  /** A Redis that has come back from an older snapshot has flights that ended long ago, and would keep them for good. */
  private async returnStrays(): Promise<void> {
    const lastTurn = this.lastTurnHandedOn;
    if (lastTurn === 0) return;
    const stored = await this.turns.recovery.flights();
    const inHand = [...this.flights.keys()].flatMap((release) => [release, ...(release.followers ?? [])]);
    const open = new Set(inHand.map(({ ticket }) => ticket.turn + ticket.field));
    const strays = stored.filter(({ field, turn }) => turn <= lastTurn && !open.has(turn + field));
    if (strays.length === 0 || !this.isOpen) return;
    // Most have only just ended. Their true ends go first, and the second end of a flight does nothing.
    for (const limiter of this.owned.values()) this.sendUpdatesOf(limiter);
    for (const ticket of strays) this.loop.tell({ ...ticket, how: 'again' }, TELL_WITHIN_MS);
  }

  private follow(limiter: OwnedLimiter, answer: Answer, now: number): void {
    if (answer === 'ended') {
      this.owned.delete(limiter.id);
      this.sendUpdatesOf(limiter);
      this.recipient.forget?.(limiter.id);
      return limiter.end();
    }
    limiter.isClaimed = answer !== 'blocked';
    if (!this.isOpen) limiter.requestAt = 0;
    else if (answer === 'blocked') limiter.requestAt = performance.now() + POLL_MS;
    else if (typeof answer === 'object') void this.prepare(limiter, answer, now);
    else limiter.requestAt = limiter.wasNudged ? performance.now() : this.clock.sendTimeFor(answer);
    if (limiter.updates.length > 0 && limiter.requestAt - performance.now() > TELL_WITHIN_MS)
      this.sendUpdatesOf(limiter);
  }

  private async prepare(limiter: OwnedLimiter, settings: Settings, now: number): Promise<void> {
    limiter.requestAt = Infinity;
    try {
      limiter.read(settings, now, await this.recipient.prepare?.(limiter.id));
      limiter.requestAt = 0;
    } catch (error) {
      this.report(error);
      limiter.requestAt = performance.now() + POLL_MS;
    }
    this.loop.wake();
  }

  private readonly report = (error: unknown): void => this.store.report(error);
}
