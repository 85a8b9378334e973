import { startDestination, type Reply } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { FASTEST, frozenChain, GAP_MS } from './support';

const refusal = (retryAfter: string): Reply => ({ status: 429, headers: { 'retry-after': retryAfter } });

test('Retry-After 5, then 1 from a call in flight: the lane holds for 5 s, others go on, refused rows go first', async () => {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
  const steps = [limiterStep({ ...FASTEST, key: '.team', max_in_flight: '2' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN, 'team'], steps });
  const held = () => until(async () => (await sheet.steps[0].get('/limiter')).held_until, 'the hold');
  let refusedAt = 0;
  destination.replyWith(async (_, index) => {
    if (index === 1) return held().then(() => refusal('1'));
    if (index > 0) return {};
    await destination.received(2);
    refusedAt = performance.timeOrigin + performance.now();
    return refusal('5');
  });
  await sheet.addRows(range(4).map((n) => ({ n, team: 'a' })));
  await held();
  await sheet.addRows(range(2, 10).map((n) => ({ n, team: 'b' })));

  const [first, , third] = await sheet.rows();
  expect(first.cells).toMatchObject({
    rate_limiter_1: { status: 'complete' },
    http_api_call_1: { status: 'rate_limited' },
  });
  expect(third.cells.rate_limiter_1).toMatchObject({ status: 'rate_limited', waiting_for: 'hold' });

  const [finished] = await sheet.finished();
  expect(destination.calls.map((call) => call.json.n)).toEqual([0, 1, 10, 11, 0, 1, 2, 3]);
  // Two clocks are compared here, each rounded to the millisecond.
  expect(destination.calls[4].atMs + 2 - refusedAt).toBeGreaterThanOrEqual(5000);
  expect(finished.cells.rate_limiter_1).toEqual(first.cells.rate_limiter_1);
});

const FIRST_HOLD_MS = 4 * GAP_MS;

// The destination's clock is years from ours, so a stated time counts from its Date header.
const date = 'Mon, 01 Jan 2001 00:00:00 GMT';
const epochSeconds = Date.parse(date) / 1000 + 86_400 * 365;
const later = new Date(epochSeconds * 1000).toUTCString();

test.each<[Record<string, string>, number]>([
  [{ 'retry-after': '7' }, 7000],
  [{ 'retry-after': '1.5' }, 1500],
  [{ 'retry-after': 'Mon, 01 Jan 2001 00:01:30 GMT', date }, 90_000],
  [{ 'retry-after': 'Monday, 01-Jan-01 00:01:30 GMT', date }, 90_000],
  [{ 'retry-after': 'Mon Jan  1 00:01:30 2001', date }, 90_000],
  [{ 'retry-after': '2001-01-01T00:01:30Z', date }, 90_000],
  [{ 'retry-after': '999999999' }, 86_400_000],
  [{ 'retry-after': '9'.repeat(400) }, 86_400_000],
  [{ 'retry-after': 'Fri, 31 Dec 9999 23:59:59 GMT' }, 86_400_000],
  [{ 'retry-after': '3', 'x-ratelimit-reset': '60' }, 3000],
  [{ 'retry-after': 'soon', 'x-ratelimit-reset': '60' }, 60_000],
  [{ 'x-ratelimit-reset': `${epochSeconds + 42}`, date: later }, 42_000],
  [{ 'x-ratelimit-reset': `${epochSeconds * 1000 + 4200}`, date: later }, 4200],
  [{ 'x-ratelimit-reset': `${epochSeconds}` }, FIRST_HOLD_MS],
  [{ 'retry-after': date }, FIRST_HOLD_MS],
  [{ 'retry-after': 'soon' }, FIRST_HOLD_MS],
  [{ 'retry-after': '-1' }, FIRST_HOLD_MS],
  [{ 'retry-after': '0' }, FIRST_HOLD_MS],
  [{ 'retry-after': '' }, FIRST_HOLD_MS],
  [{}, FIRST_HOLD_MS],
])('a 429 with %j holds the lane for %i ms', async (headers, waitMs) => {
  const { sheet, destination, settled, nextSlot, now } = await frozenChain((_, index) =>
    index === 0 ? { status: 429, headers } : {},
  );
  await sheet.addRows(numberedRows(2));

  expect(Date.parse((await settled()).held_until) - now()).toBe(waitMs);
  expect(destination.calls).toHaveLength(1);
  expect(await nextSlot()).toBe(waitMs);
  expect(destination.calls.map((call) => call.json.n)).toEqual([0, 0]);
});

test('the first hold is four gaps also if the limiter was edited while the call was in flight', async () => {
  const { sheet, destination, status, now } = await frozenChain();
  destination.replyWith(async () => {
    // While it is paused, the gate does not read the new settings.
    await sheet.steps[0].post('/pause');
    await sheet.steps[0].configure({ daily_limit: '100' });
    return { status: 429 };
  });
  await sheet.addRows(numberedRows(2));

  const heldUntil = await until(async () => (await status()).held_until, 'the hold');
  expect(Date.parse(heldUntil) - now()).toBe(FIRST_HOLD_MS);
});

async function waitsAfter(statuses: number[], inputs = {}): Promise<number[]> {
  const { sheet, nextSlot } = await frozenChain(
    (_, index) => ({ status: statuses[index] }),
    (url) => [limiterStep({ ...FASTEST, ...inputs }), callStep(url)],
  );
  await sheet.addRows(numberedRows(statuses.length + 1));
  const waits = [];
  while (waits.length < statuses.length) waits.push(await nextSlot());
  return waits;
}

test('back-off doubles from four gaps up to 5 minutes, and a success ends it', async () => {
  const doubling = [...range(11).map((round) => FIRST_HOLD_MS * 2 ** round), 300_000, 300_000];
  // No row may pass the refused one, so the success is its own and nobody is to blame.
  const waits = await waitsAfter([...doubling.map(() => 429), 200, 429], { max_in_flight: '1' });
  expect(waits).toEqual([...doubling, GAP_MS, FIRST_HOLD_MS]);
});

test('the lane backs off from the fourth failure in a row, and counts afresh after a success', async () => {
  const statuses = [503, 503, 503, 503, 503, 200, 503];
  expect(await waitsAfter(statuses)).toEqual([GAP_MS, GAP_MS, GAP_MS, 1000, 2000, GAP_MS, GAP_MS]);
});

test('a destination that is down for two minutes fails three rows, and the rest go when it is back', async () => {
  const { sheet, destination, nextSlot, run } = await frozenChain();
  await destination.stop();
  await sheet.addRows(numberedRows(20));
  for (let downMs = 0; downMs < 60_000;) downMs += await nextSlot();
  // The hold that has just begun outlasts the outage.
  await destination.start();
  expect(await nextSlot()).toBe(64_000);
  await run();

  const rows = await sheet.finished();
  expect(rows.filter((row) => row.row_status === 'has_failures').map((row) => row.inputs.n)).toEqual([0, 1, 2]);
  expect(destination.calls.map((call) => call.json.n)).toEqual(range(17, 3));
});
