import { Rows } from '../../src/engine/rows';
import { Columns } from '../../src/engine/columns';
import { idleContext } from '../engine/support';
import { injectedClock } from '../support/clock';
import { expectFailure } from '../support/problems';
import { limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { filter, picked, valuesOf } from './support';

const PEOPLE = [
  { n: 0, 'Full Name': 'Zoë Ångström', extra: { tags: ['VIP'], city: 'Oslo' } },
  { n: 1, 'Full Name': 'Ann "50%" Lee' },
  { n: '20', 'Full Name': '{{input.n}}' },
  { n: 3, 'Full Name': '' },
];

async function people() {
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: [N_COLUMN, 'Full Name', { name: 'extra', type: 'json' }], steps: [] });
  return { sheet, ids: await sheet.addRows(PEOPLE, 'none') };
}

test('a search finds text in any value and any letter case, and not in names or in what is stored around them', async () => {
  const { sheet } = await people();
  const found = (search: string) => picked(sheet, { search });
  expect(await found(' ZOE\u0308 åNG ')).toEqual([0]);
  expect(await found('vip')).toEqual([0]);
  expect(await found('"50%"')).toEqual([1]);
  expect(await found('20')).toEqual(['20']);
  for (const text of ['tags', 'full', 'pending', '.*', 'null']) expect(await found(text)).toEqual([]);
  expect(await found('')).toHaveLength(4);
  await sheet.delete('/inputs/extra');
  expect(await found('vip')).toEqual([]);
});

test('filters name an input in any of three ways, take their values as plain text, and must all hold', async () => {
  const { sheet, ids } = await people();
  for (const variable of ['{{input.full_name}}', '.full_name', 'Full Name']) {
    expect(await picked(sheet, filter(variable, 'starts with', 'ann', 'ZO'))).toEqual([0, 1]);
  }
  expect(await picked(sheet, filter('.full_name', 'is', '{{input.n}}'))).toEqual(['20']);
  expect(await picked(sheet, filter('.extra.city', 'is empty'))).toEqual([1, '20', 3]);
  expect(await picked(sheet, filter('n', 'is', 20, '3.0'))).toEqual(['20', 3]);
  const filters = [...filter('n', 'greater than', '0').filters, ...filter('Full Name', 'is not empty').filters];
  expect(await picked(sheet, { filters })).toEqual([1, '20']);
  expect(await picked(sheet, { filters, search: 'lee' })).toEqual([1]);
  expect(await picked(sheet, { filters, row_ids: ids.slice(2) })).toEqual(['20']);
});

test('a selector that is empty or makes no sense deletes nothing', async () => {
  const { sheet } = await people();
  await sheet.post('/actions/add', { action_id: 'filter' });
  const refused: [object, string][] = [
    [{}, 'delete-all'],
    [{ filters: [], row_status: [], status_filters: [], search: '  ' }, 'delete-all'],
    [{ status_filters: [{ action_instance_id: 'filter_1', is_not: [] }] }, 'delete-all'],
    [filter('n', 'contains', ''), 'not blank'],
    [filter('{{input.nope}}', 'is empty'), 'an input of this sheet'],
    [filter('{{filter_1.n}}', 'is empty'), 'an input of this sheet'],
    [filter('n', 'is not'), 'at least one'],
    [filter('n', 'less than', 'ten'), 'a number'],
    [filter('n', 'resembles', '1'), 'must be one of'],
    [{ created_at: { operator: 'is after', values: ['yesterday'] } }, 'a date'],
    [{ created_at: { operator: 'is between', values: ['2030-01-01'] } }, 'exactly 2'],
    [{ row_status: ['done'] }, 'must be one of'],
  ];
  for (const [body, words] of refused) expectFailure(await sheet.request('POST', '/rows/delete', body), 400, words);
  expect(await sheet.post('/rows/delete', { row_ids: [] })).toEqual({ rows_deleted: 0 });
  expect(await sheet.post('/rows/delete', { row_ids: [], search: 'a' })).toEqual({ rows_deleted: 0 });
  expect(await picked(sheet)).toHaveLength(4);
});

test('created_at picks rows by when they were added', async () => {
  const clock = await injectedClock('2030-01-01T00:00Z');
  const { api } = await startTestServer(clock.store('workflows'));
  const sheet = await api.build({ columns: [N_COLUMN], steps: [] });
  for (const n of [1, 2, 3]) {
    await clock.set(`2030-01-0${n}T00:00Z`);
    await sheet.addRows([{ n }], 'none');
  }
  const added = (operator: string, ...values: string[]) => picked(sheet, { created_at: { operator, values } });
  expect(await added('is after', '2030-01-02')).toEqual([3]);
  expect(await added('is before', '2030-01-02T01:00+01:00')).toEqual([1]);
  expect(await added('is between', '2030-01-03', '2030-01-02')).toEqual([2, 3]);
});

test('a search pages through a long sheet, and a delete takes the same rows, out of their limiter too', async () => {
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep({ requests: '1', per: 'day' })] });
  const waiting = async () => (await sheet.steps[0].get('/limiter')).waiting;
  await sheet.addRows(numberedRows(600));
  await sheet.addRows(numberedRows(600, 600), 'none');
  await until(async () => (await waiting()) === 599, 'the rows to wait');
  const withSeven = range(1200).filter((n) => `${n}`.includes('7'));

  const page = await sheet.post('/rows/list', { search: '7', page_no: 3, page_size: 50 });
  expect([page.total_count, valuesOf(page.rows)]).toEqual([withSeven.length, withSeven.slice(100, 150)]);
  expect((await sheet.post('/rows/list', { row_status: ['pending', 'complete'] })).total_count).toBe(601);

  const going = withSeven.filter((n) => n < 600);
  const { rows_deleted } = await sheet.post('/rows/delete', { search: '7', row_status: ['running'] });
  expect([rows_deleted, await waiting()]).toEqual([going.length, 599 - going.length]);
  expect(valuesOf(await sheet.rows())).toEqual(range(1200).filter((n) => !going.includes(n)));
  const status_filters = [{ action_instance_id: 'rate_limiter_1', is: ['complete'] }];
  expect(await sheet.post('/rows/delete', { status_filters })).toEqual({ rows_deleted: 1 });
});

test('a search that nobody waits for reads no further', async () => {
  const { context, newSheet } = idleContext();
  const [rows, sheet] = [new Rows(context), await newSheet()];
  await new Columns(context).add(sheet, [{ name: 'n', type: 'number' }]);
  await rows.add(sheet, { rows: numberedRows(1) });
  await expect(rows.list(sheet, { search: '0' }, AbortSignal.abort(new Error('gone')))).rejects.toThrow('gone');
});
