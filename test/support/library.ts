import { rateLimiterOn } from '../../src/library/rate-limiter';
import { createRateLimiter, type RateLimiter, type RateLimiterOptions, type ReleasedRow } from '../../src/index';
import type { Store } from '../../src/store/store';
import { onCleanup } from './cleanup';
import { freshStore } from './redis';
import { until } from './wait';

export const FASTEST = { requests: '25', per: 'second' };

export const rowsNamed = (...rowIds: string[]) => rowIds.map((rowId) => ({ rowId }));

/** An instance that is closed at cleanup, on a fresh namespace unless the options name one. */
export function openLimiter(options: Partial<RateLimiterOptions> = {}, store?: Store): RateLimiter {
  const limiter = store ? rateLimiterOn(store, options) : createRateLimiter({ ...freshStore(), ...options });
  onCleanup(() => limiter.close({ timeoutMs: 0 }));
  return limiter;
}

/** An instance that records each release before `onRelease` sees it, with the limiter `crm` configured. */
export async function recordingLimiter(inputs: object, options: Partial<RateLimiterOptions> = {}, store?: Store) {
  const calls: (ReleasedRow & { atMs: number })[] = [];
  const onRelease = (row: ReleasedRow) => {
    calls.push({ ...row, atMs: performance.now() });
    return options.onRelease?.(row);
  };
  const limiter = openLimiter({ ...options, onRelease }, store);
  await limiter.configure('crm', { inputs: { ...inputs } });
  return {
    limiter,
    calls,
    rowIds: () => calls.map((call) => call.rowId),
    received: (count: number) => until(() => calls.length >= count, `${count} releases`),
    /** Waits until no row waits or is in flight, and gives the status. */
    idle: (id = 'crm') =>
      until(async () => {
        const status = await limiter.status(id);
        return status.waiting + status.in_flight === 0 && status;
      }, `${id} to be idle`),
  };
}

/** What a refused call throws: one problem for each of these fields. */
export const refusalOf = (...fields: string[]) =>
  expect.objectContaining({
    errors: fields.map((field) => expect.objectContaining({ field, message: expect.stringContaining(field) })),
  });
