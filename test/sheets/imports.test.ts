import type { Sheet } from '../support/api';
import { expectFailure } from '../support/problems';
import { N_COLUMN, numberedRows, range } from '../support/server';
import { picked, startWatchedServer } from './support';
import { HEAVY_TEST_MS } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

async function emptySheet() {
  const server = await startWatchedServer();
  return { ...server, sheet: await server.api.build({ columns: [N_COLUMN], steps: [] }) };
}

const ID = 'leads/ü 1.csv';
const batch = (offset: number, rows: unknown[], import_id = ID, total_rows = 6) => ({
  rows,
  import: { import_id, name: 'Leads', total_rows, offset },
});
const send = (sheet: Sheet, body: object, key?: string) =>
  sheet.request('POST', '/rows', body, key ? { 'Idempotency-Key': key } : {});

describe('Idempotency-Key', () => {
  test('the same key and body give the first reply for a day, and add nothing', async () => {
    const { api, sheet, redis, keysOf } = await emptySheet();
    const body = { rows: [{ n: 1 }, { n: 'x' }, { '\ud800': 1 }], run_after_add: 'all' };
    const [first, ...twins] = await Promise.all(range(5).map(() => send(sheet, body, 'k')));
    expect(first.body.data).toMatchObject({ row_count: 1, rejected: [{ row: { n: 'x' } }, {}] });
    await sheet.post('/inputs', [{ name: 'n', type: 'string' }]);
    for (const again of [...twins, await send(sheet, body, 'k')]) expect(again.body).toEqual(first.body);
    expectFailure(await send(sheet, { ...body, run_after_add: 'none' }, 'k'), 409, 'another body');
    expect(await picked(sheet)).toEqual([1]);
    const hoursLeft = async (key: string) => Math.round((await redis.pttl(key)) / 360_000) / 10;
    expect(await Promise.all((await keysOf(sheet, 'repl*')).map(hoursLeft))).toEqual([24, 24]);

    const other = await api.build({ columns: [N_COLUMN], steps: [] });
    await send(other, body, 'k');
    await send(other, body, 'another');
    expect(await picked(other)).toEqual([1, 1]);
  });

  test('a reply whose day has ended is not given again, and is deleted when the next is kept', async () => {
    const { sheet, redis, keysOf } = await emptySheet();
    for (const key of ['a', 'b']) await send(sheet, { rows: [{ n: 1 }] }, key);
    const [repliesKey, endsKey] = (await keysOf(sheet, 'repl*')).sort();
    for (const name of await redis.zrange(endsKey, 0, -1)) await redis.zincrby(endsKey, -24 * 3_600_000, name);
    await send(sheet, { rows: [{ n: 2 }] }, 'a');
    expect(await picked(sheet)).toEqual([1, 1, 2]);
    expect([await redis.hlen(repliesKey), await redis.zcard(endsKey)]).toEqual([1, 1]);
  });

  test('a request that was refused does not use up its key', async () => {
    const { sheet } = await emptySheet();
    expectFailure(await send(sheet, { rows: [{ n: 'x'.repeat(300_000) }] }, 'k'), 400);
    expect((await send(sheet, { rows: [{ n: 1 }] }, 'k')).body.data.row_count).toBe(1);
  });
});

describe('an import', () => {
  test('takes each batch once, in order, and says where to go on', async () => {
    const { sheet } = await emptySheet();
    await sheet.post('/inputs', [{ ...N_COLUMN, unique: true }]);
    const first = batch(0, [{ n: 0 }, { n: 'x' }, { n: 0 }, { n: 1 }]);
    const answers = await Promise.all(range(4).map(() => send(sheet, first)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
    expectFailure(await send(sheet, batch(5, [{ n: 9 }])), 409, 'from offset 4');
    expectFailure(await send(sheet, batch(4, [{ n: 9 }], ID, 7)), 409, 'has 6 rows');
    expectFailure(await send(sheet, batch(4, numberedRows(3))), 400, 'total_rows');
    const counts = { rows_received: 4, rows_added: 2, rows_rejected: 1, rows_duplicate: 1, rows_updated: 0 };
    expect(await sheet.get('/imports')).toEqual([
      { import_id: ID, name: 'Leads', created_at: expect.any(String), total_rows: 6, dismissed: false, ...counts },
    ]);

    const twins = await Promise.all(range(4).map(() => send(sheet, batch(4, numberedRows(2, 2)), 'k')));
    expect(twins.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
    expect(await picked(sheet)).toEqual([0, 1, 2, 3]);
  });

  test('is undone without the rows that came between its batches, and can then be made again', async () => {
    const { sheet } = await emptySheet();
    await sheet.addRows([{ n: 100 }], 'none');
    await sheet.post('/rows', { ...batch(0, numberedRows(2)), run_after_add: 'all' });
    await sheet.post('/rows', batch(2, numberedRows(2, 2)));
    const { row_ids } = await sheet.post('/rows', batch(0, [{ n: 101 }], 'other'));
    await sheet.post('/rows', batch(4, numberedRows(2, 4)));
    await sheet.addRows([{ n: 102 }], 'none');
    await sheet.finished();

    expect(await picked(sheet, { import_id: ID })).toEqual(range(6));
    expect(await picked(sheet, { import_id: ID, row_status: ['pending'] })).toEqual([2, 3, 4, 5]);
    expect(await picked(sheet, { import_id: ID, row_ids })).toEqual([]);
    expect(await sheet.delete(`/imports/${encodeURIComponent(ID)}`)).toEqual({
      rows_deleted: 6,
      inputs_removed: [],
      unique_removed: false,
    });
    expect(await picked(sheet)).toEqual([100, 101, 102]);
    expectFailure(await sheet.request('POST', '/rows/delete', { import_id: ID }), 404, 'no import');
    expect((await sheet.post('/rows', batch(0, numberedRows(6)))).row_count).toBe(6);

    await sheet.post('/rows/delete-all');
    expect(await sheet.get('/imports')).toEqual([]);
  });

  test('is remembered among the latest 50, and goes with its workflow', async () => {
    const { api, sheet, keysOf } = await emptySheet();
    await sheet.post('/inputs', [{ ...N_COLUMN, unique: true }]);
    for (const n of range(51)) await sheet.post('/rows', batch(0, [{ n }], `${n}`));
    expect((await sheet.get('/imports')).map(({ import_id }) => Number(import_id))).toEqual(range(50, 1).reverse());
    await api.delete(`/workflows/${sheet.id}`);
    expect(await keysOf(sheet)).toEqual([]);
  });
});
