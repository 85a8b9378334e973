/** A number in a workbook is stored as digits, with a format that only says how to show them. */
import { format, getFormatInfo } from 'numfmt';

const NUMBER = /^([-+]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([-+]?\d{1,3}))?$/i;
/** A spreadsheet keeps this many digits of what is typed, and turns the rest into zeros. */
export const KEPT_DIGITS = 15;
/** A double is written with this many digits at most, so a longer number came from a program that holds it exactly. */
const DOUBLE_DIGITS = 17;
const SHORT_WHOLE_NUMBER = /^[1-9]\d{0,14}$/;

/** The stored number in plain digits. Nothing if it is no number. */
export function plainNumber(stored: string): string | undefined {
  if (SHORT_WHOLE_NUMBER.test(stored)) return stored;
  const exact = split(stored);
  if (!exact) return undefined;
  // Excel stores 19.99 as 19.989999999999998. Both are the same double, whose shortest spelling is what was typed.
  const isDouble = exact.digits.length <= DOUBLE_DIGITS && exact.point <= KEPT_DIGITS;
  const { sign, digits, point } = isDouble ? split(String(Number(stored)))! : exact;

  if (digits === '') return '0';
  if (point <= 0) return `${sign}0.${'0'.repeat(-point)}${digits}`;
  if (point < digits.length) return `${sign}${digits.slice(0, point)}.${digits.slice(point)}`;
  // Filling up 8.94412E+19 with zeros would make an id that has lost its end look like a whole one.
  if (point > KEPT_DIGITS && point > digits.length && /e/i.test(stored)) {
    return `${sign}${digits.replace(/(?<=^\d)(?=\d)/, '.')}E+${point - 1}`;
  }
  return sign + digits.padEnd(point, '0');
}

/** The digits with no zeros around them, and how many places after their start the decimal point stands. */
function split(text: string): { sign: string; digits: string; point: number } | undefined {
  const match = text.length <= 1000 && NUMBER.exec(text.trim());
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', exponent = '0'] = match;
  const fromFirst = (whole + fraction).replace(/^0+/, '');
  const point = fromFirst.length - fraction.length + Number(exponent);
  return { sign: sign === '-' ? '-' : '', digits: fromFirst.replace(/0+$/, ''), point };
}

/**
 * A format with leading zeros marks a code, such as the postcode `00000` or the id `000-00-0000`, which is wrong
 * without them. Any other format is only looks, so its currency, its rounding and its separators are not applied.
 */
export function withLeadingZeros(pattern: string): (plain: string) => string {
  const { type, maxDecimals, scale } = getFormatInfo(pattern);
  const one = type === 'number' && scale === 1 ? format(pattern, 1, { throws: false }) : '';
  const width = /^0+1$/.exec(one.replace(maxDecimals > 0 ? /\..*|\D/g : /\D/g, ''))?.[0].length;
  if (width === undefined) return (plain) => plain;
  const isMask = maxDecimals === 0 && !/^0+$/.test(pattern);
  return (plain) =>
    isMask && SHORT_WHOLE_NUMBER.test(plain)
      ? format(pattern, Number(plain), { throws: false }).trim()
      : plain.replace(/^(-?)(\d+)(?=$|\.\d+$)/, (_, sign: string, whole: string) => sign + whole.padStart(width, '0'));
}
