/** Reads `send_days`, `send_hours` and `timezone` as people type them. */
import { IANAZone } from 'luxon';

const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
export const SHORT_DAY_NAMES = DAY_NAMES.map((name) => name.slice(0, 3));
export const MINUTES_A_DAY = 24 * 60;

const RANGE = /-|–|—|\bto\b/;
const MAX_LENGTH = 200;

/** `Mon - Fri, Sunday` gives `mon-fri,sun`. */
export function cleanDays(text: string): string | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const shortName = (typed: string) =>
    SHORT_DAY_NAMES[DAY_NAMES.findIndex((name) => typed.length >= 3 && name.startsWith(typed))];
  const items = text
    .toLowerCase()
    .split(RANGE)
    .map((part) => part.trim())
    .join('-')
    .split(/[\s,;]+/)
    .filter((item) => item !== '')
    .map((item) => item.split('-').map(shortName));
  const isReadable = items.length > 0 && items.every((ends) => ends.length <= 2 && !ends.includes(undefined));
  return isReadable ? items.map((ends) => ends.join('-')).join(',') : undefined;
}

/** The weekdays of a clean `send_days`, with Monday as 0. A range may wrap: `fri-mon`. */
export function readDays(clean: string): Set<number> {
  const days = new Set<number>();
  for (const item of clean.split(',')) {
    const [first = 0, last = first] = item.split('-').map((name) => SHORT_DAY_NAMES.indexOf(name));
    for (let step = 0; step <= (last - first + 7) % 7; step++) days.add((first + step) % 7);
  }
  return days;
}

/** `9:00 - 17:00` and `9am to 5pm` give `09:00-17:00`. */
export function cleanHours(text: string): string | undefined {
  const ends = text.toLowerCase().split(RANGE, 3);
  const times = ends.map((end) => /^(\d{1,2})(?:[:.](\d\d))? ?(am|pm)?$/.exec(end.trim()));
  const [start, end] = times;
  if (ends.length !== 2 || !start || !end) return undefined;
  const [from, to] = [start, end].map(clockTime);
  if (!from || !to) return undefined;
  const [startHalf, endHalf] = [start[3], end[3]];
  // `9-5`, `9-5pm` and `9:00-5:00` could be office hours or a night shift. `22:00-6am` and `22:00-06:00` are clear.
  const isClear = endHalf
    ? startHalf !== undefined || (endHalf === 'am' && from >= '13:00')
    : !startHalf && (to >= from || end[1]?.length === 2);
  return isClear ? `${from}-${to}` : undefined;
}

/** A time needs its minutes, or else `am` or `pm`. */
function clockTime([, hour, minute, half]: RegExpExecArray): string | undefined {
  if (half ? Number(hour) < 1 || Number(hour) > 12 : !minute) return undefined;
  const hourOfDay = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  return `${String(hourOfDay).padStart(2, '0')}:${minute ?? '00'}`;
}

/** A clean `send_hours` in minutes from the midnight of its first day. A period that is empty has a length of 0. */
export function readHours(clean: string): { startMinute: number; lengthMinutes: number } {
  const [start = 0, end = 0] = clean.split('-').map((time) => Number(time.slice(0, 2)) * 60 + Number(time.slice(3)));
  return { startMinute: start, lengthMinutes: end >= start ? end - start : end + MINUTES_A_DAY - start };
}

/** `09:00-05:00` gives `09:00-17:00`: what a clean period means if its end was read off a 12-hour clock. */
export function asDaytime(clean: string): string | undefined {
  const [start = '', end = ''] = clean.split('-');
  const afternoonEnd = `${Number(end.slice(0, 2)) + 12}${end.slice(2)}`;
  return start < '13:00' && end >= '01:00' && end < start && end < '12:00' ? `${start}-${afternoonEnd}` : undefined;
}

/** Intl also knows abbreviations that are no IANA names and mislead: its BST is Bangladesh. */
const THREE_LETTER_ZONES = /^(UTC|UCT|GMT|CET|EET|MET|WET|EST|MST|HST|PRC|ROC|ROK)$/i;

export function isTimeZone(name: string): boolean {
  return /^[a-z]/i.test(name) && (name.length > 3 || THREE_LETTER_ZONES.test(name) || /^(GB|NZ)$/i.test(name))
    ? IANAZone.isValidZone(name)
    : false;
}

/** Mends the letter case. It keeps the name that was typed, where Intl would give an older one for the same zone. */
export function cleanTimeZone(name: string): string {
  if (!isTimeZone(name)) return name;
  const known = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
  return known.toLowerCase() === name.toLowerCase() ? known : name;
}

const CITY_ZONE = /^(africa|america|asia|atlantic|europe|pacific)\//;
/** By name in lower case. Asking Intl is too slow for every row, and there are only some hundreds of names. */
const spellings = new Map<string, string>();

/** The one spelling of a zone's name, in whatever letter case it came. Undefined if there is no such zone. */
export function canonicalZone(name: string): string | undefined {
  const lower = name.toLowerCase();
  if (!spellings.has(lower) && isTimeZone(lower)) {
    const known = new Intl.DateTimeFormat('en', { timeZone: lower }).resolvedOptions().timeZone;
    // Intl answers Asia/Kolkata and Europe/Kyiv with their former names, which nobody should be shown.
    const isRenamed = known.toLowerCase() !== lower && CITY_ZONE.test(lower);
    spellings.set(lower, isRenamed ? lower.replace(/(?<![a-z])[a-z]/g, (first) => first.toUpperCase()) : known);
  }
  return spellings.get(lower);
}
