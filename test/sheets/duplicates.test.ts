import pino from 'pino';
import { Engine } from '../../src/engine/engine';
import type { DuplicateView } from '../../src/engine/views';
import { onCleanup } from '../support/cleanup';
import { expectFailure, when } from '../support/problems';
import { letters, startMailing } from './support';

const NAMES = ['sent', 'failed', 'filtered', 'unknown', 'deleted', 'waiting'];
const CHANGED = letters(...NAMES.map((name) => `${name} new`), 'fresh new');
const told = (duplicates: DuplicateView[]) =>
  duplicates.map(({ standing, differs, updated }) =>
    [standing, differs && 'differs', updated && 'updated'].filter(Boolean).join(' '),
  );

/** A row in each state, named after it. The limiter is left paused. */
async function everyState() {
  const mailing = await startMailing({
    before: [{ action_id: 'filter', inputs: { path_conditions: when('.text', 'is not', 'stop') } }],
    script: ({ json }) => (json.text === 'lost' ? 'reset' : { status: json.text === 'typo' ? 422 : 200 }),
  });
  const ids = await mailing.sheet.addRows(letters('sent', 'failed typo', 'filtered stop', 'unknown lost', 'deleted'));
  await mailing.sheet.finished();
  await mailing.sheet.post('/rows/delete', { row_ids: [ids[4]] });
  await mailing.hold(letters('waiting'));
  async function sentSince() {
    await mailing.gate.post('/resume');
    return (await mailing.arrived()).slice(4).sort();
  }
  return { ...mailing, sentSince };
}

test.each([
  ['skip', [], ['fresh new', 'waiting hi']],
  ['update', [1, 2, 5], ['failed new', 'filtered new', 'fresh new', 'waiting new']],
  ['resend', [0, 1, 2, 5], ['failed new', 'filtered new', 'fresh new', 'sent new', 'waiting new']],
])('%s does what its dry run says, once', async (on_duplicate, taking: number[], calls) => {
  const { sheet, sentSince } = await everyState();
  const [before, body] = [await sheet.rows(), { rows: CHANGED, on_duplicate, run_after_add: 'all' }];
  const dry = await sheet.post('/rows', { ...body, dry_run: true });
  expect(await sheet.rows()).toEqual(before);
  const standings = ['sent', 'failed', 'filtered', 'may_have_arrived', 'gone', 'waiting'];
  expect(told(dry.duplicates)).toEqual(
    standings.map((one, n) => (one === 'gone' ? one : `${one} differs${taking.includes(n) ? ' updated' : ''}`)),
  );
  expect(dry).toMatchObject({ row_count: 1, row_ids: [], rows_queued_for_run: calls.length - 1 });

  expect({ ...(await sheet.post('/rows', body)), row_ids: [] }).toEqual(dry);
  expect(await sentSince()).toEqual(calls);
  expect((await sheet.post('/rows', body)).rows_queued_for_run).toBe(0);
});

test('with no run_after_add, rows that are to go again are pending, and a complete one keeps its results', async () => {
  const { sheet, sentSince } = await everyState();
  const [before] = await sheet.rows();
  await sheet.post('/rows', { rows: CHANGED.slice(0, 3), on_duplicate: 'resend' });
  const rows = await sheet.rows();
  expect(rows.slice(0, 3).map((row) => row.row_status)).toEqual(Array(3).fill('pending'));
  expect(rows[0].cells).toEqual(before.cells);
  await sheet.post('/run-all');
  expect(await sentSince()).toEqual(['failed new', 'filtered new', 'sent new', 'waiting hi']);
});

