/** A member's waiting calls. Its lanes take turns, so they go in rounds: one call from each lane that has one left. */
import type { Cost } from '../../../plugin/action';
import type { Calendar, Span } from '../../calendar/calendar';
import type { LaneHistory } from '../../calendar/projection';
import type { Run } from './window-log';

/** So many rounds are played one by one. After them, a round's calls are taken to be spread evenly over the gap. */
const EXACT_ROUNDS = 50;

/** What a member could send from some time on, if only its own settings held it back. */
export interface Demand {
  readyAt: number;
  leastGapMs: number;
  /** 0 if it can send nothing before `until`. */
  most: number;
  /** When its settings next change what it can send. */
  until: number;
}

export interface Member {
  calendar: Calendar;
  priority: number;
  /** Of a usual call. */
  cost: Cost;
  /** Each call of a row has a lane's own gap and quota to itself. */
  callsPerRow: number;
  holdUntil: number;
  /** A lane's own slots, counted in calls. */
  history: LaneHistory;
}

export class Backlog {
  /** Among equals in priority, the lowest goes next. */
  servedAt = 0;
  /** The calls left in each group of lanes of one length, the longest first. */
  private groups: { calls: number; lanes: number }[] = [];
  private width = 0;
  private rounds = 0;
  private sentInRound = 0;

  constructor(readonly member: Member) {}

  get isEmpty(): boolean {
    return this.width === 0;
  }

  /** Gives an empty backlog its lanes. */
  fill(groups: { calls: number; lanes: number }[]): this {
    this.groups = groups.filter(({ calls, lanes }) => calls * lanes > 0).sort((a, b) => b.calls - a.calls);
    this.width = this.groups.reduce((sum, { lanes }) => sum + lanes, 0);
    this.rounds = 0;
    return this;
  }

  /** `weightMs` is the time that one of its calls takes up of the shared limit. */
  demandAt(now: number, weightMs: number): Demand {
    const { calendar, callsPerRow, holdUntil, history } = this.member;
    const nothingUntil = (until: number) => ({ readyAt: until, leastGapMs: 0, most: 0, until });
    if (holdUntil > now) return nothingUntil(holdUntil);
    const span = calendar.spanAt(now);
    const { endsAt: until, dailyLimit = Infinity } = span;
    if (!span.isOpen) return nothingUntil(until);
    const restOfRound = { readyAt: now, leastGapMs: 0, most: this.width - this.sentInRound, until };
    if (this.sentInRound > 0) return restOfRound;

    const gapMs = span.gapMs / callsPerRow;
    const readyAt = Math.max(now, history.last + gapMs);
    let rounds = Math.min(this.groups.at(-1)!.calls - this.rounds, dailyLimit * callsPerRow - this.usedIn(span));
    if (rounds <= 0 || readyAt >= until) return nothingUntil(until);
    if (this.width > 1 && gapMs > this.width * weightMs) {
      // A round goes at the shared pace, and then every lane waits out its own gap.
      rounds = this.rounds < EXACT_ROUNDS ? 0 : Math.min(rounds, Math.floor((until - readyAt) / gapMs)) - 1;
      if (rounds <= 0) return readyAt > now ? nothingUntil(readyAt) : restOfRound;
    }
    return { readyAt, leastGapMs: gapMs / this.width, most: rounds * this.width, until };
  }

  send({ firstAt, gapMs, count }: Run): void {
    const { calendar, history } = this.member;
    const sent = this.sentInRound + count;
    const begun = Math.ceil(sent / this.width) - Math.sign(this.sentInRound);
    if (begun > 0) {
      const span = calendar.spanAt(firstAt);
      const last = firstAt + (count - 1 - ((sent - 1) % this.width)) * gapMs;
      Object.assign(history, { last, date: span.date, used: this.usedIn(span) + begun });
    }
    this.servedAt = firstAt + (count - 1) * gapMs;
    this.rounds += Math.floor(sent / this.width);
    this.sentInRound = sent % this.width;
    while (this.groups.at(-1)?.calls === this.rounds) this.width -= this.groups.pop()!.lanes;
  }

  private usedIn({ date }: Span): number {
    return this.member.history.date === date ? this.member.history.used : 0;
  }
}
