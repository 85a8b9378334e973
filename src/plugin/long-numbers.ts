/** Reads JSON without rounding its numbers. `JSON.parse` changes any that a double cannot hold, such as a 64-bit id. */
import { compareNumber, isInteger, parse } from 'lossless-json';

/** The number, or its text if a double would change it. */
export function numberOrText(text: string): number | string {
  const number = Number(text);
  const isExact = isInteger(text)
    ? Number.isSafeInteger(number)
    : Number.isFinite(number) && compareNumber(text, String(number)) === 0;
  return isExact ? number : text;
}

/** As `JSON.parse`, but `readNumber` is given the text of each number. */
export function parseWith(text: string, readNumber: (text: string) => unknown): unknown {
  return parse(text, undefined, { parseNumber: readNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** Sixteen digits that are not inside a fraction or quotation marks. */
const LONG_WHOLE_NUMBER = /(?:^|[\s:,[-])\d{16,}(?![\d.eE"])/;

/** A whole number that is too long is kept as text; a long fraction is a measure, and stays a number. */
export function parseKeepingIds(text: string): unknown {
  // The library takes ten times as long or more, so it reads only the replies that need it.
  if (!LONG_WHOLE_NUMBER.test(text)) return JSON.parse(text);
  return parseWith(text, (digits) => (isInteger(digits) ? numberOrText(digits) : Number(digits)));
}

/** Stands where a whole number has lost digits in reading. It is written back as that rounded number. */
class RoundedNumber {
  constructor(private readonly value: number) {}

  toJSON(): number {
    return this.value;
  }
}

/** Reads rows. Once it is a double, an id of 22 digits or more looks like a measure such as 6.02e23, so it is marked here. */
export function parseMarkingIds(text: string): unknown {
  if (!/(?:^|[\s:,[-])\d{22}/.test(text)) return JSON.parse(text);
  return parseWith(text, (digits) => (/^-?\d{22,}$/.test(digits) ? new RoundedNumber(Number(digits)) : Number(digits)));
}

/** From here on a number was written with an exponent, as a measure and not an id: see `parseMarkingIds`. */
const EXPONENT_FROM = 1e21;
export const ROUNDED_RULE = `quoted, because a JSON number beyond ${Number.MAX_SAFE_INTEGER} loses digits`;

/** A long id that was sent as a number has been rounded by now, and would name someone else. */
export function hasRoundedNumber(value: unknown): boolean {
  if (value instanceof RoundedNumber) return true;
  if (typeof value === 'number') {
    const size = Math.abs(value);
    return size === Infinity || (size > Number.MAX_SAFE_INTEGER && size < EXPONENT_FROM);
  }
  return typeof value === 'object' && value !== null && Object.values(value).some(hasRoundedNumber);
}

/**
 * Reads a step's settings. A long number becomes `{{12345678901234567890 | number}}`, which is sent as that number, and
 * which Redis, the API's clients and the page all pass on without rounding it.
 */
export function parseSettings(text: string): unknown {
  // Read first for its errors, which callers put into words.
  const parsed: unknown = JSON.parse(text);
  if (!/[\d.]{16}/.test(text)) return parsed;
  return parseWith(text, (digits) => {
    const isExact = typeof numberOrText(digits) === 'number' || String(Number(digits)) === digits;
    return isExact ? Number(digits) : `{{${digits} | number}}`;
  });
}
