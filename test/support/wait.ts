import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** The time-out for tests that take as long as their work does, which on a busy machine is several times as long. */
export const HEAVY_TEST_MS = 120_000;

/** Polls until `condition` gives a truthy value, and returns it. `what` completes "Timed out waiting for ...". */
export async function until<T>(
  condition: () => T | Promise<T>,
  what: string,
  timeoutMs = 15_000,
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const askedAt = performance.now();
    const value = await condition();
    if (value) return value as Exclude<NonNullable<T>, false>;
    if (performance.now() > deadline) throw new Error(`Timed out after ${timeoutMs} ms waiting for ${what}`);
    // A condition that is dear to check must leave the machine some time for the work that it waits for.
    await sleep(Math.min(Math.max(performance.now() - askedAt, 20), 250));
  }
}

/** Blocks this process, timers and sockets included, as a long pause for garbage collection would. */
export function freeze(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** A process that has ended but was never collected, as happens to orphans in a container, is not alive. */
export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}
