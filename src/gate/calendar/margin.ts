/**
 * With the API's own number typed, call N + 1 would leave exactly one period after call 1. The network moves both, so
 * the API would often see N + 1 calls in one period. A margin is therefore added to each period: to every Nth gap of a
 * limiter (budget.lua has the same numbers), and to every window of a shared limit.
 */
export const MARGIN_MS = 25;

/** The first call after idle time is the likeliest to arrive late, as all on its way is cold. Its period gets more. */
export const FIRST_MARGIN_MS = 75;

/** A slot that is taken this long after its gap has ended follows idle time, and begins a new run. */
export const IDLE_AFTER_MS = 200;

/** The margins in the gaps that follow the slots `first` to `last` of a run, which counts from 1. */
export function marginsMs(slotsPerPeriod: number, first: number, last: number): number {
  if (slotsPerPeriod === 0 || last < first) return 0;
  const count = Math.floor(last / slotsPerPeriod) - Math.floor((first - 1) / slotsPerPeriod);
  const hasFirst = first <= slotsPerPeriod && slotsPerPeriod <= last;
  return count * MARGIN_MS + (hasFirst ? FIRST_MARGIN_MS - MARGIN_MS : 0);
}
