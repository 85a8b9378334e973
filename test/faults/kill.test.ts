import { beatMsOf } from '../../src/gate/turn/turn-loop';
import { TIMINGS } from '../../src/timing/timings';
import { tempDir } from '../support/cleanup';
import { startDestination, type Call } from '../support/destination';
import { spawnServe } from '../support/process';
import { when } from '../support/problems';
import { startRedis, watchScripts } from '../support/redis';
import { N_COLUMN, range } from '../support/server';
import { useLease } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, delay, expectAtLeastOnceEach, expectOnceEach, FAULT_TIMEOUT_MS } from './rig';
import { fleet, order, paced, repeated, SHORT_LEASE_MS, signedCall } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

const hangIn = (name: string) => (call: Call) => (call.headers['x-process'] === name ? 'hang' : undefined);
const sorted = (calls: Call[]) => order(calls).sort((a, b) => a - b);

test('killed mid-backlog and started again, it sends every row in order and repeats only calls in flight', async () => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const first = await servers.start();
  const chain = await chainTo(first.api, [paced()], (call) => (call.json.n >= 20 ? hangIn('process-0')(call) : {}));
  await chain.add(70);
  await chain.received(25);
  await until(async () => (await chain.sheet.get('/summary')).rows.complete === 20, 'the answered rows to be saved');
  await first.stop('SIGKILL');

  await chain.expectComplete((await servers.start()).api);
  const inFlight = chain.calls.filter((call) => call.status === undefined);
  expect(inFlight.length).toBeGreaterThanOrEqual(5);
  expect(repeated(chain.calls)).toEqual(order(inFlight));
  expect(order(chain.calls.filter((call) => call.status === 200))).toEqual(range(70));
  expectAtLeastOnceEach(chain.calls, 70);
});

test.each([
  ['at once', false],
  ['after a stop', true],
])('a call that a crash cut off, sent again %s, waits out a 409 and keeps its key after a 401', async (_, stops) => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const first = await servers.start();
  const chain = await chainTo(first.api, [paced()], (_, index) => {
    // Before anything of the call is saved.
    if (index === 0 && !stops) first.signal('SIGKILL');
    return (['hang', { status: 409 }, { status: 401 }] as const)[index];
  });
  await chain.add(1);
  await chain.received(1);
  if (stops) {
    await until(async () => (await chain.sheet.get('/summary')).cells.http_api_call_1?.running, 'the call to be saved');
    await chain.sheet.steps[0].post('/pause');
  }
  await first.stop('SIGKILL');

  const sheet = (await servers.start()).api.sheet(chain.sheet.id);
  if (stops) {
    await until(async () => (await sheet.get('/actions/rate_limiter_1/limiter')).waiting, 'the row to come back');
    expect(await sheet.post('/stop')).toEqual({ rows_stopped: 1 });
    await sheet.post('/actions/rate_limiter_1/resume');
    await sheet.post('/run-all');
  }
  expect((await sheet.finished())[0].cells.http_api_call_1.error).toContain('401');
  await sheet.post('/run-failed');
  expect((await sheet.finished())[0].row_status).toBe('complete');
  expect(chain.calls).toHaveLength(4);
  expectAtLeastOnceEach(chain.calls, 1);
});

