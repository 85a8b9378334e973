/** Reads `skip_dates`, whose clean form is `2027-01-01,2027-12-24..2027-12-26`. */
import { dateText, DAY_MS } from './wall-clock';

export const MAX_SKIPPED_LENGTH = 4000;

/** Dates may be parted by commas, semicolons or spaces, and a range may have spaces around its dots. */
export function cleanSkippedDates(text: string): string | undefined {
  if (text.length > 2 * MAX_SKIPPED_LENGTH) return undefined;
  const ends = text.split('..').map((part) => part.trim());
  const ranges = ends.join('..').split(/[\s,;]+/);
  return ranges.filter((range) => range !== '').join(',') || undefined;
}

const dateOf = (text: string) => Date.parse(text) / DAY_MS;

/** `Date.parse` takes 30 February for a day in March. */
const isRealDate = (text: string) => !Number.isNaN(dateOf(text)) && dateText(dateOf(text)) === text;

/** The first item of a clean list that has a date which does not exist, or that ends before it starts. */
export function impossibleRange(clean: string): string | undefined {
  return clean.split(',').find((range) => {
    const [first = '', last = first] = range.split('..');
    return !isRealDate(first) || !isRealDate(last) || last < first;
  });
}

/** Gives a test for a local date. */
export function readSkippedDates(clean: string): (date: number) => boolean {
  const ranges = clean.split(',').map((range) => range.split('..').map(dateOf));
  return (date) => ranges.some(([first = NaN, last = first]) => date >= first && date <= last);
}
