import { setTimeout as sleep } from 'node:timers/promises';

/** Work on less text than this takes about a millisecond. */
const HEAVY_FROM_LENGTH = 100_000;

let lastRest: Promise<unknown> = Promise.resolve();

/**
 * Runs work whose time grows with a text's length. Work on long texts goes one piece at a time, each followed by an
 * equal rest. Otherwise many replies that end together would hold up the process, and all its limiters, for seconds.
 */
export function inTurnIfHeavy<T>(length: number, work: () => T): T | Promise<T> {
  if (length < HEAVY_FROM_LENGTH) return work();
  let startedAt = 0;
  const result = lastRest.then(() => {
    startedAt = performance.now();
    return work();
  });
  const rest = () => sleep(performance.now() - startedAt);
  lastRest = result.then(rest, rest);
  return result;
}