test('the first row with a value counts, in a request and over the batches of an import', async () => {
  const { sheet, keysOf, api } = await startMailing();
  await sheet.addRows(letters('ann old', 'bob old'), 'none');
  const send = (offset: number, ...lines: string[]) =>
    sheet.post('/rows', {
      rows: letters(...lines),
      on_duplicate: 'update',
      import: { import_id: 'a', total_rows: 8, offset },
    });
  const first = await send(0, 'ann 1', 'bob old', 'cy 1', 'ann 2', 'cy 2');
  expect(told(first.duplicates)).toEqual(['waiting differs updated', '', 'repeat differs', 'repeat differs']);
  expect(first.duplicates.map(({ index }) => index)).toEqual([0, 1, 3, 4]);
  expect(told((await send(5, 'ann 3', 'bob 3', 'cy 3')).duplicates)).toEqual(Array(3).fill('repeat differs'));
  expect((await sheet.rows()).map(({ inputs }) => inputs.text)).toEqual(['1', 'old', '1']);
  expect(await sheet.get('/imports')).toMatchObject([{ rows_added: 1, rows_duplicate: 7, rows_updated: 1 }]);

  await api.delete(`/workflows/${sheet.id}`);
  expect(await keysOf(sheet)).toEqual([]);
});

test('numbers that start with + are compared by their digits, and another spelling mends a failed row', async () => {
  const { sheet, arrived } = await startMailing({ script: ({ json }) => ({ status: / /.test(json.to) ? 422 : 200 }) });
  const add = (...numbers: string[]) =>
    sheet.post('/rows', {
      rows: numbers.map((to) => ({ to, text: 'hi' })),
      on_duplicate: 'resend',
      run_after_add: 'all',
    });
  expect((await add('+1 555 010 0001', '+1(555)010-0001', '15550100001', '+15550100001x')).row_count).toBe(3);
  await arrived();
  expect(told((await add('+15550100001')).duplicates)).toEqual(['failed differs updated']);
  expect((await arrived()).slice(3)).toEqual(['+15550100001 hi']);
  expect(told((await add('+1.555.010.0001')).duplicates)).toEqual(['']);
});

describe('a unique value', () => {
  const freeAmong = async (sheet, ...names: string[]) => {
    const { duplicates } = await sheet.post('/rows', { rows: letters(...names), dry_run: true });
    return names.filter((name) => !duplicates.some(({ row }) => row.to === name));
  };

  test.each([
    [undefined, ['failed', 'filtered', 'waiting']],
    [true, []],
    [false, ['sent', 'failed', 'filtered', 'unknown', 'waiting']],
  ])('with keep_unique %s, a delete frees %j', async (keep_unique, free) => {
    const { sheet } = await everyState();
    await sheet.post('/rows/delete-all', { keep_unique });
    expect(await freeAmong(sheet, ...NAMES)).toEqual(free);
  });

  test('stays taken when its row is deleted as its call leaves', async () => {
    const { sheet, destination } = await startMailing();
    const [ann] = await sheet.addRows(letters('ann'), 'none');
    const deleted = new Promise((resolve) =>
      destination.replyWith(async () => resolve(await sheet.post('/rows/delete', { row_ids: [ann] }))),
    );
    await sheet.post('/run-all');
    expect(await deleted).toEqual({ rows_deleted: 1 });
    expect(await freeAmong(sheet, 'ann')).toEqual([]);
  });

  test('stays taken when it is edited after the row was sent, and the old file does not undo the edit', async () => {
    const { sheet, edit, arrived } = await startMailing();
    const [ann, bob] = await sheet.addRows(letters('ann', 'bob typo'));
    await arrived();
    await edit(ann, { to: 'anne' });
    await edit(bob, { to: 'rob' });
    expect(await freeAmong(sheet, 'ann', 'anne', 'bob', 'rob')).toEqual(['bob']);
    expect(told((await sheet.post('/rows', { rows: letters('ann new'), on_duplicate: 'resend' })).duplicates)).toEqual([
      'gone',
    ]);
    expectFailure(await edit(bob, { to: 'ann' }), 409, 'taken');
    expect((await edit(ann, { to: 'ann' })).status).toBe(200);
  });
});

