// Rows of 40 time zones wait, and one zone's hours are open. Its pace and Redis's work must not depend on the backlog.
import { setTimeout as sleep } from 'node:timers/promises';
import { createRateLimiter } from '../build.mjs';
import { redisWorkOver, ROWS_EACH, shareOf, timed, WARM_UP_MS, WINDOW_MS } from '../measure.mjs';
import { times } from '../pacers.mjs';

export const cases = [
  { label: '1,000 rows', count: 1000 },
  { label: '100,000 rows', count: 100_000 },
];

const HOUR_MS = 3_600_000;
/** All are more than three hours from UTC, so they are shut while UTC is in the middle of two open hours. */
const SHUT = Intl.supportedValuesOf('timeZone')
  .filter((zone) => /^(Pacific|Australia)\//.test(zone))
  .slice(0, 39);

export async function run({ url, redis, count, isShort }) {
  const calls = [];
  const limiter = createRateLimiter({ connection: url, onRelease: () => void calls.push(performance.now()) });
  const send_hours = [-1, 1]
    .map((hours) => new Date(Date.now() + hours * HOUR_MS).toISOString().slice(11, 16))
    .join('-');
  const inputs = { requests: '25', per: 'second', send_hours, timezone: 'UTC', row_timezone: '.zone' };
  await limiter.configure('leads', { inputs });
  // The open zone's rows are the newest, so each must pass the whole backlog.
  const total = isShort ? Math.min(count, 5000) : count;
  const zoneOf = (index) => (index < total - ROWS_EACH ? SHUT[index % SHUT.length] : 'UTC');
  await limiter.submit(
    'leads',
    times(total, (index) => ({ rowId: String(index), data: { zone: zoneOf(index) } })),
  );

  await sleep(WARM_UP_MS);
  const from = performance.now();
  const work = await redisWorkOver(redis, WINDOW_MS);
  const released = calls.filter((at) => at >= from).length;
  return {
    'rate used, %': shareOf(calls, from, from + WINDOW_MS),
    'scripts for a release': work.scripts / released,
    'commands for a release': work.commands / released,
    "Redis's CPU for a release, µs": (1000 * work.cpuMs) / released,
    'status, ms': await timed(() => limiter.status('leads')),
  };
}
