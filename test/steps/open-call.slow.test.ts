import { Expiry } from '../../src/engine/work/expiry';
import { Pacing } from '../../src/engine/work/pacing';
import { Store } from '../../src/store/store';
import type { StepSpec } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { startDestination, type Reply } from '../support/destination';
import { spawnServe } from '../support/process';
import { freshStore, startRedis } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useLease, useTimings } from '../support/timings';
import { until } from '../support/wait';

const FAST = limiterStep({ requests: '25', per: 'second' });
const STARTS: [string, StepSpec[]][] = [
  ['behind a limiter', [FAST]],
  ['with no limiter', []],
];

/** One row, whose first call stays open until `answer`. */
async function withOpenCall(stepsFor: (url: string) => StepSpec[]) {
  let answer!: (reply?: Reply) => void;
  const answered = new Promise<Reply | void>((resolve) => (answer = resolve));
  const destination = await startDestination((_, index) => (index === 0 ? answered : {}));
  const options = freshStore();
  const server = await startTestServer(new Store(options, 'workflows'));
  const sheet = await server.api.build({ columns: [N_COLUMN], steps: stepsFor(destination.url) });
  await sheet.addRows(numberedRows(1));
  await destination.received(1);
  return { server, options, sheet, answer, destination, paths: () => destination.calls.map(({ url }) => url) };
}

describe.each(STARTS)('while a call is open, %s', (_, start) => {
  const oneCall = (url: string) => [...start, callStep(`${url}/a`)];
  const twoCalls = (url: string) => [...oneCall(url), callStep(`${url}/b`)];

  test('a limiter that is inserted after it takes the row', async () => {
    const { sheet, answer, paths } = await withOpenCall(twoCalls);
    const added = await sheet.post('/actions/add', { action_id: 'rate_limiter', after: 'http_api_call_1' });
    const limiter = sheet.step(added.action_instance_id);
    await limiter.configure({ requests: '1' });
    await limiter.post('/pause');
    answer();

    await until(async () => (await limiter.get('/limiter')).waiting === 1, 'the row to wait');
    expect(paths()).toEqual(['/a']);
  });

  test('a later call that is deleted is not made', async () => {
    const { sheet, answer, paths } = await withOpenCall(twoCalls);
    await sheet.step('http_api_call_2').delete();
    answer();

    expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
    expect(paths()).toEqual(['/a']);
  });

  test('a call that is added at the end is made', async () => {
    const { sheet, answer, paths, destination } = await withOpenCall(oneCall);
    await sheet.post('/actions/add', { action_id: 'http_api_call' });
    await sheet.step('http_api_call_2').configure(callStep(`${destination.url}/new`).inputs);
    answer();

    await sheet.finished();
    expect(paths()).toEqual(['/a', '/new']);
  });

  test('a stop keeps its result and starts nothing new, and a later run goes on from there', async () => {
    const { sheet, answer, paths } = await withOpenCall(twoCalls);
    expect(await sheet.post('/stop')).toEqual({ rows_stopped: 0 });
    answer();

    expect(await sheet.finished()).toMatchObject([
      { row_status: 'pending', cells: { http_api_call_1: { status: 'complete' } } },
    ]);
    expect(paths()).toEqual(['/a']);
    await sheet.post('/run-all');
    expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
    expect(paths()).toEqual(['/a', '/b']);
  });

  test.each([429, 503])('after a stop, a row that gets a %i is not sent again', async (status) => {
    const { sheet, answer, paths } = await withOpenCall(oneCall);
    await sheet.post('/stop');
    answer({ status });

    expect(await sheet.finished()).toMatchObject([{ row_status: 'pending' }]);
    expect(paths()).toEqual(['/a']);
  });

  test('after a stop, a row with nothing left to do is complete', async () => {
    const { sheet, answer } = await withOpenCall(oneCall);
    await sheet.post('/stop');
    answer();

    expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
  });

  test('a run takes a stop back', async () => {
    const { sheet, answer, paths } = await withOpenCall(twoCalls);
    await sheet.post('/stop');
    await sheet.post('/run-all');
    answer();

    expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
    expect(paths()).toEqual(['/a', '/b']);
  });

  test('a stop outlasts a crash', async () => {
    useLease(1000);
    const destination = await startDestination(() => 'hang');
    const options = freshStore();
    const first = await spawnServe(['--redis-url', options.connection, '--namespace', options.namespace]);
    const sheet = await first.api.build({ columns: [N_COLUMN], steps: oneCall(destination.url) });
    await sheet.addRows(numberedRows(1));
    await destination.received(1);
    await sheet.post('/stop');
    await first.stop('SIGKILL');

    const next = await startTestServer(new Store(options, 'workflows'));
    expect(await next.api.sheet(sheet.id).finished()).toMatchObject([{ row_status: 'pending' }]);
    expect(destination.calls).toHaveLength(1);
  });

  test('a clean stop waits for it, and leaves the next call to the next process', async () => {
    useTimings({ saveAtCloseMs: 1 });
    const { server, options, sheet, answer, paths } = await withOpenCall(twoCalls);
    answer({ delayMs: 1500 });
    await server.close();
    expect(paths()).toEqual(['/a']);

    const next = await startTestServer(new Store(options, 'workflows'));
    expect(await next.api.sheet(sheet.id).finished()).toMatchObject([{ row_status: 'complete' }]);
    expect(paths()).toEqual(['/a', '/b']);
  });
});

test.each(STARTS)('a call that starts just after a clean stop began has its own time-out, %s', async (_, start) => {
  useTimings({ saveAtCloseMs: 500 });
  const destination = await startDestination(() => ({ delayMs: 4000 }));
  const options = freshStore();
  const server = await startTestServer(new Store(options, 'workflows'));
  const sheet = await server.api.build({ columns: [N_COLUMN], steps: [...start, callStep(destination.url)] });

  onCleanup(() => jest.restoreAllMocks());
  // The row is in hand, and goes on to its call only once the stop has begun.
  const stopBegan = jest.spyOn(Expiry.prototype, 'stop');
  const { needOf } = Pacing.prototype;
  const isInHand = jest.spyOn(Pacing.prototype, 'needOf').mockImplementationOnce(async function (
    this: Pacing,
    ...args
  ) {
    await until(() => stopBegan.mock.calls.length > 0, 'the stop to begin');
    return needOf.apply(this, args);
  });
  await sheet.addRows(numberedRows(1));
  await until(() => isInHand.mock.calls.length > 0, 'the row to be in hand');
  await server.close();

  const next = await startTestServer(new Store(options, 'workflows'));
  expect(await next.api.sheet(sheet.id).finished()).toMatchObject([{ row_status: 'complete' }]);
  expect(destination.calls).toHaveLength(1);
});

test.each(STARTS)('a stop ends though Redis stays away, and says that a result is not saved, %s', async (_, start) => {
  useTimings({ saveAtCloseMs: 500, redisTimeoutMs: 500 });
  const redis = await startRedis();
  const destination = await startDestination(() => redis.kill());
  const serve = await spawnServe(['--redis-url', redis.url]);
  const sheet = await serve.api.build({ columns: [N_COLUMN], steps: [...start, callStep(destination.url)] });
  await sheet.addRows(numberedRows(1));
  await until(() => destination.calls[0]?.status === 200, 'the call to be answered');
  expect(await serve.stop()).toMatchObject({ code: 1, stderr: expect.stringMatching(/"rows":1,.*did not save/) });
});
