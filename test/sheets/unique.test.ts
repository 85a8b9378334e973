import { Columns } from '../../src/engine/columns';
import { Rows } from '../../src/engine/rows';
import { idleContext } from '../engine/support';
import { fleet } from '../faults/rig';
import { codesOf, expectFailure } from '../support/problems';
import { N_COLUMN, numberedRows, range } from '../support/server';
import { picked, startWatchedServer, valuesOf } from './support';

const column = (name: string, unique?: boolean) => ({ name, type: 'json' as const, unique });
const rowsOf = (...values: unknown[]) => ({ rows: values.map((n) => ({ n })) });

async function sheetWith(...columns: ReturnType<typeof column>[]) {
  const server = await startWatchedServer();
  return { ...server, sheet: await server.api.build({ columns, steps: [] }) };
}

test('a value is the same but for outer spaces and the letter case of an e-mail address', async () => {
  const { sheet } = await sheetWith(column('n', true));
  const distinct = ['Ann@Example.com', 'abc', 'ABC', 'a bc', 7, '07', 'https://x.io/@a.b', 'https://x.io/@A.b'];
  const first = await sheet.post('/rows', rowsOf(...distinct, 'abc'));
  expect(first).toMatchObject({ row_count: 8, duplicates: [{ row: { n: 'abc' }, row_id: first.row_ids[1] }] });

  const second = await sheet.post('/rows', { ...rowsOf(' ann@example.COM\t', '7', 'new'), run_after_add: 'all' });
  expect(second).toMatchObject({ row_count: 1, rows_queued_for_run: 1, rejected: [] });
  expect(second.duplicates).toEqual([
    { row: { n: ' ann@example.COM\t' }, row_id: first.row_ids[0], differs: false, updated: false },
    { row: { n: '7' }, row_id: first.row_ids[4], differs: false, updated: false },
  ]);
  expect(await picked(sheet)).toEqual([...distinct, 'new']);
});

test('an empty value rejects its row, and a rejected row takes no value', async () => {
  const { sheet } = await sheetWith(column('n', true));
  const { rejected } = await sheet.post('/rows', { rows: [{}, { n: null }, { n: ' ' }, { n: 1, x: 1 }, { n: 1 }] });
  expect(rejected.flatMap(({ errors }) => codesOf(errors))).toEqual([
    ...Array(3).fill('n:invalid_value'),
    'x:unknown_field',
  ]);
  expect(await picked(sheet)).toEqual([1]);
});

test('deleting a row that has not been sent frees its value', async () => {
  const { sheet, keysOf } = await sheetWith(column('n', true));
  const [id] = await sheet.addRows(numberedRows(2), 'none');
  await sheet.post('/rows/delete', { row_ids: [id] });
  await sheet.addRows(numberedRows(2), 'none');
  expect(await picked(sheet)).toEqual([1, 0]);
  await sheet.post('/rows/delete-all');
  expect(await keysOf(sheet, 'unique:*')).toEqual([]);
});

test('turning it on over repeats is refused and changes nothing; without them it covers the stored rows', async () => {
  const { sheet, keysOf } = await sheetWith(column('n'), column('id', true));
  const values = ['a@b.co', ...range(600), '', '', 'A@b.co'];
  const ids = await sheet.addRows(
    values.map((n, id) => ({ n, id })),
    'none',
  );
  const before = [await sheet.get('/inputs'), await keysOf(sheet, 'unique:*')];
  const change = [column('n', true), column('id', false), column('more')];
  expect((await sheet.request('POST', '/inputs', change)).body).toMatchObject({
    status: 409,
    message: expect.stringMatching(/1 row repeats.*"A@b.co".*remove_repeats/),
    errors: [{ field: 'unique', code: 'repeats' }],
  });
  expectFailure(await sheet.request('POST', '/inputs', [column('n', true)]), 400, 'one input at most');
  expect([await sheet.get('/inputs'), await keysOf(sheet, 'unique:*')]).toEqual(before);

  await sheet.post('/rows/delete', { row_ids: ids.slice(-1) });
  await sheet.post('/inputs', change);
  const inputs = await sheet.post('/inputs', [{ name: 'n', type: 'string' }]);
  expect(inputs.map(({ unique }) => unique)).toEqual([true, undefined, undefined]);
  const added = await sheet.post('/rows', { rows: [{ n: 599 }, { n: 600, id: 0 }] });
  expect(added).toMatchObject({ row_count: 1, duplicates: [{ row_id: ids[600] }] });

  await sheet.delete('/inputs/n');
  expect(await keysOf(sheet, 'unique:*')).toEqual([]);
  expect(await sheet.post('/rows', { rows: [{}] })).not.toHaveProperty('duplicates');
});

test('a row that is added while a column is made unique is either a duplicate or the cause of a refusal', async () => {
  const { context, newSheet } = idleContext();
  const [columns, rows] = [new Columns(context), new Rows(context)];
  for (const reads of range(12)) {
    const sheet = await newSheet();
    await columns.add(sheet, [column('n')]);
    await rows.add(sheet, { rows: numberedRows(600) });
    const turningOn = columns.add(sheet, [column('n', true)]).then(
      () => 'on',
      (error) => error.code,
    );
    for (let read = 0; read < reads * 2; read++) await context.read(sheet);
    const { row_count } = await rows.add(sheet, rowsOf(300, 'new'));
    expect(await turningOn).toBe(row_count === 1 ? 'on' : 'conflict');
    expect((await rows.add(sheet, rowsOf('new'))).row_count).toBe(row_count === 1 ? 0 : 1);
  }
});

test('two processes that add the same values at once store each once', async () => {
  const servers = fleet();
  const [one, two] = await Promise.all([servers.start(), servers.start()]);
  const { id } = await one.api.build({ columns: [N_COLUMN], steps: [] });
  const sheets = [one.api.sheet(id), two.api.sheet(id)];
  await Promise.all(sheets.map((sheet) => sheet.post('/inputs', [{ ...N_COLUMN, unique: true }])));

  // Each value is in four batches, two for each process.
  const batches = range(20).map((n) => range(100, n * 50).map((value) => ({ n: value % 1000 })));
  const replies = await Promise.all(batches.flatMap((rows) => sheets.map((sheet) => sheet.post('/rows', { rows }))));

  const stored = await sheets[0].rows();
  expect(valuesOf(stored).sort((a: number, b: number) => a - b)).toEqual(range(1000));
  expect(replies.flatMap(({ row_ids }) => row_ids).sort()).toEqual(stored.map(({ row_id }) => row_id).sort());
  const idOf = new Map(stored.map(({ inputs, row_id }) => [inputs.n, row_id]));
  const duplicates = replies.flatMap((reply) => reply.duplicates);
  expect(duplicates.filter(({ row, row_id }) => idOf.get(row.n) === row_id)).toHaveLength(3000);
});
