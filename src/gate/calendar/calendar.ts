/** The one reading of a limiter's settings in time. The gate, the forecast and expected times all go by it. */
import { periodMs, type PaceInputs } from './pace';
import { MINUTES_A_DAY, readDays, readHours } from './sending-period';
import { readSkippedDates } from './skipped-dates';
import { DAY_MS, WallClock } from './wall-clock';

/** A span of time, within one local date, in which the rules do not change. */
export interface Span {
  startsAt: number;
  endsAt: number;
  isOpen: boolean;
  date: number;
  dateEndsAt: number;
  /** In whole milliseconds, rounded up, as the store's clock counts no finer. */
  gapMs: number;
  /** After each so many slots, a margin is added to the gap: see margin.ts. With 0 there is none. */
  slotsPerPeriod: number;
  dailyLimit?: number;
  maxInFlight?: number;
}

const LOOK_AHEAD_MS = 400 * DAY_MS;

/** 1970-01-01 was a Thursday. */
const weekdayOf = (date: number) => (((date + 3) % 7) + 7) % 7;

export class Calendar {
  readonly gapMs: number;
  /** As in a span, but for forecasts. They leave out the margin in a minute, which would only blur round numbers. */
  readonly forecastSlotsPerPeriod: number;
  /** Nothing but the gap holds rows back. */
  readonly isPlain: boolean;
  readonly timezone: string;
  private readonly clock: WallClock;
  private readonly weekdays?: Set<number>;
  private readonly hours: { startMinute: number; lengthMinutes: number };
  private readonly isSkipped: (date: number) => boolean;
  private readonly zones = new Map<string, Calendar>();
  private always?: Calendar;
  private readonly dates = new Map<number, Span[]>();

  constructor(private readonly inputs: PaceInputs) {
    // With no `requests`, a shared limit alone sets the pace.
    this.gapMs = inputs.requests ? Math.ceil(periodMs(inputs) / Number(inputs.requests)) : 0;
    this.forecastSlotsPerPeriod = inputs.per === 'second' ? Number(inputs.requests ?? 0) : 0;
    this.isPlain = !inputs.send_days && !inputs.send_hours && !inputs.skip_dates && !this.dailyLimit;
    this.isSkipped = inputs.skip_dates ? readSkippedDates(inputs.skip_dates) : () => false;
    this.timezone = inputs.timezone ?? 'UTC';
    this.clock = new WallClock(this.timezone);
    this.weekdays = inputs.send_days ? readDays(inputs.send_days) : undefined;
    this.hours = inputs.send_hours ? readHours(inputs.send_hours) : { startMinute: 0, lengthMinutes: MINUTES_A_DAY };
  }

  /** The zones' hours add up to more than one period, so with rows of many zones a day's `requests` is a count too. */
  private get dailyLimit(): number | undefined {
    const { daily_limit, row_timezone, per, requests } = this.inputs;
    const limits = [daily_limit, row_timezone && per === 'day' && requests].flatMap((limit) =>
      limit ? Number(limit) : [],
    );
    return limits.length > 0 ? Math.min(...limits) : undefined;
  }

  get hasRowZones(): boolean {
    return this.inputs.row_timezone !== undefined;
  }

  /** The same days, hours and dates in a row's own zone. With `''` or no `row_timezone`, that is the limiter's. */
  inZone(zone = ''): Calendar {
    if (zone === '' || !this.hasRowZones) return this;
    let calendar = this.zones.get(zone);
    if (!calendar) this.zones.set(zone, (calendar = new Calendar({ ...this.inputs, timezone: zone })));
    return calendar;
  }

  /** What all rows of a lane keep to. Under `row_timezone` that is the pace and the count, at any hour. */
  get ofLane(): Calendar {
    if (!this.hasRowZones) return this;
    // The hours are dropped only after the gap has been worked out from them.
    const always = { ...this.inputs, send_days: undefined, send_hours: undefined, skip_dates: undefined };
    return (this.always ??= Object.assign(new Calendar(always), { gapMs: this.gapMs }));
  }

