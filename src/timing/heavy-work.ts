import { setTimeout as sleep } from 'node:timers/promises';
import type { Stepwise } from '../plugin/stepwise';

/** Work on less text than this takes about a millisecond. */
const HEAVY_FROM_LENGTH = 100_000;
const SLICE_MS = 2;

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

/**
 * Runs work that comes in steps. Light work is done at once. The rest of heavy work goes a slice at a time, in turn
 * with all other heavy work, so however long it takes, it makes no release more than a few milliseconds late.
 */
export function inSlices<T>(work: Stepwise<T>, signal?: AbortSignal): T | Promise<T> {
  for (let length = 0; length < HEAVY_FROM_LENGTH;) {
    const step = work.next();
    if (step.done) return step.value;
    length += step.value;
  }
  return finishInSlices(work, signal);
}

async function finishInSlices<T>(work: Stepwise<T>, signal?: AbortSignal): Promise<T> {
  function runSlice() {
    const endsAt = performance.now() + SLICE_MS;
    let step = work.next();
    while (!step.done && performance.now() < endsAt) step = work.next();
    return step;
  }
  for (;;) {
    signal?.throwIfAborted();
    const step = await inTurnIfHeavy(Infinity, runSlice);
    if (step.done) return step.value;
  }
}
