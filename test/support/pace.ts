/** Epoch milliseconds, or an ISO time such as `released_at`. */
type Instant = number | string;

function sortedMs(instants: Instant[]): number[] {
  const times = instants.map((instant) => (typeof instant === 'string' ? Date.parse(instant) : instant));
  if (times.length < 2 || !times.every(Number.isFinite)) {
    throw new Error(`A pace needs two or more valid times, and got ${JSON.stringify(instants)}`);
  }
  return times.sort((a, b) => a - b);
}

export function gapsMs(instants: Instant[]): number[] {
  const times = sortedMs(instants);
  return times.slice(1).map((time, index) => time - times[index]);
}

export const smallestGapMs = (instants: Instant[]): number => gapsMs(instants).reduce((a, b) => Math.min(a, b));

/** The most instants in any sliding window of `windowMs`, its end excluded. */
export function fullestWindow(instants: Instant[], windowMs: number): number {
  const times = sortedMs(instants);
  let most = 0;
  for (let first = 0, last = 0; last < times.length; last++) {
    while (times[last] - times[first] >= windowMs) first++;
    most = Math.max(most, last - first + 1);
  }
  return most;
}
