import { FixedOffsetZone, IANAZone, type Zone } from 'luxon';

export const MINUTE_MS = 60_000;
export const DAY_MS = 24 * 60 * MINUTE_MS;

/** A local date is a count of days from 1970-01-01. */
export function dateText(date: number): string {
  return new Date(date * DAY_MS).toISOString().slice(0, 10);
}

/** Turns the times on a zone's clocks into instants. */
export class WallClock {
  private readonly zone: Zone;
  /** Asking the zone is slow, and a forecast walks years, so it is asked once a day unless the offset changes. */
  private readonly offsetsByDay = new Map<number, number>();

  constructor(zoneName: string) {
    this.zone = zoneName === 'UTC' ? FixedOffsetZone.utcInstance : IANAZone.create(zoneName);
  }

  /** The first instant at which the clocks show this time or, if they skip it, a later one. */
  instant(date: number, minute: number): number {
    const wallMs = date * DAY_MS + minute * MINUTE_MS;
    const day = Math.floor(wallMs / DAY_MS);
    const [before, after] = [this.offsetOnDay(day - 1), this.offsetOnDay(day + 2)];
    if (before === after) return wallMs - before;

    const match = [before, after].find((offset) => this.offsetAt(wallMs - offset) === offset);
    if (match !== undefined) return wallMs - match;
    // Skipped. Luxon would add the length of the jump; the first real instant is the jump itself.
    let [early, late] = [wallMs - after, wallMs - before];
    while (late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (this.offsetAt(middle) === before) early = middle;
      else late = middle;
    }
    return late;
  }

  private offsetOnDay(day: number): number {
    let offset = this.offsetsByDay.get(day);
    if (offset === undefined) this.offsetsByDay.set(day, (offset = this.offsetAt(day * DAY_MS)));
    return offset;
  }

  private offsetAt(epochMs: number): number {
    return Math.round(this.zone.offset(epochMs) * MINUTE_MS);
  }
}
