import { randomUUID } from 'node:crypto';
import type { Row } from '../../src/engine/model';
import { baselineOf, saving } from '../../src/engine/store/records';
import { Saver } from '../../src/engine/work/saver';
import { inTurnIfHeavy } from '../../src/timing/heavy-work';
import { Link } from '../../src/store/link';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { callStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { idleContext } from './support';

jest.setTimeout(HEAVY_TEST_MS);

const REPLY = { text: 'x'.repeat(1_900_000) };

/** Gives a function that tells the most that one script has carried, to Redis or back. */
function watchScripts() {
  const { run } = Link.prototype;
  let most = 0;
  Link.prototype.run = async function (script, key, args) {
    const reply = await run.call(this, script, key, args);
    most = Math.max(most, ...[args, reply].map((texts) => texts.reduce((sum, text) => sum + text.length, 0)));
    return reply;
  };
  onCleanup(() => (Link.prototype.run = run));
  return () => most;
}

test('large replies are saved, woken, stopped, started, listed and deleted one to a script', async () => {
  const ROWS = 8;
  const mostBytes = watchScripts();
  const destination = await startDestination(async () => (await destination.received(ROWS)) && { body: REPLY });
  const { api } = await startTestServer();
  const steps = [callStep(destination.url), { action_id: 'delay_step', inputs: { time: '999' } }];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const row_ids = await sheet.addRows(numberedRows(ROWS));
  await until(async () => (await sheet.get('/summary')).cells.delay_step_1.running === ROWS, 'the replies');

  expect(await sheet.post('/stop')).toEqual({ rows_stopped: ROWS });
  await sheet.steps[1].configure({ time: '0' });
  expect(await sheet.post('/run', { row_ids })).toEqual({ rows_queued: ROWS });
  const rows = await sheet.finished();
  expect(rows.map((row) => row.inputs.n)).toEqual(range(ROWS));
  expect(rows.every((row) => row.cells.http_api_call_1.outputs!.text === REPLY.text)).toBe(true);
  expect(await sheet.post('/rows/delete', { row_ids: row_ids.slice(4) })).toEqual({ rows_deleted: 4 });
  expect(await sheet.post('/rows/delete-all')).toEqual({ rows_deleted: 4 });

  expect(mostBytes()).toBeGreaterThan(REPLY.text.length);
  expect(mostBytes()).toBeLessThan(2 * REPLY.text.length);
});

test("a small row's save does not wait for all the large ones of another sheet", async () => {
  const { context, newSheet } = idleContext();
  const saver = new Saver(context);
  async function changes(count: number, outputs: Row['inputs']) {
    const sheet = await newSheet();
    const rows = range(count, 1).map((seq): Row => ({
      id: randomUUID(),
      seq,
      createdAtMs: 0,
      status: 'pending',
      inputs: {},
      cells: {},
    }));
    await context.rows.add(sheet, [rows]);
    return (await context.rows.page(sheet, 0, count)).rows.map((stored) =>
      saving(sheet, { ...stored.value, cells: { call: { status: 'complete', outputs } } }, baselineOf(stored), {}),
    );
  }
  const all = [...(await changes(10, REPLY)), ...(await changes(1, {}))];

  const order: number[] = [];
  await Promise.all(all.map((change, index) => saver.save(change).then(() => order.push(index))));
  expect(order).toEqual([0, 10, ...range(9, 1)]);
});

test('other work gets its turn between pieces of heavy work, and light work does not wait', async () => {
  const events: string[] = [];
  const heavy = () => {
    events.push('heavy');
    setImmediate(() => events.push('other'));
    const endsAt = performance.now() + 5;
    while (performance.now() < endsAt);
  };
  const all = Promise.all(range(3).map(() => inTurnIfHeavy(REPLY.text.length, heavy)));
  await inTurnIfHeavy(100, () => events.push('light'));
  await all;

  expect(events).toEqual(['light', 'heavy', 'other', 'heavy', 'other', 'heavy']);
});
