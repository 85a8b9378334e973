import { join } from 'node:path';
import { TIMINGS, type Timings } from '../../src/timing/timings';
import { onCleanup } from './cleanup';

const DEFAULTS = { ...TIMINGS };

/** Until cleanup, the stores that the test makes and the processes that it starts have these timings. */
export function useTimings(timings: Partial<Timings>): void {
  const before = { ...TIMINGS };
  Object.assign(TIMINGS, timings);
  onCleanup(() => Object.assign(TIMINGS, before));
}

/** A lease of this length, with the job locks in their usual proportion to it. */
export function useLease(leaseMs: number): void {
  const scaled = (ms: number) => Math.round((ms * leaseMs) / DEFAULTS.leaseMs);
  useTimings({ leaseMs, limiterLockMs: scaled(DEFAULTS.limiterLockMs), sheetLockMs: scaled(DEFAULTS.sheetLockMs) });
}

/** The variables that carry the present timings into a child process of the built code. */
export function timingsEnv(): Record<string, string> {
  const timings = JSON.stringify(TIMINGS);
  if (timings === JSON.stringify(DEFAULTS)) return {};
  return { TEST_TIMINGS: timings, NODE_OPTIONS: `--require ${JSON.stringify(join(__dirname, 'set-timings.cjs'))}` };
}
