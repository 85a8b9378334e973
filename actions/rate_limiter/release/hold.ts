import { calendarFor, type Stretch } from '../calendar/calendar';
import type { Ask, News } from './turns';

/** A limiter whose BullMQ job this process has. */
export class Hold implements News {
  /** When to ask the gate next, on the process's monotonic clock. */
  askAt = 0;
  /** Set by a nudge, so that an answer that was already on its way does not put the next ask off. */
  wasNudged = false;
  isClaimed = false;
  gapMs = 0;
  capsFlights = false;
  /** These go with its next ask. */
  readonly landings: News['landings'] = [];
  readonly lates: News['lates'] = [];
  readonly since = performance.now();
  private rev?: string;
  private rules?: Stretch;

  constructor(
    readonly id: string,
    readonly end: () => void,
  ) {}

  nudge(): void {
    this.wasNudged = true;
    if (this.askAt !== Infinity) this.askAt = 0;
  }

  ask(leave: boolean): Ask {
    const { id, rev, rules } = this;
    this.wasNudged = false;
    this.rules = undefined;
    return { id, rev, rules, claim: !this.isClaimed || undefined, leave: leave || undefined };
  }

  /** Lua knows no time zones, so the holder reads the calendar for it. */
  learn(rev: string, inputs: string, now: number): void {
    this.rules = calendarFor(inputs).stretchAt(now);
    this.gapMs = this.rules.gapMs;
    this.capsFlights = this.rules.maxInFlight !== undefined;
    this.rev = rev;
  }
}