test('a row goes on after kill -9 from whichever point of its chain it had reached', async () => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const first = await servers.start();
  const hang = hangIn('process-0');
  const answering = await startDestination();
  const [waiting, oneAtATime, betweenCalls, unlimited, delayed] = await Promise.all([
    chainTo(first.api, [paced({ requests: '1', per: 'hour' })]),
    chainTo(first.api, [paced({ max_in_flight: '1' })], hang),
    chainTo(first.api, [paced(), signedCall(answering.url)], hang),
    chainTo(first.api, [], hang),
    chainTo(first.api, [delay(3), paced()]),
  ]);
  // A sheet opens 200 calls at most, so the last 20 of these rows are still on its agenda.
  await Promise.all([waiting.add(3), oneAtATime.add(3), betweenCalls.add(3), unlimited.add(220)]);
  await Promise.all([waiting.received(1), oneAtATime.received(1), betweenCalls.received(3), unlimited.received(200)]);
  await until(async () => (await waiting.sheet.get('/summary')).rows.complete === 1, 'the first row to be saved');
  const delayedAtMs = Date.now();
  await delayed.add(3);
  await until(async () => (await delayed.sheet.get('/summary')).cells.delay_step_1.running === 3, 'the delay');
  await first.stop('SIGKILL');

  const { api } = await servers.start();
  for (const chain of [oneAtATime, betweenCalls, unlimited, delayed]) await chain.expectComplete(api);
  expect(order(oneAtATime.calls)).toEqual([0, 0, 1, 2]);
  expect(order(answering.calls)).toEqual([0, 1, 2]);
  expect(order(betweenCalls.calls)).toEqual([0, 1, 2, 0, 1, 2]);
  expect(sorted(unlimited.calls)).toEqual([...range(200).flatMap((n) => [n, n]), ...range(20, 200)]);
  expect(new Set(unlimited.calls.map((call) => call.headers['idempotency-key'])).size).toBe(220);
  expectOnceEach(delayed.calls, 3);
  expect(delayed.calls[0].atMs - delayedAtMs).toBeGreaterThanOrEqual(3000);

  // The hour's gap has outlived the process.
  expect(order(waiting.calls)).toEqual([0]);
  await api.sheet(waiting.sheet.id).step('rate_limiter_1').configure(paced().inputs);
  await waiting.expectComplete(api);
  expectOnceEach(waiting.calls, 3);
});

test("when a lane's owner is killed three times running, another process takes over within 5 s each time", async () => {
  const redis = await startRedis();
  // Only a heartbeat has this argument.
  const beatsSoFar = await watchScripts(redis.url, '"watchMs":');
  const servers = fleet(redis.url);
  const all = await Promise.all(range(4).map(() => servers.start()));
  const chain = await chainTo(all[0].api, [paced()]);
  await chain.add(100);

  const killed = new Set();
  while (killed.size < 3) {
    const byLiving = () => chain.calls.filter((call) => !killed.has(servers.makerOf(call)));
    const owner = servers.makerOf(await until(() => byLiving()[9], 'ten calls from the owner'));
    killed.add(owner);
    await owner.stop('SIGKILL');
  }

  await chain.expectComplete(all.find((server) => !killed.has(server))!.api);
  expectAtLeastOnceEach(chain.calls, 100);

  // A stall is timed by the heartbeats of the slowest process that outlived it, each counted at its length on an idle
  // machine. A busy machine delays the beats as it delays the take-over, and so adds nothing to their number.
  const beats = await beatsSoFar();
  const beatsOf = (connection: string) =>
    beats.filter((beat) => beat.connection === connection).map(({ atMs }) => atMs);
  const beatMs = beatMsOf(TIMINGS.leaseMs);
  const stallsMs = chain.calls.slice(1).flatMap((call, index) => {
    const before = chain.calls[index];
    if (servers.makerOf(call) === servers.makerOf(before)) return [];
    const survivors = new Set(beats.filter(({ atMs }) => atMs > call.atMs).map(({ connection }) => connection));
    const isInStall = (atMs: number) => atMs > before.atMs && atMs < call.earliestMs;
    return Math.min(...[...survivors].map((one) => beatsOf(one).filter(isInStall).length)) * beatMs;
  });
  expect(stallsMs.filter((ms) => ms > 1000)).toHaveLength(3);
  expect(Math.max(...stallsMs)).toBeLessThan(5000);
});

test('killed while its own Redis lives on, the next start has all the data', async () => {
  useLease(SHORT_LEASE_MS);
  const options = { cwd: tempDir(), env: { ROWGATE_SECRET_PROCESS: 'only' } };
  const first = await spawnServe([], options);
  const chain = await chainTo(first.api, [paced()]);
  await chain.add(40);
  await chain.received(10);
  await first.stop('SIGKILL');

  const second = await spawnServe([], options);
  expect(second.apiKey).toBe(first.apiKey);
  expect(await chain.expectComplete(second.api)).toHaveLength(40);
  expectAtLeastOnceEach(chain.calls, 40);
});

