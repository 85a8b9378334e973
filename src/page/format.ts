import { DateTime } from 'luxon';

export const count = (value: number): string => value.toLocaleString('en');

export const countOf = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export const UNIT_MS = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** In the largest unit that keeps the number easy to read: "0.6 s", "9.6 min", "24 h". */
export function duration(ms: number): string {
  const [size, unit] =
    ms >= UNIT_MS.hour ? [UNIT_MS.hour, 'h'] : ms >= UNIT_MS.minute ? [UNIT_MS.minute, 'min'] : [UNIT_MS.second, 's'];
  return `${(ms / size).toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`;
}

export const readerZone = (): string => DateTime.now().zoneName;

/**
 * In `zone`, or else on the reader's clock, with only as much of the date as differs from now: "at 14:32",
 * "on Mon 4 Jan at 09:00".
 */
export function moment(iso: string, zone?: string): string {
  const time = DateTime.fromISO(iso, { locale: 'en', zone });
  const now = DateTime.local({ zone });
  const isNear = Math.abs(time.diff(now).as('minutes')) < 10;
  const clock = `at ${time.toFormat(isNear ? 'HH:mm:ss' : 'HH:mm')}`;
  if (time.hasSame(now, 'day')) return clock;
  return `on ${time.toFormat(time.hasSame(now, 'year') ? 'ccc d LLL' : 'd LLL yyyy')} ${clock}`;
}

/** A time on the clock of a zone: "09:00 in Asia/Tokyo". It has a date only if it is a day or more away. */
export function clockIn(iso: string, zone: string): string {
  const time = DateTime.fromISO(iso, { locale: 'en', zone });
  const date = time.diffNow().as('days') < 1 ? '' : time.toFormat(", 'on' ccc d LLL");
  return `${time.toFormat('HH:mm')} in ${zone}${date}`;
}

export const asText = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

/** More than a table's cell can show. Laying out the rest of a long value would only slow the page. */
const MAX_CELL_LENGTH = 200;

export const cellText = (value: unknown): string => asText(value).slice(0, MAX_CELL_LENGTH);
