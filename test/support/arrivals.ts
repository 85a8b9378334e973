/**
 * A server on a busy machine reads calls late and in a bunch, however evenly they came. So an arrival is kept as the
 * span in which it must have happened, and a burst or a swap counts only if no instants in those spans excuse it.
 */
import type { Server } from 'node:http';

export interface Arrival {
  /** The call had not arrived by this time. */
  earliestMs: number;
  /** The server read it at this time. */
  atMs: number;
}

const LOOK_EVERY_MS = 2;

export const epochMs = (): number => performance.timeOrigin + performance.now();

/** Gives a function that tells the last time at which the server had nothing left to read. */
export function watchArrivals(server: Server): () => number {
  let quietAtMs = epochMs();
  let events = 0;
  server.on('connection', () => events++).on('request', () => events++);

  // Node polls its sockets between a timer and an immediate.
  function look() {
    const [lookedAtMs, eventsBefore] = [epochMs(), events];
    setImmediate(() => {
      if (events === eventsBefore) quietAtMs = lookedAtMs;
    });
  }
  server.on('listening', () => {
    const timer = setInterval(look, LOOK_EVERY_MS).unref();
    server.once('close', () => clearInterval(timer));
  });
  return () => quietAtMs;
}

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
