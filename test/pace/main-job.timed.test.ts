import { startDestination } from '../support/destination';
import { fullestWindow, smallestGapMs } from '../support/pace';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';

async function runChain(inputs: object, rowCount: number) {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(inputs), callStep(destination.url)] });
  await sheet.addRows(numberedRows(rowCount));
  const rows = await sheet.finished(25_000);
  const releasedAt = rows.map((row) => row.cells.rate_limiter_1.outputs?.released_at as string);
  return { rows, releasedAt, destination };
}

test('at 25 a second, 200 rows go in order, once each, never under 40 ms apart', async () => {
  const { rows, releasedAt, destination } = await runChain({ requests: '25', per: 'second' }, 200);

  expect(rows.every((row) => row.row_status === 'complete')).toBe(true);
  expect(releasedAt).toEqual([...releasedAt].sort());
  expect(smallestGapMs(releasedAt)).toBeGreaterThanOrEqual(40);
  expect(destination.calls.map((call) => call.json.n)).toEqual(range(200));
  expect(fullestWindow(destination.times(), 1000)).toBeLessThanOrEqual(26);
});

test('at 100 a minute, releases are 600 ms apart and each call follows its release', async () => {
  const { releasedAt, destination } = await runChain({ requests: '100', per: 'minute' }, 6);

  expect(smallestGapMs(releasedAt)).toBeGreaterThanOrEqual(600);
  expect(destination.calls.map((call) => call.json.n)).toEqual(range(6));
  // Two clocks are compared here, each rounded to the millisecond.
  destination.times().forEach((atMs, index) => expect(atMs + 2).toBeGreaterThanOrEqual(Date.parse(releasedAt[index])));
  expect(fullestWindow(destination.times(), 1200)).toBeLessThanOrEqual(3);
});

test('a row at a limiter with no requests fails and reaches no destination, whatever the step says', async () => {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
  const sheet = await api.build({
    columns: [N_COLUMN],
    steps: [{ action_id: 'rate_limiter', continue_workflow_if_action_fails: true }, callStep(destination.url)],
  });
  await sheet.addRows(numberedRows(1));

  const [row] = await sheet.finished();
  expect(row.row_status).toBe('has_failures');
  expect(row.cells).toEqual({
    rate_limiter_1: { status: 'failed', error: expect.stringContaining('set its Requests') },
  });
  expect(destination.calls).toEqual([]);
});

test('a waiting cell shows its position and time, and blocks the cells after it', async () => {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
  const steps = [limiterStep({ requests: '1', per: 'hour' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(3));
  await destination.received(1);

  const [first, ...waiting] = await sheet.rows();
  const firstAt = Date.parse(first.cells.rate_limiter_1.outputs?.released_at as string);
  expect(waiting.map((row) => row.cells)).toEqual(
    [1, 2].map((position) => ({
      rate_limiter_1: {
        status: 'rate_limited',
        outputs: { released_at: '' },
        position,
        expected_release_at: expect.any(String),
        waiting_for: 'gap',
      },
      http_api_call_1: { status: 'queued' },
    })),
  );
  const [second, third] = waiting.map((row) => Date.parse(row.cells.rate_limiter_1.expected_release_at!));
  expect(second - firstAt).toBeGreaterThanOrEqual(3_600_000);
  expect(second - firstAt).toBeLessThan(3_601_000);
  expect(third - second).toBe(3_600_000);
  expect(destination.calls).toHaveLength(1);
});
