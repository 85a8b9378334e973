/**
 * Plays a lane's queue forward under `row_timezone` and `max_wait`, as the gate would. It knows only some marked rows,
 * and how many of each zone stand between them, so it takes the rows between two marks to be evenly mixed.
 */
import type { Calendar, Span } from '../calendar/calendar';
import { HORIZON_MS, slotsFrom, type LaneHistory } from '../calendar/projection';
import { sum } from './estimate';

/** Reading a zone's hours for a new date costs about as much as looking at this many bands. */
const WORK_PER_SPAN = 20;

export interface QueueView {
  /** The zone of each line. */
  zones: string[];
  /** Each has its line's index, and the number of older rows in every line. The newest row is among them. */
  marks: { line: number; before: number[]; expiresAt?: number }[];
}

export interface Prospect {
  /** 1 goes next. A row that will expire has its place by age. */
  position: number;
  /** Infinity if it will expire first, or if that is too far off. */
  goesAt: number;
  expiresAt: number;
}

/** A marked row, or all the rows between two marks. */
interface Band {
  parts: { line: number; count: number }[];
  count: number;
  expiresAt: number;
  prospect?: Prospect;
}

export class Queue {
  /** When the last row has gone or expired. */
  readonly endsAt: number;
  /** When the last row expires, if it has not gone. */
  readonly expiresAt: number;
  readonly length: number;
  /** By line, and then by rank in it. */
  private readonly prospects: Map<number, Prospect>[];
  private readonly calendars: Calendar[];
  private readonly spans: Span[] = [];
  private bands: Band[] = [];
  private released = 0;
  private firstAt?: number;
  private lastAt = 0;

  /** After `work` steps, the rows that are left are taken to go at the mean pace so far. */
  constructor(
    private readonly view: QueueView,
    private readonly calendar: Calendar,
    private readonly lane: LaneHistory,
    from: number,
    private work: number,
  ) {
    this.calendars = view.zones.map((zone) => calendar.inZone(zone));
    this.prospects = view.zones.map(() => new Map<number, Prospect>());
    this.divide();
    this.length = sum(this.bands, ({ count }) => count);
    let at = from;
    while (this.bands.length > 0 && at <= from + HORIZON_MS && (this.work > 0 || this.firstAt === undefined)) {
      at = this.playSpan(at);
    }
    this.guessRest(at, from + HORIZON_MS);
    const all = this.prospects.flatMap((ofLine) => [...ofLine.values()]);
    this.endsAt = Math.max(this.lastAt, ...all.map(({ goesAt, expiresAt }) => Math.min(goesAt, expiresAt)));
    this.expiresAt = Math.max(...all.map(({ expiresAt }) => expiresAt));
  }

  get hasManyZones(): boolean {
    return this.view.zones.length > 1;
  }

  /** For a row that is marked. The first of each line is. */
  prospectOf(zone: string, rank: number): Prospect {
    return this.prospects[this.view.zones.indexOf(zone)]!.get(rank)!;
  }

  /** How much of the date's count is kept for rows that are older than this one and whose hours open later today. */
  keptFrom(zone: string, rank: number, now: number): number {
    const { zones, marks } = this.view;
    const { before } = marks.find(({ line, before }) => zones[line] === zone && before[line] === rank)!;
    const { dateEndsAt } = this.calendar.spanAt(now);
    const opensLater = (opensAt: number) => opensAt > now && opensAt < dateEndsAt;
    return sum([...before.entries()], ([line, count]) => (opensLater(this.calendars[line]!.opensAt(now)) ? count : 0));
  }

  private divide(): void {
    const marks = this.view.marks.map((mark) => ({ ...mark, older: sum(mark.before, (count) => count) }));
    const taken = this.view.zones.map(() => 0);
    for (const { line, before, older, expiresAt = Infinity } of marks.sort((a, b) => a.older - b.older)) {
      if (this.prospects[line]!.has(before[line]!)) continue;
      const parts = before
        .map((count, line) => ({ line, count: count - taken[line]! }))
        .filter(({ count }) => count > 0);
      if (parts.length > 0) this.bands.push({ parts, count: sum(parts, ({ count }) => count), expiresAt });
      const prospect = { position: older + 1, goesAt: Infinity, expiresAt };
      const own = { line, count: 1 };
      for (const part of [...parts, own]) taken[part.line]! += part.count;
      this.bands.push({ parts: [own], count: 1, expiresAt, prospect });
      this.prospects[line]!.set(before[line]!, prospect);
    }
  }

