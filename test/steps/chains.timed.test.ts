import type { RowView } from '../../src/engine/views';
import type { StepSpec } from '../support/api';
import { injectedClock } from '../support/clock';
import { startDestination } from '../support/destination';
import { fullestWindow, smallestGapMs } from '../support/pace';
import { when } from '../support/problems';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const filterStep = (path_conditions: unknown) => ({ action_id: 'filter', inputs: { path_conditions } });
const delayStep = (time: string) => ({ action_id: 'delay_step', inputs: { time } });
const statuses = (row: RowView) => [row.row_status, ...Object.values(row.cells).map((cell) => cell.status)];
const FAST = { requests: '25', per: 'second' };

/** The destination answers 400 at /bad, and elsewhere gives back twice the row's `n`. */
async function run(rowCount: number, stepsFor: (url: string) => StepSpec[]) {
  const destination = await startDestination(({ url, json }) =>
    url === '/bad' ? { status: 400 } : { body: { twice: json.n * 2 } },
  );
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: [N_COLUMN], steps: stepsFor(destination.url) });
  await sheet.addRows(numberedRows(rowCount));
  return { sheet, destination, sent: () => destination.calls.map((call) => call.json.n) };
}

test('a filter ends the chain of a row that fails it, and an empty one passes all', async () => {
  const { sheet, sent } = await run(2, (url) => [filterStep([]), filterStep(when('.n', 'is', '1')), callStep(url)]);

  const rows = await sheet.finished();
  expect(rows.map(statuses)).toEqual([
    ['complete', 'complete', 'condition_not_met'],
    ['complete', 'complete', 'complete', 'complete'],
  ]);
  expect(rows[0].cells.filter_2.reason).toBe('The row does not meet the conditions.');
  expect(sent()).toEqual([1]);
});

test("a filter and a later call read an earlier call's reply", async () => {
  const { sheet, destination } = await run(3, (url) => [
    callStep(url),
    filterStep(when('{{http_api_call_1.twice}}', 'greater than', '2')),
    callStep(`${url}/second`, { body: [{ name: 'n', value: '{{http_api_call_1.twice}}' }] }),
  ]);

  await sheet.finished();
  expect(destination.calls.filter(({ url }) => url === '/second').map(({ json }) => json)).toEqual([{ n: 4 }]);
});

test('a false run_if skips one cell, whose outputs are then empty, and the row goes on', async () => {
  const { sheet, destination } = await run(2, (url) => [
    { ...callStep(url), run_if: { conditions: when('.n', 'is', '1') } },
    callStep(`${url}/{{input.n}}`, { body: [{ name: 'n', value: '{{http_api_call_1.twice}}' }] }),
  ]);

  expect((await sheet.finished()).map(statuses)).toEqual([
    ['complete', 'condition_not_met', 'complete'],
    ['complete', 'complete', 'complete'],
  ]);
  expect(destination.calls.map(({ url, body }) => url + body).sort()).toEqual(['/0{"n":""}', '/1{"n":2}', '/{"n":1}']);
});

test.each([
  [undefined, ['has_failures', 'failed']],
  [false, ['has_failures', 'failed']],
  [true, ['has_failures', 'failed', 'complete']],
])('with continue_workflow_if_action_fails %s, a failure gives %j', async (flag, expected) => {
  const { sheet, sent } = await run(1, (url) => [
    { ...callStep(`${url}/bad`), continue_workflow_if_action_fails: flag },
    callStep(url),
  ]);

  expect((await sheet.finished()).map(statuses)).toEqual([expected]);
  expect(sent()).toHaveLength(expected.length - 1);
});

test.each(Object.entries({ filter: 'Conditions', delay_step: 'Seconds', throttle: 'Limit and Window' }))(
  'an unconfigured %s fails its cell and names %s',
  async (action_id, missing) => {
    const { sheet, sent } = await run(1, (url) => [{ action_id }, callStep(url)]);

    const [{ cells }] = await sheet.finished();
    expect(Object.values(cells)).toEqual([{ status: 'failed', error: expect.stringContaining(`set its ${missing},`) }]);
    expect(sent()).toEqual([]);
  },
);

