/**
 * An arrival is kept as the span in which it must have happened, and a burst or a swap counts only if no instants in
 * those spans excuse it. Spans so wide that they would excuse a large burst fail a test too.
 */
import type { Arrival } from '../../src/cli/demo/arrival-spans';

export { epochMs, watchArrivals, type Arrival } from '../../src/cli/demo/arrival-spans';

/** The most calls that certainly arrived within one window of `windowMs`, its end excluded. */
export function fullestArrivals<T extends Arrival>(arrivals: T[], windowMs: number): T[] {
  const sorted = arrivals.toSorted((a, b) => a.atMs - b.atMs);
  let fullest: T[] = [];
  for (let first = 0, last = 0; last < sorted.length; last++) {
    while (first <= last && sorted[last].atMs - sorted[first].earliestMs >= windowMs) first++;
    if (last - first + 1 > fullest.length) fullest = sorted.slice(first, last + 1);
  }
  return fullest;
}

/** The most calls that may have arrived within one window, had each come at the worst instant of its span. */
function fullestPossible(arrivals: Arrival[], windowMs: number): number {
  const byTime = (a: number, b: number) => a - b;
  const ends = arrivals.map(({ atMs }) => atMs).sort(byTime);
  const starts = arrivals.map(({ earliestMs }) => earliestMs).sort(byTime);
  let most = 0;
  for (let ended = 0, started = 0; ended < ends.length; ended++) {
    while (started < starts.length && starts[started] < ends[ended] + windowMs) started++;
    most = Math.max(most, started - ended);
  }
  return most;
}

/** Spans that could hide this share of calls over the limit say too little for a pass. */
const BLIND_SHARE = 0.25;

/** `fullest` is the most calls that certainly came within one window. With no `problem`, the pace was kept. */
export function judgePace(arrivals: Arrival[], allowed: number, windowMs: number) {
  const [fullest, possible] = [fullestArrivals(arrivals, windowMs).length, fullestPossible(arrivals, windowMs)];
  const where = `in ${windowMs} ms, and ${allowed} are allowed`;
  let problem: string | undefined;
  if (fullest > allowed) problem = `burst: ${fullest} calls came ${where}`;
  else if (possible > Math.ceil(allowed * (1 + BLIND_SHARE))) {
    problem = `blind: the destination was too busy to tell; ${possible} calls may have come ${where}`;
  }
  return { fullest, problem };
}

/** Fails on a burst, on spans that are too wide to rule one out, and if no call came. */
export function expectAtMost(arrivals: Arrival[], allowed: number, windowMs = 1000): void {
  expect(arrivals.length).toBeGreaterThan(0);
  expect(judgePace(arrivals, allowed, windowMs).problem).toBeUndefined();
}

/** The calls' numbers in the order of arrival. Calls that were read in one bunch have none, and are sorted. */
export function arrivalOrder<T extends Arrival>(arrivals: T[], numberOf: (arrival: T) => number): number[] {
  return arrivals.toSorted((a, b) => a.earliestMs - b.earliestMs || numberOf(a) - numberOf(b)).map(numberOf);
}

/** The longest time between two calls. */
export function longestStall(arrivals: Arrival[]): { fromMs: number; ms: number } {
  const times = arrivals.map(({ atMs }) => atMs).sort((a, b) => a - b);
  const stalls = times.slice(1).map((atMs, index) => ({ fromMs: times[index], ms: atMs - times[index] }));
  return stalls.reduce((a, b) => (b.ms > a.ms ? b : a), { fromMs: 0, ms: 0 });
}
