/** A call that may have taken effect: who may send it again, and under which key. */
import { startDestination, type Reply } from '../support/destination';
import { callStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { frozenChain } from './support';

const SAFE = { safe_to_repeat: true };
const statuses = (...list: number[]): Reply[] => list.map((status) => ({ status }));

/** One row, whose calls get these replies and then 200s. */
async function oneRow(replies: Reply[], inputs = {}) {
  useTimings({ retryWaitsMs: [0, 0] });
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination((_, index) => replies[index])]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [callStep(destination.url, inputs)] });
  await sheet.addRows(numberedRows(1));
  const cell = async () => (await sheet.finished())[0].cells.http_api_call_1;
  const row_ids = [(await sheet.finished())[0].row_id];
  const ways = {
    'run-failed': () => sheet.post('/run-failed', { skip_may_have_arrived: false }),
    'a rerun': () => sheet.post('/run', { row_ids, rerun: true }),
    'a run of the step': () => sheet.steps[0].post('/run', { row_ids }),
  };
  /** The calls' keys, numbered in the order of their first use. */
  function keys() {
    const all = destination.calls.map(({ headers }) => headers['idempotency-key']);
    return all.map((key) => [...new Set(all)].indexOf(key));
  }
  return { sheet, cell, keys, again: (way: keyof typeof ways) => ways[way]().then(cell) };
}

describe.each(['run-failed', 'a rerun', 'a run of the step'] as const)('%s', (way) => {
  test('keeps the key of a call that may have arrived, also past a later plain no', async () => {
    const { again, keys } = await oneRow(statuses(502, 401));
    await again(way);
    expect(await again(way)).toMatchObject({ status: 'complete' });
    expect(keys()).toEqual([0, 0, 0]);

    await again('a rerun');
    expect(keys()).toEqual([0, 0, 0, 1]);
  });

  test('gives a new key after only a plain no, and to a changed request', async () => {
    const { sheet, again, keys } = await oneRow([{ status: 422 }, 'reset']);
    await again(way);
    await sheet.steps[0].configure({ body: [{ name: 'n', value: 'changed' }] });
    await again(way);
    expect(keys()).toEqual([0, 1, 2]);
  });
});

test.each<[string, Reply]>([
  ['a 502', { status: 502 }],
  ['no reply', 'reset'],
  ['a 500 that asks for no retry', { status: 500, headers: { 'stripe-should-retry': 'false' } }],
])('run-failed leaves out a POST that got %s, and says so', async (_, reply) => {
  const { sheet, keys } = await oneRow([reply]);
  expect(await sheet.post('/run-failed')).toEqual({ rows_queued: 0, rows_may_have_arrived: 1 });
  expect(keys()).toEqual([0]);
});

test('run-failed sends a call that is safe to repeat, under the key of its first attempt', async () => {
  const { sheet, cell, keys } = await oneRow(statuses(502, 422), SAFE);
  expect(await sheet.post('/run-failed')).toEqual({ rows_queued: 1 });
  expect(await cell()).toMatchObject({ status: 'complete' });
  expect(keys()).toEqual([0, 0, 0]);
});

describe('a 409', () => {
  test('to a repeat is waited out', async () => {
    const { cell, keys } = await oneRow(['reset', { status: 409 }], SAFE);
    expect(await cell()).toMatchObject({ status: 'complete', attempts: 3 });
    expect(keys()).toEqual([0, 0, 0]);
  });

  test('to every repeat leaves the outcome unknown', async () => {
    const { sheet, again, keys } = await oneRow(statuses(504, 409, 409, 409));
    expect((await again('run-failed')).error).toMatch(/^outcome_unknown.*409.*still be working/);
    expect(keys()).toEqual([0, 0, 0, 0]);
    expect(await sheet.post('/run-failed')).toMatchObject({ rows_queued: 0 });
  });

  test('after a reply which says that nothing was done is a plain no', async () => {
    const { cell } = await oneRow(statuses(408, 409));
    expect(await cell()).toMatchObject({ error: expect.stringMatching(/^Failed: .*409/), attempts: 2 });
  });
});

test('two minutes of prompt 502s fail ten rows at most, and end with no operator', async () => {
  const { sheet, destination, settled, nextSlot, now, run } = await frozenChain();
  const endsAt = now() + 120_000;
  destination.replyWith(() => ({ status: now() < endsAt ? 502 : 200 }));
  await sheet.addRows(numberedRows(15));

  const waitsMs = [];
  while (now() < endsAt) waitsMs.push(await nextSlot());
  expect(waitsMs).toEqual([5000, 10_000, 20_000, 40_000, 80_000]);
  expect(await settled()).toMatchObject({ paused: false });
  await run();
  await until(async () => (await sheet.get('/summary')).rows.running === 0, 'the other rows');
  expect((await sheet.get('/summary')).rows).toMatchObject({ has_failures: 5, complete: 10 });
  expect(destination.calls).toHaveLength(15);
});
