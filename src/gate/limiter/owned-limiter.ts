import type { Plan } from '../gate';
import { calendarFor, type Span } from '../calendar/calendar';
import type { FlightUpdate, LimiterRequest, Settings } from './turn';

/** What the owner has read from a limiter's settings and its chain. */
export interface Reading {
  gapMs: number;
  plan?: Plan;
  capsFlights: boolean;
  capsDates: boolean;
}

/** A limiter whose BullMQ job this process has. */
export class OwnedLimiter implements Reading {
  /** When to send its next request, on the process's monotonic clock. */
  requestAt = 0;
  /** Set by a nudge, so that an answer that was already on its way does not put the next request off. */
  wasNudged = false;
  isClaimed = false;
  /** How many of its rows are on their way back to their lines, refused or unsent. */
  returning = 0;
  /** The lanes to which a row has begun to go back since its last request. */
  recalledLanes?: Set<string>;
  gapMs = 0;
  plan?: Plan;
  capsFlights = false;
  capsDates = false;
  /** These go with its next request. */
  readonly updates: FlightUpdate[] = [];
  readonly since = performance.now();
  private rev?: string;
  private span?: Span;
  private zones?: Record<string, number>;

  constructor(
    readonly id: string,
    /** Ends the job. */
    readonly end: () => void,
  ) {}

  nudge(): void {
    this.wasNudged = true;
    if (this.requestAt !== Infinity) this.requestAt = 0;
  }

  request(leave: boolean): LimiterRequest {
    const { id, rev, span, zones } = this;
    this.wasNudged = false;
    this.span = this.zones = this.recalledLanes = undefined;
    const plan = span && this.plan && JSON.stringify(this.plan);
    return { id, rev, span, plan, zones, claim: !this.isClaimed || undefined, leave: leave || undefined };
  }

  /** Lua knows neither time zones nor chains, so the owner reads them for it, and sends that with the next request. */
  read({ rev, inputs, zones = {} }: Settings, now: number, plan?: Plan): void {
    const { span, opensAt } = calendarFor(inputs).spanForZones(now, Object.keys(zones));
    [this.span, this.zones] = [span, opensAt];
    this.gapMs = this.span.gapMs;
    this.capsFlights = this.span.maxInFlight !== undefined;
    this.capsDates = this.span.dailyLimit !== undefined;
    this.plan = plan;
    this.rev = rev;
  }
}