test('on SIGTERM calls in flight finish, another process goes on, and nothing repeats', async () => {
  const servers = fleet();
  const first = await servers.start();
  const slow = () => ({ delayMs: 1500 });
  const [limited, unlimited] = await Promise.all([chainTo(first.api, [paced()], slow), chainTo(first.api, [], slow)]);
  await limited.add(60);
  await Promise.all([limited.received(10), unlimited.add(5).then(() => unlimited.received(5))]);

  const [exit, second] = await Promise.all([first.stop('SIGTERM'), servers.start()]);
  expect(exit.code).toBe(0);
  await Promise.all([limited.expectComplete(second.api), unlimited.expectComplete(second.api)]);
  expectOnceEach(limited.calls, 60);
  expect(new Set(limited.calls.map(servers.makerOf)).size).toBe(2);
  expect(sorted(unlimited.calls)).toEqual(range(5));
});

/** Its one row's call left just before a crash, and the row waits at the limiter again. */
async function sheetWithCutOffCall() {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const first = await servers.start();
  const chain = await chainTo(first.api, [paced({ requests: '1', per: 'hour' })], () => {
    first.signal('SIGKILL');
    return 'hang';
  });
  const [id] = await chain.sheet.addRows([{ n: 0 }], 'none');
  // The answer to this may die with the process.
  await chain.sheet.post('/run-all').catch(() => {});
  await chain.received(1);

  const sheet = (await servers.start()).api.sheet(chain.sheet.id);
  await until(async () => (await sheet.step('rate_limiter_1').get('/limiter')).waiting === 1, 'the row to return');
  return { sheet, id };
}

test('a row whose call left just before a crash cannot be edited, and counts as sent after a stop', async () => {
  const { sheet, id } = await sheetWithCutOffCall();
  expect((await sheet.request('PATCH', `/rows/${id}`, { inputs: { n: 1 } })).status).toBe(409);
  expect(await sheet.post('/rows/delete', { sent: false })).toEqual({ rows_deleted: 0 });
  await sheet.post('/stop');
  expect(await sheet.rows()).toMatchObject([{ row_status: 'pending', sent: true }]);
});

test('such a row still counts as sent when a new filter ends it', async () => {
  const { sheet } = await sheetWithCutOffCall();
  await sheet.post('/actions/add', { action_id: 'filter', after: 'input' });
  await sheet.step('filter_1').configure({ path_conditions: when('.n', 'is', '1') });
  await sheet.finished();
  expect(await sheet.rows()).toMatchObject([{ row_status: 'complete', sent: true }]);
});

const BATCH_BREAKERS = [['a stop'], ['a new step'], ['a new step', 'a stop']].map((edits) => [edits]);

test.each(BATCH_BREAKERS)('a batch that left just before a crash is not sent again after %j', async (edits) => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const first = await servers.start();
  const destination = await startDestination((_, index) => (index > 0 ? {} : (first.signal('SIGKILL'), 'hang')));
  const { id } = await first.api.build({
    columns: [N_COLUMN],
    steps: [
      paced({ requests: '1', per: 'hour' }),
      {
        action_id: 'http_api_call',
        inputs: { method: 'POST', endpoint: destination.url, batch_size: '2', batch_item: '{{input.n}}' },
      },
    ],
  });
  const before = first.api.sheet(id);
  await before.step('rate_limiter_1').post('/pause');
  await before.addRows([{ n: 0 }, { n: 1 }]);
  await until(async () => (await before.step('rate_limiter_1').get('/limiter')).waiting === 2, 'the rows to wait');
  // The answer to this may die with the process.
  await before
    .step('rate_limiter_1')
    .post('/resume')
    .catch(() => {});
  await until(() => destination.calls.length === 1, 'the batch');

  const sheet = (await servers.start()).api.sheet(id);
  const limiter = sheet.step('rate_limiter_1');
  await until(async () => (await limiter.get('/limiter')).waiting === 2, 'the rows to return');
  if (edits.includes('a new step')) {
    await sheet.post('/actions/add', { action_id: 'delay_step', after: 'rate_limiter_1' });
    await sheet.step('delay_step_1').configure({ time: '0' });
  }
  if (edits.includes('a stop')) await sheet.post('/stop');
  await limiter.configure({ requests: '25', per: 'second' });
  await sheet.post('/run-all');
  const errors = (await sheet.finished()).map(({ cells }) => cells.http_api_call_1.error);
  expect(errors).toEqual(range(2).map(() => expect.stringMatching(/^outcome_unknown/)));
  expect(destination.calls.map(({ json }) => json)).toEqual([[0, 1]]);
});
