import { codesOf, expectFailure, when } from '../support/problems';
import { callStep, range } from '../support/server';
import { until } from '../support/wait';
import { letters, startMailing } from './support';

const notStop = { action_id: 'filter', inputs: { path_conditions: when('.text', 'is not', 'stop') } };

test('an edit is checked as a new row is, and a refused one changes nothing', async () => {
  const { sheet, edit } = await startMailing();
  const [ann] = await sheet.addRows(letters('ann', 'bob'), 'none');
  const before = await sheet.rows();
  const refused = await edit(ann, { text: {}, other: 1 });
  expect(codesOf(refused.body.errors)).toEqual(['other:unknown_field', 'text:invalid_value']);
  expectFailure(await edit(ann, { to: ' ' }), 400, 'must have a value');
  expectFailure(await edit(ann, { to: 'bob' }), 409, 'taken by row 2');
  expectFailure(await edit(ann, { text: 'x'.repeat(262_130) }), 400, 'a row may have');
  expectFailure(await edit('nobody', {}), 404, 'no row');
  expect(await sheet.rows()).toEqual(before);

  expect((await edit(ann, { TEXT: 'hello' })).body.data).toEqual({
    ...before[0],
    inputs: { to: 'ann', text: 'hello' },
  });
});

test('a failed row is mended and sent alone, under a new id, and a call that completed is not repeated', async () => {
  const { sheet, edit, arrived, destination } = await startMailing();
  const first = callStep(destination.url, { body_json: { to: '{{input.to}}', text: 'first' }, body: null });
  await sheet.post('/actions/add', { action_id: 'http_api_call', after: 'rate_limiter_1' });
  await sheet.step('http_api_call_2').configure(first.inputs);
  const [ann] = await sheet.addRows(letters('ann typo', 'bob typo'));
  await arrived();

  expect((await edit(ann, { text: 'hi' })).body.data.row_status).toBe('has_failures');
  expect(await arrived()).toHaveLength(4);
  expect(await sheet.post('/run-failed', { row_ids: [ann] })).toEqual({ rows_queued: 1 });
  expect((await arrived()).slice(4)).toEqual(['ann hi']);
  expect(new Set(destination.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(5);
});

test('a waiting row keeps its place, goes to the back of its new lane, or is ended by a filter', async () => {
  const { sheet, edit, hold, gate, arrived } = await startMailing({ before: [notStop], limiter: { key: '.group' } });
  const [ann, bob, cy] = await hold(letters('ann hi x', 'bob hi x', 'cy hi x', 'di hi x', 'ed hi y'));
  await edit(ann, { text: 'mended' });
  await edit(bob, { group: 'y' });
  expect((await edit(cy, { text: 'stop' })).body.data).toMatchObject({
    row_status: 'complete',
    cells: { filter_1: { status: 'condition_not_met' } },
  });
  expect((await sheet.rows()).map(({ cells }) => cells.rate_limiter_1?.position)).toEqual([1, 2, undefined, 2, 1]);
  expect(await gate.get('/limiter')).toMatchObject({ waiting: 4 });

  await gate.post('/resume');
  expect((await arrived()).sort()).toEqual(['ann mended', 'bob hi', 'di hi', 'ed hi']);
});

test('a waiting row takes its new zone, and fails if there is no such zone', async () => {
  const hour = (new Date().getUTCHours() + 2) % 24;
  const time = (minute: string) => `${`${hour}`.padStart(2, '0')}:${minute}`;
  const limiter = { timezone: 'UTC', row_timezone: '{{input.group}}', send_hours: `${time('00')}-${time('30')}` };
  const { sheet, edit, waiting } = await startMailing({ limiter });
  const [ann, bob] = await sheet.addRows(letters('ann hi Etc/GMT+3', 'bob hi Etc/GMT+3'));
  await waiting(2);
  await edit(ann, { group: 'Etc/GMT+5' });
  await edit(bob, { group: 'Nowhere/Else' });

  const zones = async () => (await sheet.rows()).map((row) => row.cells.rate_limiter_1?.timezone ?? row.row_status);
  await until(async () => (await zones()).join() === 'Etc/GMT+5,has_failures', 'the new zone and the failure');
  await waiting(1);
});

test('a mended row meets its conditions again', async () => {
  const { sheet, edit, arrived } = await startMailing({ before: [notStop] });
  await sheet.step('http_api_call_1').patch('', { run_if: { conditions: when('.text', 'is not', 'skip') } });
  const [ann, bob, cy, di] = await sheet.addRows(letters('ann typo', 'bob stop', 'cy skip', 'di stop'));
  await arrived();
  const statusAfter = async (id: string, text: string) => (await edit(id, { text })).body.data.row_status;

  expect(await statusAfter(ann, 'stop')).toBe('has_failures');
  expect([await statusAfter(bob, 'hi'), await statusAfter(cy, 'hi')]).toEqual(['pending', 'pending']);
  expect((await edit(di, { group: 'x' })).body.data.row_status).toBe('complete');
  await sheet.post('/run-failed');
  await sheet.post('/run-all');
  expect((await arrived()).sort()).toEqual(['ann typo', 'bob hi', 'cy hi']);
});

test('a row in a delay keeps its time', async () => {
  const { sheet, edit, destination } = await startMailing({
    before: [notStop, { action_id: 'delay_step', inputs: { time: '3600' } }],
  });
  const [ann] = await sheet.addRows(letters('ann'));
  await until(async () => (await sheet.rows())[0].cells.delay_step_1.status === 'running', 'the delay');
  expect((await edit(ann, { text: 'mended' })).body.data.cells.delay_step_1.status).toBe('running');
  expect((await edit(ann, { text: 'stop' })).body.data.row_status).toBe('complete');
  expect(destination.calls).toEqual([]);
});

test('a row in flight is a 409', async () => {
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const { sheet, edit, destination, arrived } = await startMailing({ script: () => answered });
  const [ann] = await sheet.addRows(letters('ann'));
  await destination.received(1);
  expectFailure(await edit(ann, { text: 'late' }), 409, 'being sent');
  answer();
  expect(await arrived()).toEqual(['ann hi']);
  expect((await edit(ann, { text: 'late' })).body.data).toMatchObject({ row_status: 'complete', sent: true });
});

test('a row of a batch that may have arrived is a 409 while the batch waits to go again', async () => {
  const call = { body: null, batch_size: '5', batch_item: '{{input.text}}', safe_to_repeat: 'true' };
  const { edit, hold, gate, waiting, destination } = await startMailing({ call });
  const [ann] = await hold(letters('ann', 'bob'));
  destination.replyWith(() => gate.post('/pause').then(() => 'reset' as const));
  await gate.post('/resume');
  await destination.received(1);
  await waiting(2);
  expectFailure(await edit(ann, { text: 'late' }), 409, 'batch');
});

test('edits that race with releases are either sent or refused, and the row goes once', async () => {
  const { sheet, edit, hold, gate, arrived } = await startMailing({ limiter: { key: '.group' } });
  const ids = await hold(range(40).map((n) => ({ to: `${n}`, text: '0', group: `${n % 2}` })));
  await gate.post('/resume');
  const lastTaken = await Promise.all(
    ids.map(async (id) => {
      for (let text = 1; ; text++) {
        const { status, body } = await edit(id, { text: `${text}` });
        // An edit that finds the row through may have come just before its release, or just after its call.
        if (status === 409) return [text - 1];
        if (body.data.row_status === 'complete') return [text - 1, text];
      }
    }),
  );
  const sent = (await arrived()).map((line) => line.split(' ').map(Number));
  expect(sent.map(([to]) => to).sort((a, b) => a - b)).toEqual(range(40));
  expect(sent.filter(([to, text]) => !lastTaken[to].includes(text))).toEqual([]);
  expect((await sheet.get('/summary')).rows.complete).toBe(40);
});

test('a rerun keeps the results while the row waits and when it is stopped, and then sends under a new id', async () => {
  const { sheet, gate, waiting, arrived, destination } = await startMailing({ script: (_, n) => ({ body: { n } }) });
  await sheet.addRows(letters('ann'));
  const [before] = await sheet.finished();
  const cell = async () => (await sheet.rows())[0].cells.http_api_call_1;
  await gate.post('/pause');
  await sheet.post('/run-all', { rerun: true });
  await waiting(1);
  expect(await cell()).toEqual({ status: 'queued', outputs: before.cells.http_api_call_1.outputs });
  await sheet.post('/stop');
  expect(await sheet.rows()).toEqual([{ ...before, row_status: 'pending' }]);

  await gate.post('/resume');
  await sheet.post('/run-all');
  expect(await arrived()).toEqual(['ann hi', 'ann hi']);
  expect((await cell()).outputs).toMatchObject({ n: 1 });
  expect(new Set(destination.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(2);
});
