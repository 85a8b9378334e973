import { randomUUID } from 'node:crypto';
import type { Api, StepSpec } from '../support/api';
import { startDestination, type Script } from '../support/destination';
import { smallestGapMs } from '../support/pace';
import { expectFailure, when } from '../support/problems';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const FAST = { requests: '25', per: 'second' };

let api: Api;
beforeAll(async () => void ({ api } = await startTestServer()));

/** A limiter and a call, after any `earlier` steps. */
async function chain(rate: object, script?: Script, earlier: (url: string) => StepSpec[] = () => []) {
  const destination = await startDestination(script);
  const steps = [...earlier(destination.url), limiterStep(rate), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const limiter = sheet.step('rate_limiter_1');
  return {
    sheet,
    limiter,
    destination,
    sent: (path = '/') => destination.calls.filter(({ url }) => url === path).map(({ json }) => json.n),
    waiting: (count: number) =>
      until(async () => (await limiter.get('/limiter')).waiting === count, `${count} waiting`),
  };
}

/** Row 0 is through, and the others wait for tomorrow. */
async function backlog(rowCount: number, earlier?: (url: string) => StepSpec[]) {
  const built = await chain({ requests: '1', per: 'day' }, undefined, earlier);
  const ids = await built.sheet.addRows(numberedRows(1));
  await built.sheet.finished();
  ids.push(...(await built.sheet.addRows(numberedRows(rowCount - 1, 1))));
  await built.waiting(rowCount - 1);
  return { ...built, ids };
}

describe('starting rows', () => {
  test('first_10 and run-all start each row once, in order', async () => {
    const { sheet, sent } = await chain(FAST);
    const added = await sheet.post('/rows', { rows: numberedRows(13), run_after_add: 'first_10' });
    expect(added.rows_queued_for_run).toBe(10);
    await sheet.finished();

    expect(await sheet.post('/run', { first_10: true })).toEqual({ rows_queued: 0 });
    const racing = await Promise.all(range(4).map(() => sheet.post('/run-all')));
    expect(racing.reduce((sum, { rows_queued }) => sum + rows_queued, 0)).toBe(3);
    await sheet.finished();
    expect(sent()).toEqual(range(13));
  });

  test('row_ids start in the order added, and not at all if one is unknown', async () => {
    const { sheet, sent } = await chain(FAST);
    const [a, b, c] = await sheet.addRows(numberedRows(3), 'none');
    const unknown = randomUUID();

    expectFailure(await sheet.request('POST', '/run', { row_ids: [b, unknown] }), 404, unknown);
    expect(await sheet.post('/run', { row_ids: [c, a, c] })).toEqual({ rows_queued: 2 });
    expect((await sheet.finished()).map((row) => row.row_status)).toEqual(['complete', 'pending', 'complete']);
    expect(sent()).toEqual([0, 2]);
  });

  test('rerun repeats finished rows as new calls, behind the waiting ones, which it leaves alone', async () => {
    const { sheet, limiter, destination, sent, waiting } = await backlog(3);

    expect(await sheet.post('/run-all', { rerun: true })).toEqual({ rows_queued: 1 });
    await waiting(3);
    expect((await sheet.rows())[0].cells.rate_limiter_1).toMatchObject({ position: 3, outputs: { released_at: '' } });
    await limiter.configure(FAST);
    await sheet.finished();
    expect(sent()).toEqual([0, 1, 2, 0]);
    expect(new Set(destination.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(4);
  });

  test('run-failed repeats only the failed cells, through the limiter', async () => {
    const refuseSome: Script = ({ url, json }) => ({ status: url === '/' && json.n > 0 ? 400 : 200 });
    const { sheet, limiter, destination, sent, waiting } = await chain(FAST, refuseSome, (url) => [
      callStep(`${url}/a`),
    ]);
    await sheet.addRows(numberedRows(3));
    const before = await sheet.finished();
    expect(await sheet.post('/run-all')).toEqual({ rows_queued: 0 });

    destination.replyWith(() => {});
    await limiter.post('/pause');
    expect(await sheet.post('/run-failed')).toEqual({ rows_queued: 2 });
    await waiting(2);
    await limiter.post('/resume');

    const after = await sheet.finished();
    expect(after.map((row) => row.row_status)).toEqual(['complete', 'complete', 'complete']);
    expect(after.map((row) => row.cells.rate_limiter_1)).toEqual(before.map((row) => row.cells.rate_limiter_1));
    expect([sent('/a').sort(), sent().slice(3)]).toEqual([range(3), [1, 2]]);
  });

  test('rows that failed at an unconfigured limiter go once it is set', async () => {
    const { sheet, limiter, sent } = await chain({});
    await sheet.addRows(numberedRows(3));
    await sheet.finished();

    await limiter.configure(FAST);
    expect(await sheet.post('/run-failed')).toEqual({ rows_queued: 3 });
    await sheet.finished();
    expect(sent()).toEqual(range(3));
  });
});

describe('while rows wait', () => {
  test('stop keeps finished cells, and a later run goes on from there', async () => {
    const { sheet, limiter, sent } = await backlog(4, (url) => [callStep(`${url}/a`)]);

    expect(await sheet.post('/stop')).toEqual({ rows_stopped: 3 });
    expect((await sheet.rows()).slice(1).map((row) => [row.row_status, Object.keys(row.cells)])).toEqual(
      range(3).map(() => ['pending', ['http_api_call_1']]),
    );
    expect(await limiter.get('/limiter')).toMatchObject({ waiting: 0, released: 1, drains_at: null });

    await limiter.configure(FAST);
    expect(await sheet.post('/run-all')).toEqual({ rows_queued: 3 });
    await sheet.finished();
    expect([sent('/a').sort(), sent()]).toEqual([range(4), range(4)]);
  });

  test('stopping and starting over and over sends every row once, in order', async () => {
    const { sheet, destination, sent } = await chain(FAST, () => ({ delayMs: 30 }));
    await sheet.addRows(numberedRows(24));
    for (const count of [2, 6, 10, 14, 18]) {
      await destination.received(count);
      await sheet.post('/stop');
      await sheet.post('/run-all');
    }

    const rows = await sheet.finished();
    expect(sent()).toEqual(range(24));
    expect(
      smallestGapMs(rows.map((row) => row.cells.rate_limiter_1.outputs!.released_at as string)),
    ).toBeGreaterThanOrEqual(40);
  });

  test('stop takes a row out of a delay, which cannot be deleted until then', async () => {
    const sheet = await api.build({ steps: [{ action_id: 'delay_step', inputs: { time: '999' } }] });
    await sheet.addRows([{}]);
    await until(async () => (await sheet.get('/summary')).cells.delay_step_1.running, 'the delay to begin');

    expectFailure(await sheet.steps[0].request('DELETE', ''), 409, 'waiting at "Delay"');
    expect(await sheet.post('/stop')).toEqual({ rows_stopped: 1 });
    await sheet.steps[0].configure({ time: '0' });
    await sheet.post('/run-all');
    expect(await sheet.finished()).toMatchObject([{ cells: { delay_step_1: { status: 'complete' } } }]);
  });

  test('deleted rows give up their places and use no slot', async () => {
    const { sheet, limiter, sent, ids } = await backlog(5);

    await sheet.post('/rows/delete', { row_ids: [ids[1], ids[3]] });
    expect((await sheet.rows()).map((row) => row.cells.rate_limiter_1.position)).toEqual([undefined, 1, 2]);
    await limiter.configure(FAST);
    await sheet.finished();
    expect(sent()).toEqual([0, 2, 4]);
    expect(await limiter.get('/limiter')).toMatchObject({ waiting: 0, released: 3 });
  });

  test('a pause outlasts a change of rate', async () => {
    const { sheet, limiter, sent } = await backlog(3);
    const paused = { waiting: 2, in_flight: 0, released: 1, paused: true, paused_reason: null, paused_lanes: 0 };
    const noTimes = { held_until: null, held_reason: null, next_release_at: null, drains_at: null };

    expect(await limiter.post('/pause')).toEqual({ ...paused, ...noTimes, waiting_for: 'paused' });
    await limiter.configure(FAST);
    expect((await sheet.rows())[1].cells.rate_limiter_1).toMatchObject({
      waiting_for: 'paused',
      expected_release_at: null,
    });
    expect(await limiter.post('/resume')).toMatchObject({ paused: false });
    await sheet.finished();
    expect(sent()).toEqual(range(3));
  });

  test('their limiter cannot be moved, deleted or given another key', async () => {
    const { sheet, limiter } = await backlog(2);
    const edits = [
      ['PATCH', '', { inputs: { key: '.n', requests: '2' } }],
      ['PATCH', '/move', { after: 'http_api_call_1' }],
      ['DELETE', '', undefined],
    ] as const;
    const graph = await sheet.get('/actions/graph');

    for (const [method, path, body] of edits) expectFailure(await limiter.request(method, path, body), 409, 'waiting');
    expect(await sheet.get('/actions/graph')).toEqual(graph);
    await limiter.configure({ key: null });
    await sheet.post('/rows/delete-all');
    for (const [method, path, body] of edits) expect((await limiter.request(method, path, body)).status).toBe(200);
  });

  test('a step that is added or changed applies to them', async () => {
    const { sheet, limiter, destination, sent } = await backlog(4);

    await sheet.post('/actions/add', { action_id: 'filter', after: limiter.id });
    await sheet.step('filter_1').configure({ path_conditions: when('.n', 'is not', '2') });
    await sheet.step('http_api_call_1').configure({ endpoint: `${destination.url}/new` });
    await limiter.configure(FAST);
    await sheet.finished();
    expect([sent(), sent('/new')]).toEqual([[0], [1, 3]]);
  });

  test('a new exclude lets the matching ones go at once, with no slot', async () => {
    const { sheet, limiter, sent } = await backlog(5);

    await limiter.configure({ exclude: when('.n', 'is', '1', '3') });
    await until(async () => (await sheet.get('/summary')).rows.complete === 3, 'the excluded rows');
    expect(sent().sort()).toEqual([0, 1, 3]);
    expect((await sheet.rows()).flatMap((row) => row.cells.rate_limiter_1.position ?? [])).toEqual([1, 2]);
    expect(await limiter.get('/limiter')).toMatchObject({ waiting: 2, released: 1 });
  });
});

test('what an exclude reads cannot be deleted or moved behind it', async () => {
  const { sheet, limiter } = await chain(FAST, undefined, (url) => [callStep(url)]);
  const lookUp = sheet.step('http_api_call_1');
  await limiter.configure({ exclude: when('.n', 'is not', '{{http_api_call_1.id}}') });

  expectFailure(await sheet.request('DELETE', '/inputs/n'), 409, '"Rate Limiter". Exclude refers to "{{input.n}}"');
  expectFailure(await lookUp.request('DELETE', ''), 409, '{{http_api_call_1.id}}');
  expectFailure(await limiter.request('PATCH', '/move', { after: 'input' }), 409, '{{http_api_call_1.id}}');
  await limiter.configure({ exclude: null });
  await sheet.delete('/inputs/n');
  await lookUp.delete();
});
