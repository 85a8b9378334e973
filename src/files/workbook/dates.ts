/** A date in a workbook is a count of days, with the time as its fraction. Only its format tells it from a number. */
import { getFormatInfo, tokenize, TOKEN_DURATION } from 'numfmt';

const DAY_MS = 86_400_000;
const HOUR_MS = 3_600_000;
const START_1900_MS = Date.UTC(1899, 11, 30);
const START_1904_MS = Date.UTC(1904, 0, 1);
/** Excel counts 29 February 1900, which never was. Its earlier days are therefore one off. */
const FALSE_LEAP_DAY = 60;
const [FIRST_MS, END_MS] = [Date.parse('0001-01-01'), Date.UTC(10_000, 0, 1)];

export type DateKind = 'date' | 'datetime' | 'time' | 'duration';

export function dateKindOf(pattern: string): DateKind | undefined {
  const { type } = getFormatInfo(pattern);
  if (type !== 'date' && type !== 'datetime' && type !== 'time') return undefined;
  return tokenize(pattern).some((token) => token.type === TOKEN_DURATION) ? 'duration' : type;
}

const withoutEmptyFraction = (text: string) => text.replace(/\.0+$/, '');
const clockOf = (ms: number) => withoutEmptyFraction(new Date(ms).toISOString().slice(11, -1));

/** ISO 8601 with no zone, since a workbook has none. Nothing if no calendar has that day. */
export function isoOfDays(days: number, kind: DateKind, isFrom1904: boolean): string | undefined {
  const ms = Math.round(days * DAY_MS);
  if (!(Math.abs(ms) < END_MS - FIRST_MS)) return undefined;
  if (kind === 'duration' || (kind === 'time' && ms < 0)) {
    const hours = String(Math.floor(Math.abs(ms) / HOUR_MS)).padStart(2, '0');
    return `${ms < 0 ? '-' : ''}${hours}${clockOf(Math.abs(ms)).slice(2)}`;
  }

  const day = Math.floor(ms / DAY_MS);
  if (day === 0 && (kind === 'time' || (!isFrom1904 && ms > 0))) return clockOf(ms);
  if (!isFrom1904 && (day === 0 || day === FALSE_LEAP_DAY)) return undefined;
  const startMs = isFrom1904 ? START_1904_MS : START_1900_MS + (day > 0 && day < FALSE_LEAP_DAY ? DAY_MS : 0);
  if (startMs + ms < FIRST_MS || startMs + ms >= END_MS) return undefined;
  return shortIso(new Date(startMs + ms).toISOString().slice(0, -1), kind === 'time' ? 'datetime' : kind);
}

/** Leaves out what the format does not ask for, unless a time would be lost. A few writers store dates in this form. */
export function shortIso(iso: string, kind: DateKind | undefined): string {
  if (kind === 'time') return withoutEmptyFraction(iso.replace(/^(1899-12-3[01]|1904-01-01)T/, ''));
  return kind === 'datetime' ? withoutEmptyFraction(iso) : withoutEmptyFraction(iso).replace(/T00:00:00(\.0+)?Z?$/, '');
}
