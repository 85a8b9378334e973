import { SharedLimits } from '../../src/gate/shared/shared-limits';
import { Store } from '../../src/store/store';
import type { StepSpec } from '../support/api';
import { startDestination, type Script } from '../support/destination';
import { smallestGapMs } from '../support/pace';
import { freshStore } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { when } from '../support/problems';

const CALLS = { max: 200, per: 'second' };
const COUNTED = [CALLS, { max: 1000, per: 'hour' }];
const TOKENS = { max: 100_000_000, per: 'hour', of: 'tokens' };
const member = (inputs = {}) => limiterStep({ shared_limit: 'api', ...inputs });

async function start(settings: object, steps: (url: string) => StepSpec[], script?: Script) {
  useTimings({ retryWaitsMs: [0, 0] });
  const store = new Store(freshStore(), 'workflows');
  const [{ api }, destination] = await Promise.all([startTestServer(store), startDestination(script)]);
  const limits = new SharedLimits(store);
  const save = (next: object) => limits.save('api', () => ({ settings: next as never }));
  await save(settings);
  const sheet = await api.build({ columns: [N_COLUMN], steps: steps(destination.url) });
  const status = async () => (await limits.get('api')).status;
  return { sheet, destination, limits, save, status, used: async () => (await status()).used![1] };
}

test('every call to the first host, and every retry, takes one slot; a call to another host takes none', async () => {
  const other = await startDestination();
  const { sheet, destination, used } = await start(
    { rules: COUNTED },
    (url) => [member(), callStep(url), callStep(other.url), callStep(url)],
    (_, index) => (index === 2 ? { status: 503 } : undefined),
  );
  await sheet.addRows(numberedRows(5));

  expect((await sheet.finished()).map((row) => row.row_status)).toEqual(Array(5).fill('complete'));
  expect([destination.calls.length, other.calls.length, await used()]).toEqual([11, 5, 11]);
});

test('a row takes no slot before a delay, and none if it is filtered out', async () => {
  const filter = { action_id: 'filter', inputs: { path_conditions: when('{{input.n}}', 'is', '1') } };
  const delay = { action_id: 'delay_step', inputs: { time: '1' } };
  for (const between of [[filter], [filter, delay]]) {
    const { sheet, destination, used } = await start({ rules: COUNTED }, (url) => [
      member(),
      ...between,
      callStep(url),
    ]);
    await sheet.addRows(numberedRows(4));
    await sheet.finished();

    expect([destination.calls.length, await used()]).toEqual([1, 1]);
  }
});

test('a row that is under way goes before new rows, and never waits for its own place in flight', async () => {
  const { sheet, destination } = await start({ rules: [CALLS], max_in_flight: 1 }, (url) => [
    member(),
    callStep(url),
    callStep(url),
  ]);
  await sheet.addRows(numberedRows(4));
  await sheet.finished();

  expect(destination.calls.map(({ json }) => json.n)).toEqual([0, 0, 1, 1, 2, 2, 3, 3]);
});

test("a row's cost is charged, and one that can never be paid fails its call", async () => {
  const { sheet, destination, used } = await start({ rules: [CALLS, TOKENS] }, (url) => [
    member({ cost: [{ name: 'tokens', value: '{{input.n}}' }] }),
    callStep(url),
  ]);
  await sheet.addRows([{ n: 30 }, {}, { n: 100_000_001 }, { n: 12 }]);

  expect((await sheet.finished()).map((row) => row.cells.http_api_call_1.error?.split(':')[0])).toEqual([
    undefined,
    'missing_cost',
    'cost_too_high',
    undefined,
  ]);
  expect([destination.calls.length, await used()]).toEqual([2, 42]);
});