  /** When the hours are next open: now if they are. The search gives up at `until`, and the answer is then no earlier. */
  opensAt(now: number, until = now + LOOK_AHEAD_MS): number {
    let span = this.spanAt(now);
    while (!span.isOpen && span.endsAt < until) span = this.spanAt(span.endsAt);
    return span.isOpen ? Math.max(span.startsAt, now) : span.endsAt;
  }

  /** The same for a time that people are shown: Infinity if the search gives up. */
  openFrom(now: number): number {
    const at = Number.isFinite(now) ? this.opensAt(now) : Infinity;
    return at < now + LOOK_AHEAD_MS ? at : Infinity;
  }

  /**
   * What the gate goes by now. Under `row_timezone`, the span has the pace and the count and is always open. `opensAt`
   * then has the hours of each zone, and the span ends as soon as one of them opens or shuts.
   */
  spanForZones(now: number, zones: string[]): { span: Span; opensAt?: Record<string, number> } {
    const span = this.spanAt(now);
    if (!this.inputs.row_timezone) return { span };
    const calendars = ['', ...zones].map((zone) => [zone, this.inZone(zone)] as const);
    const endsAt = Math.min(...calendars.map(([, calendar]) => calendar.spanAt(now).endsAt));
    const opensAt = Object.fromEntries(calendars.map(([zone, calendar]) => [zone, calendar.opensAt(now)]));
    return { span: { ...span, isOpen: true, gapMs: this.gapMs, startsAt: now, endsAt }, opensAt };
  }

  spanAt(epochMs: number): Span {
    for (let date = Math.floor(epochMs / DAY_MS) - 1; ; date++) {
      const span = this.spansOf(date).find(({ endsAt }) => epochMs < endsAt);
      if (span) return span;
    }
  }

  private spansOf(date: number): Span[] {
    let spans = this.dates.get(date);
    if (!spans) this.dates.set(date, (spans = this.divide(date)));
    return spans;
  }

  /** A date can hold the end of yesterday's sending period as well as the start of its own. */
  private divide(date: number): Span[] {
    const { requests = 0, per, max_in_flight } = this.inputs;
    const { dailyLimit } = this;
    const slotsPerPeriod = per === 'second' || per === 'minute' ? Number(requests) : 0;
    const dateEndsAt = this.clock.instant(date + 1, 0);
    const spans: Span[] = [];
    let startsAt = this.clock.instant(date, 0);
    const extendTo = (end: number, isOpen: boolean, gapMs: number) => {
      const endsAt = Math.min(end, dateEndsAt);
      if (endsAt <= startsAt) return;
      const maxInFlight = max_in_flight ? Number(max_in_flight) : undefined;
      spans.push({ startsAt, endsAt, isOpen, date, dateEndsAt, gapMs, slotsPerPeriod, dailyLimit, maxInFlight });
      startsAt = endsAt;
    };

    for (const firstDay of [date - 1, date]) {
      if ((this.weekdays && !this.weekdays.has(weekdayOf(firstDay))) || this.isSkipped(firstDay)) continue;
      const opensAt = this.clock.instant(firstDay, this.hours.startMinute);
      const closesAt = this.clock.instant(firstDay, this.hours.startMinute + this.hours.lengthMinutes);
      extendTo(opensAt, false, this.gapMs);
      extendTo(closesAt, true, this.gapIn(closesAt - opensAt));
    }
    extendTo(dateEndsAt, false, this.gapMs);
    return spans;
  }

  /** A day's rows are spread over its sending period, so one that a clock change lengthens holds no more of them. */
  private gapIn(lengthMs: number): number {
    const { per, send_hours, requests } = this.inputs;
    return requests && per === 'day' && send_hours
      ? Math.max(this.gapMs, Math.ceil(lengthMs / Number(requests)))
      : this.gapMs;
  }
}

const MAX_CACHED = 100;
const cached = new Map<string, Calendar>();

/** The calendar for inputs as the store keeps them. A calendar remembers the dates that it has worked out. */
export function calendarFor(inputsJson: string): Calendar {
  let calendar = cached.get(inputsJson);
  if (!calendar) {
    if (cached.size >= MAX_CACHED) cached.clear();
    cached.set(inputsJson, (calendar = new Calendar(JSON.parse(inputsJson) as PaceInputs)));
  }
  return calendar;
}
