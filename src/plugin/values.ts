import { invalidValue, type Problem } from './errors';

export type Values = Record<string, unknown>;

export const MAX_NESTING = 32;
export const MAX_ROW_BYTES = 256 * 1024;
/** For keys, and for the ids that users choose. */
export const MAX_NAME_LENGTH = 512;

export function isRecord(value: unknown): value is Values {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a property that users named, so that `constructor` is a name like any other. */
export function own<T>(record: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

export function isNestedDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isNestedDeeperThan(item, levels - 1));
}

/** A copy of a JSON value with each string in it replaced. Object keys are left alone. */
export function mapStrings(value: unknown, replace: (text: string) => unknown): unknown {
  if (typeof value === 'string') return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapStrings(item, replace)]));
}

export function toText(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** No name is this long, so a name's normal form is always the true one. */
const LONG_TEXT = 2000;

/**
 * Unicode's normal form. Sorting the accents on one letter takes time by the square of their number, seconds for a
 * row that is full of them. So in a long text a joiner goes after every thirtieth, as in Unicode's stream-safe format.
 */
export function normalized(text: string): string {
  return (text.length > LONG_TEXT ? text.replace(/\p{M}{30}/gu, '$&\u034f') : text).normalize();
}

/** The number that a text spells in decimal, or undefined. */
export function toNumber(text: string): number | undefined {
  const number = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** Checks a key or an id. Half a surrogate pair is refused because Redis would store it as another character. */
export function checkName(field: string, value: unknown, minLength = 1): Problem[] {
  const fits = typeof value === 'string' && value.length >= minLength && value.length <= MAX_NAME_LENGTH;
  if (fits && value.isWellFormed()) return [];
  return [invalidValue(field, `text of ${minLength} to ${MAX_NAME_LENGTH} whole characters`, value)];
}

export function* chunks<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

export function isoTime(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

/** Spreadsheets write these in capitals. */
export function toBoolean(text: string): boolean | undefined {
  const word = text.trim().toLowerCase();
  return word === 'true' || word === 'false' ? word === 'true' : undefined;
}

/**
 * `{ ...base, ...changes }`, for code that runs for every row. In Node 20, a spread that is followed by a key which
 * it lacks takes many times as long, and slows whatever reads the result.
 */
export function copyWith<Base extends object, Changes extends object>(base: Base, changes: Changes) {
  return Object.assign({}, base, changes) as Omit<Base, keyof Changes> & Changes;
}