  /** Releases rows from `at` for as long as no zone opens or shuts. Gives the time at which to go on. */
  private playSpan(at: number): number {
    const { lane, calendar } = this;
    const { date, dateEndsAt, gapMs, dailyLimit = Infinity } = calendar.ofLane.spanAt(at);
    if (lane.date !== date) Object.assign(lane, { date, used: 0 });
    if (lane.used >= dailyLimit) return dateEndsAt;
    const spans = this.calendars.map((_, line) => this.spanOf(line, at));
    const endsAt = Math.min(dateEndsAt, ...spans.map((span) => span.endsAt));
    this.work -= spans.length;
    if (!spans.some(({ isOpen }) => isOpen)) return endsAt;
    const opensLater = spans.map(
      ({ isOpen }, line) => !isOpen && this.calendars[line]!.opensAt(at, dateEndsAt) < dateEndsAt,
    );

    let kept = 0;
    const { rowsPerSlot = 1 } = lane;
    // A batch has the rows of one line, so each line's latest slot may have room for more.
    const latest = spans.map(() => ({ at: 0, room: 0 }));
    for (const band of this.bands) {
      const slots = slotsFrom(calendar, lane, at, gapMs);
      if (slots.firstAt >= endsAt && latest.every(({ room }) => room === 0)) break;
      this.work -= band.parts.length;
      const open = band.parts.filter(({ line }) => spans[line]!.isOpen);
      if (band.expiresAt > slots.firstAt) kept += sum(band.parts, ({ line, count }) => (opensLater[line] ? count : 0));
      const slotsLeft = Math.max(slots.countBefore(Math.min(endsAt, band.expiresAt)), 0);
      const joining = sum(open, ({ line, count }) => Math.min(count, latest[line]!.room));
      const room = Math.min(dailyLimit - lane.used - kept, joining + slotsLeft * rowsPerSlot);
      const count = Math.min(
        sum(open, (part) => part.count),
        room,
      );
      if (count > 0) {
        let taken = 0;
        for (const { line, share } of takeEvenly(open, count)) {
          const slot = latest[line]!;
          const more = Math.max(Math.ceil((share - slot.room) / rowsPerSlot), 0);
          slot.room += more * rowsPerSlot - share;
          taken = Math.min(taken + more, slotsLeft);
          if (more > 0 && taken > 0) slot.at = slots.timeOf(taken);
        }
        if (taken > 0) Object.assign(lane, { last: slots.timeOf(taken), run: slots.runBefore + taken });
        lane.used += count;
        this.firstAt ??= slots.firstAt;
        this.release(band, count, latest[open[0]!.line]!.at);
      }
      if (lane.used + kept >= dailyLimit) break;
    }
    // A count that is kept for rows which then expire is free again, which is seen at the next span.
    this.bands = this.bands.filter(({ count, expiresAt }) => count > 0 && expiresAt > endsAt);
    return Math.max(endsAt, lane.last + calendar.gapMs);
  }

  private spanOf(line: number, at: number): Span {
    if (at >= (this.spans[line]?.endsAt ?? -Infinity)) {
      this.spans[line] = this.calendars[line]!.spanAt(at);
      this.work -= WORK_PER_SPAN;
    }
    return this.spans[line]!;
  }

  private release(band: Band, count: number, goesAt: number): void {
    band.count -= count;
    this.released += count;
    this.lastAt = this.lane.last;
    if (band.prospect) Object.assign(band.prospect, { position: this.released, goesAt });
  }

  private guessRest(from: number, horizon: number): void {
    if (this.firstAt === undefined) return;
    const meanGapMs = (from - this.firstAt) / this.released;
    let at = from;
    for (const { parts, count, expiresAt, prospect } of this.bands) {
      const fitting = Math.min(count, Math.max(Math.floor((expiresAt - at) / meanGapMs), 0));
      at += Math.round(fitting * meanGapMs);
      this.released += fitting;
      if (fitting > 0) this.lastAt = at <= horizon ? at : Infinity;
      if (!prospect || !(fitting > 0 && at <= horizon)) continue;
      const goesAt = this.calendars[parts[0]!.line]!.openFrom(at);
      if (goesAt < expiresAt) Object.assign(prospect, { position: this.released, goesAt });
    }
  }
}

/** Takes `count` rows out of some parts, from each in proportion to its size. */
function takeEvenly(parts: Band['parts'], count: number): { line: number; share: number }[] {
  let [left, among] = [count, sum(parts, (part) => part.count)];
  return parts.map((part) => {
    const share = part.count && Math.round((left * part.count) / among);
    [left, among, part.count] = [left - share, among - part.count, part.count - share];
    return { line: part.line, share };
  });
}
