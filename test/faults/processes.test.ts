import { join } from 'node:path';
import { startDestination } from '../support/destination';
import { smallestGapMs } from '../support/pace';
import { redisUrl, startRedis } from '../support/redis';
import { callStep, numberedRows, range } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, delay, expectOnceEach, FAULT_TIMEOUT_MS, fleet, order, paced } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

const shiftedBy = (ms: number) => ({
  env: { NODE_OPTIONS: `--require "${join(__dirname, 'shift-clock.cjs')}"`, CLOCK_SHIFT_MS: `${ms}` },
});

test('three processes that all take in rows keep one pace and one order', async () => {
  const servers = fleet();
  const all = await Promise.all(range(3).map(() => servers.start()));
  const chain = await chainTo(all[0].api, [paced()]);
  for (const part of range(12)) await all[part % 3].api.sheet(chain.sheet.id).addRows(numberedRows(5, part * 5));

  const rows = await chain.expectComplete();
  expectOnceEach(chain.calls, 60);
  const releasedAt = rows.map((row) => row.cells.rate_limiter_1.outputs!.released_at as string);
  expect(smallestGapMs(releasedAt)).toBeGreaterThanOrEqual(40);
});

test.each([30_000, -30_000])('a clock that is %d ms off changes no pace, delay or time', async (shiftMs) => {
  const servers = fleet();
  const skewed = await servers.start(shiftedBy(shiftMs));
  const startedAtMs = Date.now();
  const chain = await chainTo(skewed.api, [delay(1), paced()]);
  await chain.add(60);
  await chain.received(10);
  const [exit, { api }] = await Promise.all([skewed.stop(), servers.start()]);

  const rows = await chain.expectComplete(api);
  const endedAtMs = Date.now();
  const loggedAtMs = JSON.parse(exit.stderr.trim().split('\n').at(-1)!).time;
  expect(loggedAtMs < startedAtMs || loggedAtMs > endedAtMs).toBe(true);
  expectOnceEach(chain.calls, 60);
  expect(new Set(chain.calls.map(servers.makerOf)).size).toBe(2);
  for (const row of rows) {
    const releasedAtMs = Date.parse(row.cells.rate_limiter_1.outputs!.released_at as string);
    expect(releasedAtMs).toBeGreaterThanOrEqual(startedAtMs + 1000);
    expect(releasedAtMs).toBeLessThanOrEqual(endedAtMs);
  }
  // Nothing waited for either clock to reach the other.
  expect(endedAtMs - startedAtMs).toBeLessThan(Math.abs(shiftMs));
});

test("namespaces on one Redis neither see nor send each other's rows", async () => {
  const ours = fleet();
  const theirs = fleet(redisUrl(), `${ours.namespace}}:workflows:`);
  const env = { ROWGATE_SECRET_PROCESS: 'stranger' };
  const [{ api }, stranger] = await Promise.all([ours.start(), theirs.start({ env })]);
  const chain = await chainTo(api, [paced()]);
  await chain.add(10);

  expect(await stranger.api.get('/workflows')).toEqual([]);
  expect((await stranger.api.request('DELETE', `/workflows/${chain.sheet.id}`)).status).toBe(404);
  await chain.expectComplete();
  expect(order(chain.calls)).toEqual(range(10));
  expect(new Set(chain.calls.map((call) => call.headers['x-process']))).toEqual(new Set(['process-0']));
});

test('the log is JSON lines, and holds no secret, password, key or row contents, whatever goes wrong', async () => {
  const [password, token, lead] = ['redis-password', 'crm-token', 'ada.lovelace'];
  useTimings({ unknownBackoffMs: 10 });
  const redis = await startRedis(['--requirepass', password]);
  const url = redis.url.replace('//', `//:${password}@`);
  const server = await fleet(url).start({ env: { ROWGATE_SECRET_TOKEN: token } });
  const statuses = [429, 400, 401, 503];
  const destination = await startDestination((call, index) => {
    const body = { echo: [call.url, call.headers, call.body] };
    return index < statuses.length ? { status: statuses[index], headers: { 'retry-after': '0' }, body } : 'reset';
  });
  const sheet = await server.api.build({
    columns: ['n'],
    steps: [
      paced({ key: '{{input.n}}' }),
      callStep(`${destination.url}/{{input.n}}?token={{secret.TOKEN}}`, {
        headers: [{ name: 'authorization', value: 'Bearer {{secret.TOKEN}}' }],
      }),
    ],
  });
  await sheet.addRows(range(5).map(() => ({ n: lead })));
  await sheet.finished();
  expect((await sheet.request('POST', '/rows', { rows: lead })).status).toBe(400);
  await redis.kill();
  expect((await sheet.request('POST', '/rows', { rows: [{ n: lead }] })).status).toBe(503);
  await until(() => server.output.stderr.includes('Redis is not available'), 'the outage to be logged');

  const { stderr } = await server.stop('SIGKILL');
  const lines = stderr.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).msg)).toContain('a cell failed');
  expect(destination.calls[0].url).toBe(`/${lead}?token=${token}`);
  for (const text of [password, token, lead, server.apiKey]) expect(stderr).not.toContain(text);
});
