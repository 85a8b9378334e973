import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { CELL_STATUSES, type RowView } from '../../src/engine/views';
import type { Api } from '../support/api';
import { startDestination } from '../support/destination';
import { codesOf, when } from '../support/problems';
import { API_KEY, callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

let api: Api;
let url: string;
beforeAll(async () => void ({ api, url } = await startTestServer()));

test('good rows are kept, and the others come back with all their errors', async () => {
  const sheet = await api.build({ columns: ['Full Name', N_COLUMN], steps: [] });
  const bad = [{ 'Full Name': 'B', age: 3, n: 'x' }, 'text', null, [], { 'Full Name': 'C', full_name: 'D' }];
  const added = await sheet.post('/rows', { rows: [{ 'Full Name': 'A' }, ...bad, { full_name: 'E', N: '2' }] });

  expect(added).toMatchObject({ row_count: 2, rows_queued_for_run: 0, rejected: bad.map((row) => ({ row })) });
  expect(added.rejected.map(({ errors }: any) => codesOf(errors))).toEqual([
    ['age:unknown_field', 'n:invalid_value'],
    ...range(3).map(() => ['row:invalid_value']),
    ['full_name:invalid_value'],
  ]);
  const common = { row_status: 'pending', created_at: expect.any(String), cells: {} };
  expect(await sheet.rows()).toEqual([
    { ...common, row_id: added.row_ids[0], row_number: 1, sent: false, inputs: { 'Full Name': 'A' } },
    { ...common, row_id: added.row_ids[1], row_number: 2, sent: false, inputs: { 'Full Name': 'E', n: '2' } },
  ]);
});

test.each([
  ['string', ['a\u0000\r\n"\\😀', '\ud83d', 7, true], [[], {}]],
  ['number', [-1.5, '007', ' 1e3 ', '12345678901234567890', 6.02e23], ['1,5', 'NaN', true, [1]]],
  ['email', ['a.b+c@example.com'], ['a', 'a b@example.com', 'a@b@c', 1]],
  ['url', ['https://example.com/a?b', 'example.com/a'], ['example', 'not a.url', 1]],
  ['json', [{ a: [null, {}] }, [], 0, false], []],
])('an input of type %s keeps %j as sent, and rejects %j', async (type, good, bad) => {
  const sheet = await api.build({ columns: [{ name: 'v', type }], steps: [] });
  const kept = [...good, '', null];
  const { rejected } = await sheet.post('/rows', { rows: [...kept, ...bad].map((v) => ({ v })), run_after_add: 'all' });

  expect(rejected.map(({ row }: any) => row.v)).toEqual(bad);
  expect((await sheet.finished()).map(({ inputs }) => inputs.v)).toEqual(kept);
});

async function postText(path: string, body: string) {
  const headers = { authorization: `Bearer ${API_KEY}` };
  return ((await (await fetch(`${url}/api/v1${path}`, { method: 'POST', headers, body })).json()) as any).data;
}

test.each(['json', 'string', 'number'])(
  'a number that JSON would round rejects its row in a %s column',
  async (type) => {
    const sheet = await api.build({ columns: [{ name: 'id', type }], steps: [] });
    const kept = ['9007199254740991', '6.02e23', '"1234567890123456789012"', '0.1234567890123456789012'];
    const long = ['9007199254740993', '1234567890123456789012', '-123456789012345678901234567890', '1e400'];
    const nested = ['{"a": [-10000000000000000001]}', '{"a": [1234567890123456789012]}'];
    const rows = [...kept, ...long, ...nested].map((id) => `{"id": ${id}}`);
    const { rejected } = await postText(`${sheet.path}/rows`, `{"rows": [${rows.join()}]}`);

    const errors = [{ field: 'id', message: expect.stringContaining('must be quoted') }];
    expect(rejected).toMatchObject(range(6).map(() => ({ errors })));
    expect(rejected[1].row).toEqual({ id: 1.2345678901234568e21 });
    expect((await sheet.rows()).map(({ inputs }) => inputs.id)).toEqual(kept.map((id) => JSON.parse(id)));
  },
);

test('a long number in a filter keeps every digit, so that no other row is listed or deleted', async () => {
  const sheet = await api.build({ columns: ['id'], steps: [] });
  const [wanted, rounded] = ['12345678901234567891', '12345678901234567000'];
  await sheet.addRows([{ id: wanted }, { id: rounded }], 'none');
  const body = `{"filters": [{"variable": "id", "operator": "is", "values": [${wanted}]}]}`;

  expect((await postText(`${sheet.path}/rows/list`, body)).rows).toMatchObject([{ inputs: { id: wanted } }]);
  await postText(`${sheet.path}/rows/delete`, body);
  expect(await sheet.rows()).toMatchObject([{ inputs: { id: rounded } }]);
});

test("names of JavaScript's own are names like any other", async () => {
  const names = ['constructor', '__proto__', 'toString', 'hasOwnProperty'];
  const row = Object.fromEntries(names.map((name) => [name, `my ${name}`]));
  const destination = await startDestination(({ body }) => ({ body }));
  const body = names.map((name) => ({ name, value: `{{input.${name}}}` }));
  const sheet = await api.build({
    columns: names,
    steps: [limiterStep({ requests: '25', per: 'second', key: '.constructor' }), callStep(destination.url, { body })],
  });
  const { rejected } = await sheet.post('/rows', { rows: [row, {}, { valueOf: 1 }], run_after_add: 'all' });

  expect(codesOf(rejected[0].errors)).toEqual(['valueOf:unknown_field']);
  expect((await sheet.finished()).map(({ inputs }) => JSON.stringify(inputs))).toEqual([JSON.stringify(row), '{}']);
  expect(destination.calls.map((call) => call.body).sort()).toEqual(
    [Object.fromEntries(names.map((name) => [name, ''])), row].map((sent) => JSON.stringify(sent)),
  );
});

test('rows are deleted by id or all at once, in one workflow only', async () => {
  const [sheet, other] = await Promise.all(range(2).map(() => api.build({ columns: [N_COLUMN], steps: [] })));
  const ids = await sheet.addRows(numberedRows(450), 'none');
  const foreign = await other.addRows(numberedRows(1), 'none');

  expect(await sheet.post('/rows/delete', { row_ids: [] })).toEqual({ rows_deleted: 0 });
  expect(await sheet.post('/rows/delete', { row_ids: [ids[1], ids[1], ...foreign] })).toEqual({ rows_deleted: 1 });
  const page = await sheet.post('/rows/list');
  expect(page).toMatchObject({ total_count: 449, page_no: 1, page_size: 20 });
  expect(page.rows.map((row: RowView) => row.inputs.n)).toEqual([0, ...range(19, 2)]);
  expect(await sheet.post('/rows/delete-all')).toEqual({ rows_deleted: 449 });
  expect(await sheet.post('/rows/list')).toMatchObject({ rows: [], total_count: 0 });
  expect(await other.rows()).toHaveLength(1);
});

test('any page under any filter is what filtering the whole list by hand gives', async () => {
  const endsWith = (...digits: number[]) => when('.n', 'ends with', ...digits);
  const sheet = await api.build({
    columns: [N_COLUMN],
    steps: [
      { action_id: 'filter', inputs: { path_conditions: when('.n', 'does not end with', 0) } },
      { action_id: 'throttle', run_if: { conditions: endsWith(1, 2) } },
      { action_id: 'delay_step', inputs: { time: '9999' }, run_if: { conditions: endsWith(3) } },
      limiterStep({ requests: '1', exclude: endsWith(4, 5, 6) }),
    ],
  });
  await sheet.steps[3].post('/pause');
  const ids = await sheet.addRows(numberedRows(260), 'none');
  await sheet.post('/run', { row_ids: ids.filter((_, n) => n % 10 !== 9) });
  await until(async () => {
    const { rows, cells } = await sheet.get('/summary');
    return rows.running === 78 && cells.delay_step_1.running === 26 && cells.rate_limiter_1.rate_limited === 52;
  }, 'every row to come to rest');
  await sheet.post('/rows/delete', { row_ids: ids.filter((_, n) => n % 7 === 0) });
  const all = await sheet.rows();
  expect(all.map((row) => row.row_id)).toEqual(ids.filter((_, n) => n % 7 !== 0));
  expect(new Set(all.flatMap((row) => Object.values(row.cells).map((cell) => cell.status))).size).toBe(6);

  const statuses = fc.subarray<string>([...CELL_STATUSES], { minLength: 1 });
  const action_instance_id = fc.constantFrom(...sheet.steps.map(({ id }) => id));
  const filter = fc.record(
    { action_instance_id, is: statuses, is_not: statuses },
    { requiredKeys: ['action_instance_id'] },
  );
  const query = fc.record({
    status_filters: fc.array(filter, { maxLength: 2 }),
    row_ids: fc.option(fc.shuffledSubarray([...ids, randomUUID()]), { nil: undefined, freq: 2 }),
    page_no: fc.integer({ min: 1, max: 4 }),
    page_size: fc.oneof(fc.integer({ min: 1, max: 15 }), fc.integer({ min: 1, max: 200 })),
  });

  await fc.assert(
    fc.asyncProperty(query, async (body) => {
      const { status_filters, row_ids = ids, page_no, page_size } = body;
      const matching = all.filter(
        ({ row_id, cells }) =>
          row_ids.includes(row_id) &&
          status_filters.every(({ action_instance_id: id, is, is_not = [] }) => {
            return (is?.includes(cells[id]?.status) ?? true) && !is_not.includes(cells[id]?.status);
          }),
      );
      const rows = matching.slice((page_no - 1) * page_size, page_no * page_size);
      expect(await sheet.post('/rows/list', body)).toEqual({ rows, total_count: matching.length, page_no, page_size });
    }),
    { seed: 4, numRuns: 200 },
  );
});
