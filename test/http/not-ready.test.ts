import { startDestination } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { FASTEST, frozenChain, WHILE_PENDING } from './support';

const PENDING = { body: { state: 'pending' } };
const polling = (inputs: object) => (url: string) => [
  limiterStep({ ...FASTEST, max_in_flight: '1' }),
  callStep(url, { ...WHILE_PENDING, ...inputs }),
];

async function start(steps: any[], rowCount = 1) {
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(rowCount));
  return sheet;
}

test.each([
  ['the default', {}, PENDING, 10_000],
  ['poll_every', { poll_every: '2 minutes' }, PENDING, 120_000],
  ['Retry-After', { poll_every: '2min' }, { ...PENDING, status: 202, headers: { 'retry-after': '7' } }, 7000],
  ['a wait in the body', {}, { body: { state: 'pending', retry_after: 45 } }, 45_000],
])('a row that is not ready waits by %s, out of flight, and holds nobody', async (_, inputs, reply, waitMs) => {
  const { sheet, settled, now } = await frozenChain(() => reply, polling(inputs));
  await sheet.addRows(numberedRows(1));
  expect(await settled()).toMatchObject({ waiting: 0, in_flight: 0, held_until: null });
  expect((await sheet.rows())[0].cells.http_api_call_1).toEqual({
    status: 'rate_limited',
    waiting_for: 'not_ready',
    expected_release_at: new Date(now() + waitMs).toISOString(),
  });
});

test('it asks again ahead of new rows, with a new key, and is released once', async () => {
  const { sheet, destination, settled, advance, run, status } = await frozenChain(
    (_, index) => (index === 0 ? PENDING : {}),
    (url) => [limiterStep({ requests: '1', per: 'minute' }), callStep(url, WHILE_PENDING)],
  );
  await sheet.addRows(numberedRows(3));
  await settled();
  await advance(10_000);
  await until(async () => (await status()).waiting === 3, 'the row to be back in its line');
  await run();
  await sheet.steps[0].configure(FASTEST);
  await sheet.finished();

  const { calls } = destination;
  expect(calls.map(({ json }) => json.n)).toEqual([0, 0, 1, 2]);
  expect(calls[1].headers['idempotency-key']).not.toBe(calls[0].headers['idempotency-key']);
  expect((await sheet.rows())[0].cells.http_api_call_1).toMatchObject({ status: 'complete', attempts: 1 });
  expect((await status()).released).toBe(3);
});

test('asking again spends no daily_limit, and a spent one does not hold it up', async () => {
  const { url, calls } = await startDestination((_, index) => (index < 4 ? PENDING : {}));
  const call = callStep(url, { ...WHILE_PENDING, poll_every: '100ms' });
  const sheet = await start([limiterStep({ ...FASTEST, daily_limit: '2' }), call], 3);
  await until(async () => (await sheet.get('/summary')).rows.complete === 2, 'two rows to be complete');
  expect(calls).toHaveLength(6);
  expect((await sheet.rows())[2].cells.rate_limiter_1.waiting_for).toBe('daily_limit');
});

test.each([
  ['behind a limiter', [limiterStep(FASTEST)]],
  ['with no limiter', []],
])('%s, faults between askings do not add up, poll_for ends it, and run-failed asks again', async (_, before) => {
  useTimings({ retryWaitsMs: [0, 0] });
  const jobs = await startDestination();
  const { url, calls, replyWith } = await startDestination((_, index) => (index % 3 < 2 ? { status: 503 } : PENDING));
  const ask = callStep(url, { ...WHILE_PENDING, method: 'GET', body: [], poll_every: '100ms', poll_for: '500ms' });
  const sheet = await start([...before, callStep(jobs.url), ask]);
  expect((await sheet.finished())[0].cells.http_api_call_2.error).toBe(
    'not_ready: the destination was still not ready after 500ms. Its reply: {"state":"pending"}',
  );
  const askings = calls.length / 3;

  replyWith(() => {});
  await sheet.post('/run-failed');
  expect((await sheet.finished())[0].row_status).toBe('complete');
  expect(new Set(calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(askings + 1);
  expect(jobs.calls).toHaveLength(1);
});

test.each([
  ['poll_every', '10'],
  ['poll_every', '0s'],
  ['poll_every', '99ms'],
  ['poll_for', '31d'],
  ['poll_for', 'soon'],
])('%s of %s is refused by name', async (field, value) => {
  const [step] = (await start([callStep('http://127.0.0.1:1')], 0)).steps;
  expect(await step.request('PATCH', '', { inputs: { [field]: value } })).toMatchObject({
    status: 400,
    body: { errors: [{ field, message: expect.stringContaining('from 100ms to 30d') }] },
  });
});
