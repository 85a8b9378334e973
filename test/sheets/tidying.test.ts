/** Counts, deletes and undos hold exactly the rows that they say. */
import type { Sheet } from '../support/api';
import { expectFailure } from '../support/problems';
import { N_COLUMN, numberedRows, range } from '../support/server';
import { letters, picked, startMailing, startWatchedServer } from './support';

const namesOn = async (sheet: Sheet, selector = {}) =>
  (await sheet.post('/rows/list', selector)).rows.map(({ row_number, inputs }) => `${row_number} ${inputs.to}`);
const importing = (import_id: string, rows: object[], more = {}) => ({
  rows,
  import: { import_id, total_rows: rows.length, offset: 0, ...more },
});

test('a delete of what was counted takes no row that came, failed or was sent meanwhile', async () => {
  const { sheet, edit } = await startMailing();
  const [ann] = await sheet.addRows(letters('ann typo'), 'none');
  const [bob, , di] = await sheet.addRows(letters('bob typo', 'cy typo', 'di typo', 'ed'));
  await sheet.finished();
  expect(await sheet.post('/rows/count')).toMatchObject({ total_count: 5, rows_sent: 1 });
  const selector = { row_status: ['has_failures'], except_row_ids: [di] };
  const { counted, ...counts } = await sheet.post('/rows/count', selector);
  expect(counts).toEqual({ total_count: 2, rows_sent: 0 });

  await edit(bob, { text: 'hi' });
  await sheet.post('/run-failed', { row_ids: [bob] });
  await sheet.post('/run', { row_ids: [ann] });
  await sheet.addRows(letters('flo typo'));
  await sheet.finished();
  expect(await sheet.post('/rows/delete', { ...selector, counted })).toEqual({ rows_deleted: 1 });
  expect(await namesOn(sheet, { search: 'HTTP 422' })).toEqual(['1 ann', '4 di', '6 flo']);
  expect(await namesOn(sheet, { sent: true })).toEqual(['2 bob', '5 ed']);
  expectFailure(await sheet.request('POST', '/rows/delete', { counted: 'all' }), 400, 'rows/count');
  expectFailure(await sheet.request('POST', '/rows/delete', { except_row_ids: [di] }), 400, 'Say which rows');
});

test('a count names its rows over many scripts, whether it reads them or only the index', async () => {
  const sheet = await (await startWatchedServer()).api.build({ columns: [N_COLUMN], steps: [] });
  const ids = await sheet.addRows(numberedRows(4100), 'none');
  const all = await sheet.post('/rows/count', { except_row_ids: [ids[0], ids[2000], ids[4099]] });
  const found = await sheet.post('/rows/count', { search: '409' });
  expect(all.total_count).toBe(4097);
  expect(await picked(sheet, { counted: found.counted })).toEqual([409, 1409, 2409, 3409, ...range(10, 4090)]);
  await sheet.post('/rows/delete', { counted: all.counted });
  expect(await picked(sheet)).toEqual([0, 2000, 4099]);
});

test.each([{ sent: false }, { status_filters: [{ action_instance_id: 'rate_limiter_1', is: ['rate_limited'] }] }])(
  'a delete by %j spares a row whose call has just left',
  async (selector) => {
    const { sheet, destination, hold, gate } = await startMailing({ limiter: { requests: '1', per: 'hour' } });
    const row_ids = await hold(letters('ann', 'bob'));
    const deleted = new Promise((resolve) =>
      destination.replyWith(async () => resolve(await sheet.post('/rows/delete', { row_ids, ...selector }))),
    );
    await gate.post('/resume');
    expect(await deleted).toEqual({ rows_deleted: 1 });
    expect(await namesOn(sheet)).toEqual(['1 ann']);
  },
);

test('an import counts what an undo would delete, and its notice can be dismissed', async () => {
  const { sheet, hold } = await startMailing();
  const { row_ids } = await sheet.post(
    '/rows',
    importing('a', letters('ann', 'bob typo', 'cy', 'di'), { total_rows: 5 }),
  );
  await sheet.post('/run', { row_ids: row_ids.slice(0, 2) });
  await sheet.finished();
  await hold([]);
  await sheet.post('/run-all');
  await sheet.post('/rows', importing('b', letters('cy', 'di', 'ed')));
  await sheet.post('/rows', importing('c', letters('cy')));
  await sheet.post('/rows/delete', { row_ids: [row_ids[3]] });
  expect(await sheet.get('/imports/a')).toMatchObject({ rows_left: 3, rows_sent: 1, rows_in_later_imports: 1 });

  expect(await sheet.patch('/imports/a', { dismissed: true })).toMatchObject({ dismissed: true });
  await sheet.post('/rows', importing('a', letters('flo'), { total_rows: 5, offset: 4 }));
  expect(await sheet.get('/imports/a')).toMatchObject({ dismissed: false, rows_left: 4 });
});

describe('an undo', () => {
  async function wrongFile() {
    const mailing = await startMailing({ isUnique: false });
    const columns = ['sku', 'price', 'note'].map((name) => ({ name, type: 'string', unique: name === 'sku' }));
    await mailing.sheet.post('/inputs', columns);
    const added = { added_inputs: ['sku', 'price', 'note', 'text'], made_unique: 'sku' };
    const rows = range(2).map((n) => ({ sku: `${n}`, price: '5', text: 'hi' }));
    return { ...mailing, ids: (await mailing.sheet.post('/rows', importing('a', rows, added))).row_ids };
  }

  test('takes back the columns and the rule that the import added, but no column that a step reads', async () => {
    const { sheet } = await wrongFile();
    const undone = { rows_deleted: 2, inputs_removed: ['sku', 'price', 'note'], unique_removed: true };
    expect(await sheet.delete('/imports/a')).toEqual(undone);
    expect(await sheet.addRows(letters('ann'), 'none')).toHaveLength(1);
  });

  test("keeps the rule while it holds a sent row's value, and frees the other values", async () => {
    const { sheet, ids } = await wrongFile();
    await sheet.post('/run', { row_ids: [ids[0]] });
    await sheet.finished();
    expect(await sheet.delete('/imports/a')).toMatchObject({
      inputs_removed: ['price', 'note'],
      unique_removed: false,
    });
    const again = await sheet.post('/rows', { rows: [{ sku: '0' }, { sku: '1' }] });
    expect(again).toMatchObject({ row_count: 1, duplicates: [{ row_id: ids[0], standing: 'gone' }] });
  });

  test('keeps what a later row uses', async () => {
    const { sheet } = await wrongFile();
    await sheet.addRows([{ sku: '7', note: 'mine' }], 'none');
    expect(await sheet.delete('/imports/a')).toMatchObject({ inputs_removed: ['price'], unique_removed: false });
  });
});