test("a cost that is set while rows wait applies to them, and spends no more of the limiter's own budget", async () => {
  const { sheet, destination, limits, used } = await start({ rules: [CALLS, TOKENS] }, (url) => [
    member({ requests: '20', per: 'second', daily_limit: '3', cost: [{ name: 'tokens', value: '1' }] }),
    callStep(url),
  ]);
  await limits.setPaused('api', true);
  await sheet.addRows(numberedRows(3));
  await until(async () => (await sheet.steps[0].get('/limiter')).waiting === 3, 'the rows to wait');
  await sheet.steps[0].configure({ cost: [{ name: 'tokens', value: '7' }] });
  await limits.setPaused('api', false);
  await sheet.finished();

  expect(destination.calls.map(({ json }) => json.n)).toEqual([0, 1, 2]);
  expect(await used()).toBe(21);
});

test("rows that waited from before the shared limit keep the limiter's own pace", async () => {
  const { sheet } = await start({ rules: [CALLS, TOKENS] }, (url) => [
    limiterStep({ requests: '20', per: 'second' }),
    callStep(url),
  ]);
  await sheet.steps[0].post('/pause');
  await sheet.addRows(numberedRows(5));
  await until(async () => (await sheet.steps[0].get('/limiter')).waiting === 5, 'the rows to wait');
  await sheet.steps[0].configure({ shared_limit: 'api', cost: [{ name: 'tokens', value: '7' }] });
  await sheet.steps[0].post('/resume');
  const rows = await sheet.finished();

  expect(rows.map((row) => row.row_status)).toEqual(Array(5).fill('complete'));
  const stamps = rows.map((row) => row.cells.rate_limiter_1.outputs!.released_at as string);
  expect(smallestGapMs(stamps)).toBeGreaterThanOrEqual(50);
});

test('with no call to fail, a cost that can never be paid fails the limiter', async () => {
  const { sheet } = await start({ rules: [CALLS, TOKENS] }, () => [member()]);
  await sheet.addRows(numberedRows(1));

  expect((await sheet.finished())[0].cells.rate_limiter_1.error).toContain('missing_cost');
});

test("another host's refusal holds only the calls to it", async () => {
  const other = await startDestination(() => ({ status: 429, headers: { 'retry-after': '60' } }));
  const { sheet, destination, status } = await start({ rules: COUNTED }, (url) => [
    member({ max_in_flight: '1' }),
    callStep(url),
    callStep(other.url),
  ]);
  await sheet.addRows(numberedRows(10));
  await until(() => destination.calls.length === 10, 'all calls to the first host');

  expect(other.calls).toHaveLength(1);
  expect(await status()).toMatchObject({ held_until: null, learned_share: 1 });
});

test('failing calls to another host pause the limiter', async () => {
  const other = await startDestination(() => ({ status: 401 }));
  const { sheet } = await start({ rules: COUNTED }, (url) => [
    member({ max_in_flight: '1' }),
    callStep(url),
    callStep(other.url),
  ]);
  await sheet.addRows(numberedRows(30));
  await until(async () => (await sheet.steps[0].get('/limiter')).paused, 'a pause');

  expect(other.calls).toHaveLength(10);
});

test('the true cost is read from the reply', async () => {
  const { sheet, used } = await start(
    { rules: [CALLS, { ...TOKENS, read_from: 'usage.total' }] },
    (url) => [member(), callStep(url)],
    ({ json }) => ({ body: { usage: { total: 10 * json.n } } }),
  );
  await sheet.addRows(numberedRows(4, 1));
  await sheet.finished();

  expect(await used()).toBe(100);
});

test('rows that wait for the shared limit say so, and go when it is raised', async () => {
  const day = (max: number) => ({ rules: [CALLS, { max, per: 'day' }] });
  const { sheet, destination, save, status } = await start(day(1), (url) => [member(), callStep(url)]);
  await sheet.addRows(numberedRows(3));
  await until(async () => destination.calls.length === 1 && (await status()).waiting === 2, 'the first call');
  expect((await sheet.rows())[1].cells.rate_limiter_1).toMatchObject({ waiting_for: 'shared_limit' });
  expect((await status()).members).toEqual([
    { name: 'Test: Rate Limiter', waiting: 2, workflow_id: expect.any(String), action_instance_id: 'rate_limiter_1' },
  ]);
  await save(day(3));
  await sheet.finished();

  expect(destination.calls).toHaveLength(3);
});
