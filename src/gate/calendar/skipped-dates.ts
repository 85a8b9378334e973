import { DAY_MS } from './wall-clock';

/** Reads a clean `skip_dates`, such as `2027-01-01,2027-12-24..2027-12-26`. Gives a test for a local date. */
export function readSkippedDates(clean: string): (date: number) => boolean {
  const ranges = clean.split(',').map((range) => range.split('..').map((day) => Date.parse(day) / DAY_MS));
  return (date) => ranges.some(([first = NaN, last = first]) => date >= first && date <= last);
}