test('rows keep their order through a throttle, a filter and a delay, over several batches', async () => {
  const { sheet } = await run(700, () => [
    { action_id: 'throttle', inputs: { limit: '500', window: '1h', exclude: when('.n', 'ends with', '7') } },
    filterStep(when('.n', 'does not end with', '3')),
    delayStep('1'),
    limiterStep({ requests: '1', per: 'day' }),
  ]);
  const passed = range(700).filter((n) => (n < 555 || n % 10 === 7) && n % 10 !== 3);

  await until(async () => {
    const { waiting, released } = await sheet.steps[3].get('/limiter');
    return released === 1 && waiting === passed.length - 1;
  }, 'the rows to queue');
  const atLimiter = (await sheet.rows()).filter((row) => row.cells.rate_limiter_1);
  expect(atLimiter.map((row) => [row.inputs.n, row.cells.rate_limiter_1.position ?? 0])).toEqual(
    passed.map((n, position) => [n, position]),
  );
});

test('each of two limiters paces the call after it', async () => {
  const { sheet, destination } = await run(8, (url) => [
    limiterStep(FAST),
    callStep(`${url}/first`),
    limiterStep({ requests: '8', per: 'second' }),
    callStep(`${url}/second`),
  ]);

  const rows = await sheet.finished();
  const releases = (id: string) => rows.map((row) => row.cells[id].outputs!.released_at as string);
  const callsTo = (path: string) => destination.calls.filter(({ url }) => url === path);
  expect(smallestGapMs(releases('rate_limiter_1'))).toBeGreaterThanOrEqual(40);
  expect(smallestGapMs(releases('rate_limiter_2'))).toBeGreaterThanOrEqual(125);
  expect(callsTo('/first').map(({ json }) => json.n)).toEqual(range(8));
  expect(
    callsTo('/second')
      .map(({ json }) => json.n)
      .sort(),
  ).toEqual(range(8));
  expect(
    fullestWindow(
      callsTo('/second').map(({ atMs }) => atMs),
      500,
    ),
  ).toBeLessThanOrEqual(5);
});

test('two limiters in a row keep the order, at the slower pace', async () => {
  const { sheet, sent } = await run(6, (url) => [
    limiterStep(FAST),
    limiterStep({ requests: '10', per: 'second' }),
    callStep(url),
  ]);

  const releases = (await sheet.finished()).map((row) => row.cells.rate_limiter_2.outputs!.released_at as string);
  expect(smallestGapMs(releases)).toBeGreaterThanOrEqual(100);
  expect(sent()).toEqual(range(6));
});

test('a delay of 40 days outlives its server, and ends on time', async () => {
  const start = Date.parse('2030-01-01T00:00:00Z');
  const end = start + 40 * 86_400_000;
  const clock = await injectedClock(start);
  const first = await startTestServer(clock.store('workflows'));
  const steps = [delayStep(`${40 * 86_400}`), limiterStep(FAST)];
  const built = await first.api.build({ columns: [N_COLUMN], steps });
  await built.addRows(numberedRows(1));
  await until(async () => (await built.rows())[0].cells.delay_step_1.status === 'running', 'the delay to begin');
  await first.close();

  const sheet = (await startTestServer(clock.store('workflows'))).api.sheet(built.id);
  expect((await sheet.rows()).map(statuses)).toEqual([['running', 'running', 'queued']]);
  // A second row that reaches the delay shows that the sheet was looked at, a millisecond before the end.
  await clock.set(end - 1);
  await sheet.addRows(numberedRows(1, 1));
  await until(async () => (await sheet.rows())[1].cells.delay_step_1.status === 'running', 'the second delay');
  expect((await sheet.rows()).map(statuses)[0]).toEqual(['running', 'running', 'queued']);
  await clock.set(end);

  await until(async () => (await sheet.rows())[0].row_status === 'complete', 'the delay to end');
  const [{ cells }] = await sheet.rows();
  expect(cells.delay_step_1).toEqual({ status: 'complete', outputs: {} });
  expect(Date.parse(cells.rate_limiter_1.outputs!.released_at as string)).toBe(end);
});

test('a run_if that a row blows up past the limit fails its cell, and the next row goes on', async () => {
  const { api } = await startTestServer();
  const run_if = { conditions: when('{{input.text}}'.repeat(60), 'is not empty') };
  const sheet = await api.build({ columns: ['text'], steps: [{ ...filterStep([]), run_if }] });
  await sheet.addRows([{ text: 'x'.repeat(200_000) }, { text: 'x' }]);

  expect((await sheet.finished()).map((row) => row.cells.filter_1)).toMatchObject([
    { status: 'failed', error: expect.stringContaining('more than 10000000 characters') },
    { status: 'complete' },
  ]);
});
