import { resultsOf, startJob } from '../run/job';
import type { StepSpec } from '../support/api';
import { startDestination, type Script } from '../support/destination';
import { gapsMs } from '../support/pace';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';

const FAST = { requests: '25', per: 'second' };
const NO_CREDIT = { status: 429, body: { error: { code: 'insufficient_quota', message: 'You have no credit left.' } } };
const NO_CHANNEL = { body: { ok: false, error: 'channel_not_found' } };

async function run(rowCount: number, script: Script, earlier: StepSpec[] = [limiterStep(FAST)]) {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination(script)]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [...earlier, callStep(destination.url)] });
  await sheet.addRows(numberedRows(rowCount));
  const { calls } = destination;
  return { sheet, calls, status: () => sheet.steps[0].get('/limiter'), sent: () => calls.map(({ json }) => json.n) };
}

describe('a call that fails', () => {
  test('is tried again after 1 s and 4 s later, in flight meanwhile, and other rows pass it', async () => {
    const { sheet, calls, sent, status } = await run(3, ({ json }) => ({ status: json.n === 0 ? 503 : 200 }));
    const cell = await until(async () => {
      const { http_api_call_1 } = (await sheet.rows())[0].cells;
      return http_api_call_1.attempts === 2 && http_api_call_1;
    }, 'the second attempt to fail');
    expect(cell).toMatchObject({ status: 'rate_limited', expected_release_at: expect.any(String) });
    expect(await status()).toMatchObject({ waiting: 0, in_flight: 1 });

    expect((await sheet.finished())[0].cells.http_api_call_1).toMatchObject({ status: 'failed', attempts: 3 });
    expect(sent()).toEqual([0, 1, 2, 0, 0]);
    const [first, second] = gapsMs(calls.filter(({ json }) => json.n === 0).map(({ atMs }) => atMs));
    expect(first).toBeGreaterThanOrEqual(999);
    expect(second).toBeGreaterThanOrEqual(3999);
  });

  test('keeps its place in max_in_flight while it waits', async () => {
    useTimings({ retryWaitsMs: [150, 150] });
    const oneAtATime = limiterStep({ ...FAST, max_in_flight: '1' });
    const { sheet, sent } = await run(2, (_, index) => ({ status: index < 2 ? 503 : 200 }), [oneAtATime]);

    await sheet.finished();
    expect(sent()).toEqual([0, 0, 0, 1]);
  });

  test.each([
    ['the same request', {}, 1],
    ['another request', { body: [{ name: 'n', value: 'changed' }] }, 2],
  ])('with a 5xx, and is run again as %s', async (_, change, keyCount) => {
    useTimings({ retryWaitsMs: [0, 0] });
    const { sheet, calls } = await run(1, (_, index) => ({ status: index < 4 ? 503 : 200 }));
    await sheet.finished();
    await sheet.steps[0].post('/pause');
    await sheet.post('/run-failed');
    await sheet.steps[1].configure(change);
    await sheet.steps[0].post('/resume');

    expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
    const keys = calls.map(({ headers }) => headers['idempotency-key']);
    expect(keys).toEqual([keys[0], keys[0], keys[0], keys[3], keys[3]]);
    expect(new Set(keys).size).toBe(keyCount);
  });
});

describe('a refusal that waiting will not cure', () => {
  test('pauses the limiter, and the row goes first after a resume', async () => {
    const oneAtATime = limiterStep({ ...FAST, max_in_flight: '1' });
    const { sheet, sent, status } = await run(3, (_, index) => (index === 0 ? NO_CREDIT : {}), [oneAtATime]);
    await until(async () => (await status()).paused, 'the pause');
    expect((await sheet.rows())[0].cells.http_api_call_1).toMatchObject({ position: 1, waiting_for: 'paused' });

    await sheet.steps[0].post('/resume');
    expect((await sheet.finished())[0].cells.http_api_call_1).toMatchObject({ status: 'complete', attempts: 1 });
    expect(sent()).toEqual([0, 0, 1, 2]);
  });

  test('fails the cell if there is no limiter', async () => {
    const { sheet, sent } = await run(1, () => NO_CREDIT, []);

    expect((await sheet.finished())[0].cells.http_api_call_1).toMatchObject({
      status: 'failed',
      error: expect.stringContaining('no credit left'),
    });
    expect(sent()).toEqual([0]);
  });
});

describe('a 2xx whose body reports a failure', () => {
  test('fails with its words, and the tenth in a row pauses the limiter', async () => {
    const oneAtATime = limiterStep({ ...FAST, max_in_flight: '1' });
    const { sheet, status } = await run(13, ({ json }) => (json.n > 0 ? NO_CHANNEL : {}), [oneAtATime]);

    await until(async () => (await status()).paused, 'the pause');
    expect(await status()).toMatchObject({ waiting: 2, paused_reason: expect.stringContaining('reported a failure') });
    expect((await sheet.rows())[1].cells.http_api_call_1).toMatchObject({
      status: 'failed',
      error: 'Failed: the destination answered HTTP 200 and reported a failure. Its reply: channel_not_found',
    });
  });

  test('makes rowgate run fail, and its words are in the results', async () => {
    const job = await startJob(2, ({ json }) => (json.n === '2' ? NO_CHANNEL : {}));
    const { code, stdout } = await job.run();

    expect(code).toBe(1);
    expect(resultsOf(stdout).map((row) => JSON.stringify(row).includes('channel_not_found'))).toEqual([false, true]);
  });
});

test('a 2xx gives its Location as an output, unless its body has a location of its own', async () => {
  const bodies = [{ id: 1 }, '', { location: 'Leeds' }];
  const { sheet } = await run(3, ({ json }) => ({ status: 201, headers: { location: '/a/1' }, body: bodies[json.n] }));

  const locations = (await sheet.finished()).map((row) => row.cells.http_api_call_1.outputs.location);
  expect(locations).toEqual(['/a/1', '/a/1', 'Leeds']);
});