test('repeats are counted, and remove_repeats keeps the row that got furthest', async () => {
  const { sheet, hold, gate } = await startMailing({ isUnique: false });
  await sheet.addRows(letters('ann pending', 'bob pending', 'cy first', 'cy second'), 'none');
  await sheet.addRows(letters('ann typo', 'ann hi', 'ann again'));
  await sheet.finished();
  await hold(letters('bob waiting', 'ann waiting'));
  const unique = { name: 'to', type: 'string', unique: true };
  expect((await sheet.request('POST', '/inputs', [unique])).body.message).toContain('6 rows repeat');

  await sheet.post('/inputs', [{ ...unique, remove_repeats: true }]);
  expect((await sheet.rows()).map(({ inputs }) => `${inputs.to} ${inputs.text}`)).toEqual([
    'cy first',
    'ann hi',
    'bob waiting',
  ]);
  expect(await gate.get('/limiter')).toMatchObject({ waiting: 1 });
  expect((await sheet.post('/rows', { rows: letters('ann', 'bob', 'cy') })).row_count).toBe(0);
});

test('when a run gets unique_by, a repeat that may have arrived stands for its value, and not one that was filtered', async () => {
  const { sheet, store, arrived } = await startMailing({
    before: [{ action_id: 'filter', inputs: { path_conditions: when('.text', 'is not', 'stop') } }],
    script: ({ json }) => (json.text === 'lost' ? 'reset' : { status: 200 }),
    isUnique: false,
  });
  await sheet.addRows(letters('ann stop', 'ann lost'));
  await sheet.finished();
  const engine = new Engine(store, pino({ enabled: false }));
  onCleanup(() => engine.stopWork());
  const { columns, uniqueRows } = engine;
  await columns.add(sheet.id, [{ name: 'to', type: 'string', unique: true }], uniqueRows.settlingRepeats(sheet.id));

  await sheet.post('/rows', { rows: letters('ann new'), on_duplicate: 'update', run_after_add: 'all' });
  expect(await arrived()).toEqual(['ann lost']);
});

test('running one step does not complete a row whose new values are still to be resent', async () => {
  const { sheet, arrived } = await startMailing({
    before: [{ action_id: 'filter', inputs: { path_conditions: when('.text', 'is not', 'stop') } }],
  });
  const row_ids = await sheet.addRows(letters('ann old'));
  await sheet.finished();
  await sheet.post('/rows', { rows: letters('ann new'), on_duplicate: 'resend' });
  await sheet.step('filter_1').post('/run', { row_ids });
  await sheet.finished();

  await sheet.post('/run-all');
  expect(await arrived()).toEqual(['ann old', 'ann new']);
});

test('with no unique column, skip_same leaves out rows that equal one which was sent or is still to go', async () => {
  const { sheet } = await startMailing({ isUnique: false });
  await sheet.addRows(letters('ann', 'bob typo'));
  await sheet.finished();
  await sheet.addRows(letters('cy'), 'none');
  const rows = [...letters('ann', 'bob typo', 'ann other', 'di', 'di'), { text: 'hi ', to: 'cy', extra: '' }];
  async function sameLines(dry_run: boolean) {
    const lines: number[] = [];
    for (const offset of [0, 2, 4]) {
      const batch = { import_id: 'a', total_rows: 6, offset, added_inputs: ['extra'] };
      const reply = await sheet.post('/rows', {
        rows: rows.slice(offset, offset + 2),
        skip_same: true,
        dry_run,
        import: batch,
      });
      lines.push(...reply.same.map(({ index }) => offset + index));
    }
    return lines;
  }
  expect(await sameLines(true)).toEqual([0, 5]);
  await sheet.post('/inputs', [{ name: 'extra', type: 'string' }]);
  expect(await sameLines(false)).toEqual([0, 5]);
  expect(await sheet.get('/imports')).toMatchObject([{ rows_added: 4, rows_duplicate: 2 }]);
});
