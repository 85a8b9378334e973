import type { StepSpec } from '../support/api';
import { startDestination, type Call, type Reply, type Script } from '../support/destination';
import { fullestWindow } from '../support/pace';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { FASTEST, frozenChain, paced, pairs, setSecret } from './support';

async function chain(script: Script, steps: (url: string) => StepSpec[] = paced) {
  useTimings({ retryWaitsMs: [10, 40] });
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination(script)]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: steps(destination.url) });
  const status = () => sheet.steps[0].get('/limiter');
  const paused = () =>
    until(async () => {
      const found = await status();
      return found.paused && found.in_flight === 0 && found;
    }, 'the limiter to pause itself');
  return { sheet, destination, calls: destination.calls, status, paused };
}

const keyOf = (call: Call) => call.headers['idempotency-key'];
const oneAtATime = limiterStep({ ...FASTEST, max_in_flight: '1' });

test('when every second row fails once, retries keep the pace too', async () => {
  const seen = new Set<number>();
  const { sheet, destination, calls, status } = await chain(({ json: { n } }) => {
    const fails = n % 2 === 1 && !seen.has(n);
    seen.add(n);
    return { status: fails ? 503 : 200 };
  });
  await sheet.addRows(numberedRows(50));

  const rows = await sheet.finished();
  expect(rows.map((row) => row.cells.http_api_call_1)).toMatchObject(
    range(50).map((n) => ({ status: 'complete', attempts: 1 + (n % 2) })),
  );
  expect(calls).toHaveLength(75);
  expect([...seen]).toEqual(range(50));
  expect(fullestWindow(destination.times(), 1000)).toBeLessThanOrEqual(26);
  expect(await status()).toMatchObject({ released: 50, paused: false });
});

describe('Idempotency-Key', () => {
  test('is one for all attempts of a cell, and another for each row, step and rerun', async () => {
    const { sheet, calls } = await chain(
      (_, index) => ({ status: index % 2 === 0 ? 503 : 200 }),
      (url) => [oneAtATime, callStep(url), callStep(url)],
    );
    for (const n of [0, 1]) await sheet.addRows([{ n }]).then(() => sheet.finished());
    const [{ row_id }] = await sheet.rows();
    await sheet.post('/run', { row_ids: [row_id], rerun: true });
    await sheet.finished();

    const distinct = [...new Set(calls.map(keyOf))];
    expect(distinct).toEqual(Array(6).fill(expect.stringMatching(/^[\da-f-]{36}$/)));
    expect(calls.map(keyOf)).toEqual(distinct.flatMap((key) => [key, key]));
  });
});

describe('a run of failures', () => {
  const withToken = (url: string) => [
    limiterStep(FASTEST),
    callStep(url, { headers: pairs({ Authorization: '{{secret.TOKEN}}' }) }),
  ];

  test('an expired token burns about ten rows of a large backlog, and the limiter says why', async () => {
    setSecret('TOKEN', 'expired');
    const { sheet, calls, paused } = await chain(() => ({ status: 401 }), withToken);
    await sheet.addRows(numberedRows(5000));

    expect((await paused()).paused_reason).toMatch(/rows in a row failed.*HTTP 401/);
    expect(calls.length).toBeGreaterThanOrEqual(10);
    expect(calls.length).toBeLessThan(20);
    expect((await sheet.get('/summary')).rows).toMatchObject({
      has_failures: calls.length,
      running: 5000 - calls.length,
    });
  });

  test('with a new token, run-failed and a resume finish the job, each row accepted once', async () => {
    setSecret('TOKEN', 'old-token');
    const { sheet, destination, calls, status, paused } = await chain(
      ({ headers }, index) => ({ status: index < 3 || headers.authorization === 'new-token' ? 200 : 401 }),
      withToken,
    );
    await sheet.addRows(numberedRows(35));
    await paused();
    const sentBefore = calls.length;

    setSecret('TOKEN', 'new-token');
    expect(await sheet.post('/run-failed')).toEqual({ rows_queued: sentBefore - 3 });
    await until(async () => (await status()).waiting === 32, 'the failed rows to wait again');
    expect(calls).toHaveLength(sentBefore);
    await sheet.steps[0].post('/resume');

    expect((await sheet.finished()).map((row) => row.row_status)).toEqual(Array(35).fill('complete'));
    const accepted = calls.filter((call) => call.status === 200).map((call) => call.json.n);
    expect(accepted.sort((a, b) => a - b)).toEqual(range(35));
    expect(fullestWindow(destination.times(), 1000)).toBeLessThanOrEqual(26);
    expect(await status()).toMatchObject({ paused: false, paused_reason: null });
  });

  test.each<[Reply, string, number]>([
    [{ status: 403 }, 'HTTP 403', 10],
    [{ status: 503 }, 'HTTP 503', 30],
    ['reset', 'no reply', 10],
  ])('ten rows that fail on %j pause the limiter', async (reply, reason, callCount) => {
    const { sheet, destination, settled, nextSlot } = await frozenChain(() => reply);
    await sheet.addRows(numberedRows(12));
    while (!(await settled()).paused) await nextSlot();

    expect(await settled()).toMatchObject({ waiting: 2, paused_reason: expect.stringContaining(reason) });
    expect(destination.calls).toHaveLength(callCount);
  });

  test.each<[string, (n: number) => number]>([
    ['rows that are at fault themselves', () => 422],
    ['nine, a success, and nine more', (n) => (n === 9 ? 200 : 401)],
  ])('%s do not pause it', async (_, statusOf) => {
    const { sheet, calls, status } = await chain(
      ({ json }) => ({ status: statusOf(json.n) }),
      (url) => [oneAtATime, callStep(url)],
    );
    await sheet.addRows(numberedRows(19));
    await sheet.finished();

    expect(calls).toHaveLength(19);
    expect((await status()).paused).toBe(false);
  });
});

describe('two calls after one limiter', () => {
  const twoCalls = (url: string) => [limiterStep(FASTEST), callStep(`${url}/a`), callStep(`${url}/b`)];

  test('share a slot; a retry of the second takes a new one, ahead of other rows, and repeats only itself', async () => {
    const { sheet, destination, settled, nextSlot } = await frozenChain(
      (_, index) => (index === 1 ? { status: 429, headers: { 'retry-after': '9' } } : {}),
      twoCalls,
    );
    const sent = () => destination.calls.map((call) => `${call.url}${call.json.n}`);
    await sheet.addRows(numberedRows(2));
    await until(async () => (await settled()).held_until, 'the hold');
    expect(sent()).toEqual(['/a0', '/b0']);

    expect(await nextSlot()).toBe(9000);
    expect(sent()).toEqual(['/a0', '/b0', '/b0']);
    await nextSlot();
    await sheet.finished();
    expect(sent()).toEqual(['/a0', '/b0', '/b0', '/a1', '/b1']);
  });

  test("the first one's successes do not hide that the second always fails", async () => {
    const { sheet, paused } = await chain(({ url }) => ({ status: url === '/b' ? 401 : 200 }), twoCalls);
    await sheet.addRows(numberedRows(100));

    expect((await paused()).waiting).toBeGreaterThan(75);
  });
});
