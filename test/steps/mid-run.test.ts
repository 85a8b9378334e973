import { Store } from '../../src/store/store';
import type { Api } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { startDestination, type Script } from '../support/destination';
import { smallestGapMs } from '../support/pace';
import { when } from '../support/problems';
import { SAVE, startProxy } from '../support/proxy';
import { freshStore, redisUrl } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { HEAVY_TEST_MS, until } from '../support/wait';

const FAST = { requests: '25', per: 'second' };

const store = freshStore();
let api: Api;
beforeAll(async () => void ({ api } = await startTestServer(new Store(store, 'workflows'))));

/** A limiter, which is paused, and a call. */
async function pausedChain(script?: Script) {
  const destination = await startDestination(script);
  const steps = [limiterStep(FAST), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const limiter = sheet.step('rate_limiter_1');
  await limiter.post('/pause');
  return {
    sheet,
    limiter,
    destination,
    call: sheet.step('http_api_call_1'),
    sent: () => destination.calls.map(({ json }) => json.n),
    counts: async () => (await sheet.get('/summary')).rows,
    waiting: (count: number) =>
      until(async () => (await limiter.get('/limiter')).waiting === count, `${count} waiting`),
  };
}

describe('while run-all is starting', () => {
  const ROWS = 1500;

  /** A second server gets the request, and does not hear that its first rows are saved until `answer` is called. */
  async function starting() {
    const built = await pausedChain();
    await built.sheet.addRows(numberedRows(ROWS), 'none');
    useTimings({ redisTimeoutMs: HEAVY_TEST_MS });
    const proxy = await startProxy(redisUrl());
    const second = await startTestServer(new Store({ ...store, connection: proxy.url }, 'workflows'));
    const held = proxy.holdReply(SAVE);
    const answered = second.api.sheet(built.sheet.id).post('/run-all');
    const passOn = await held;
    onCleanup(passOn);
    expect((await built.counts()).running).toBeGreaterThan(0);
    function answer() {
      passOn();
      return answered;
    }
    return { ...built, answer };
  }

  test('a stop ends it, and no row is left running', async () => {
    const { sheet, answer, counts } = await starting();
    const { rows_stopped } = await sheet.post('/stop');

    expect(await answer()).toEqual({ rows_queued: rows_stopped });
    expect(rows_stopped).toBeLessThan(ROWS);
    expect(await counts()).toMatchObject({ pending: ROWS, running: 0 });
  });

  test('rows that are added are not run', async () => {
    const { sheet, answer, counts } = await starting();
    await sheet.addRows(numberedRows(5, ROWS), 'none');
    expect((await counts()).running).toBeLessThan(ROWS);

    expect(await answer()).toEqual({ rows_queued: ROWS });
    expect(await counts()).toMatchObject({ pending: 5, running: ROWS });
  });
});

test('run-failed puts the failed rows ahead of those that wait, in the order added, before it answers', async () => {
  const { sheet, limiter, destination, sent, waiting } = await pausedChain(() => ({ status: 422 }));
  await limiter.post('/resume');
  await sheet.addRows(numberedRows(3));
  await sheet.finished();
  await limiter.post('/pause');
  await sheet.addRows(numberedRows(3, 3));
  await waiting(3);
  destination.replyWith(() => {});

  await sheet.post('/run-failed');
  await limiter.post('/resume');
  await sheet.finished();
  expect(sent().slice(3)).toEqual(range(6));
});

describe('an edit that leaves a limiter with no call', () => {
  test.each([
    ['DELETE', '', undefined],
    ['PATCH', '/move', { after: 'input' }],
  ])('%s%s pauses it while rows wait, and says why', async (method, path, body) => {
    const { sheet, limiter, call, counts, waiting } = await pausedChain();
    await limiter.configure({ requests: '1', per: 'day' });
    await limiter.post('/resume');
    await sheet.addRows(numberedRows(4));
    await until(async () => (await counts()).complete === 1, 'the first row');
    await waiting(3);

    expect((await call.request(method, path, body)).body).toMatchObject({
      status: 200,
      warnings: [{ code: 'limiter_paused', message: expect.stringContaining('"Rate Limiter" is paused') }],
    });
    expect(await limiter.get('/limiter')).toMatchObject({
      waiting: 3,
      paused: true,
      paused_reason: expect.stringContaining('No call'),
    });
  });

  test('does not pause it when no row runs', async () => {
    const { limiter, call } = await pausedChain();
    await limiter.post('/resume');

    expect((await call.request('DELETE', '')).body.warnings).toBeUndefined();
    expect((await limiter.get('/limiter')).paused).toBe(false);
  });
});

describe('a step that is added during a run', () => {
  async function waitingAt(action_id: string, rowCount = 5) {
    const built = await pausedChain();
    const { sheet, limiter } = built;
    await sheet.addRows(numberedRows(rowCount));
    await built.waiting(rowCount);
    const step = sheet.step((await sheet.post('/actions/add', { action_id, after: limiter.id })).action_instance_id);
    await limiter.post('/resume');
    await until(async () => (await limiter.get('/limiter')).waiting_for === 'not_configured', 'the limiter to know');
    return { ...built, step };
  }

  test('keeps the running rows at the limiter until it is set up, and they then go at the pace', async () => {
    const { sheet, step, sent, limiter } = await waitingAt('filter');
    const waits = { status: 'rate_limited', waiting_for: 'not_configured', expected_release_at: null };
    expect((await sheet.rows()).map((row) => row.cells[limiter.id])).toMatchObject(Array(5).fill(waits));
    expect(await limiter.get('/limiter')).toMatchObject({ waiting: 5, released: 0, next_release_at: null });

    await step.configure({ path_conditions: when('.n', 'is not', '2') });
    await sheet.finished();
    expect(sent()).toEqual([0, 1, 3, 4]);
  });

  test('can be removed, and the rows then go in order', async () => {
    const { sheet, step, sent } = await waitingAt('filter', 30);
    await step.delete();

    await sheet.finished();
    expect(sent()).toEqual(range(30));
  });

  test('can be a limiter, which is then given a key', async () => {
    const { sheet, step, sent } = await waitingAt('rate_limiter');
    await step.configure({ requests: '10', per: 'second', key: 'all' });

    const releases = (await sheet.finished()).map((row) => row.cells[step.id].outputs!.released_at as string);
    expect(smallestGapMs(releases)).toBeGreaterThanOrEqual(100);
    expect(sent()).toEqual(range(5));
  });

  test('lets its rows be stopped, and fails those that are started while it lacks inputs', async () => {
    const { sheet, step, sent } = await waitingAt('rate_limiter');
    expect(await sheet.post('/stop')).toEqual({ rows_stopped: 5 });
    await sheet.post('/run-all');

    expect((await sheet.finished()).map((row) => row.cells[step.id].status)).toEqual(Array(5).fill('failed'));
    expect(sent()).toEqual([]);
  });
});
