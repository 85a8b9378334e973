import { Redis } from 'ioredis';
import { createRateLimiter } from '../../src/index';
import { onCleanup } from '../support/cleanup';
import { FASTEST, openLimiter, recordingLimiter, refusalOf, rowsNamed } from '../support/library';
import { smallestGapMs } from '../support/pace';
import { freshStore, redisClient, redisUrl, startRedis } from '../support/redis';
import { range } from '../support/server';
import { until } from '../support/wait';

const never = () => new Promise(() => {});
const hostAndPort = () => ({ host: '127.0.0.1', port: Number(new URL(redisUrl()).port) });

describe('connection', () => {
  test.each([
    ['a URL', redisUrl],
    ['options', hostAndPort],
    ['a client', () => redisClient()],
    ['a client that has not connected', () => new Redis({ ...hostAndPort(), lazyConnect: true })],
  ])('may be %s', async (_, connection) => {
    const { limiter, rowIds, idle } = await recordingLimiter(FASTEST, { connection: connection() });
    await limiter.submit('crm', rowsNamed('a', 'b'));
    await idle();

    expect(rowIds()).toEqual(['a', 'b']);
  });

  test("keeps to a client's database and key prefix, and leaves the client open", async () => {
    const client = new Redis((await startRedis()).url, { db: 3, keyPrefix: 'app:' });
    onCleanup(() => client.disconnect());
    const { limiter, idle } = await recordingLimiter(FASTEST, { connection: client });
    await limiter.submit('crm', rowsNamed('a'));
    await idle();
    await limiter.close();

    expect(new Set((await client.keys('*')).map((key) => key.slice(0, 4)))).toEqual(new Set(['app:']));
    expect((await client.info('keyspace')).match(/^db\d+/gm)).toEqual(['db3']);
  });

  test('with Redis away, calls fail, onError hears of it, and close still ends', async () => {
    const redis = await startRedis();
    const onError = jest.fn();
    const { limiter } = await recordingLimiter(FASTEST, { connection: redis.url, onError });
    await redis.kill();

    await expect(limiter.submit('crm', rowsNamed('a'))).rejects.toMatchObject({ code: 'store_unavailable' });
    await until(() => onError.mock.calls.length > 0, 'onError');
    await limiter.close();
    expect(onError.mock.calls).toMatchObject([[{ code: 'store_unavailable' }]]);
  });
});

test.each([
  ['connection', { connection: undefined }],
  ['connection', { connection: 'localhost:6379' }],
  ['namespace', { namespace: '' }],
  ['onRelease', { onRelease: 'send' }],
  ['maxAttempts', { maxAttempts: 0 }],
  ['releaseTimeoutMs', { releaseTimeoutMs: 2 ** 31 }],
  ['onrelease', { onrelease: () => {} }],
])('a bad option %s is refused by name (case %#)', (field, options) => {
  expect(() => createRateLimiter({ ...freshStore(), ...options } as never)).toThrow(refusalOf(field));
});

test('an instance without onRelease only submits, and one that starts later releases its rows', async () => {
  const store = freshStore();
  const submitter = openLimiter(store);
  await submitter.configure('crm', { inputs: FASTEST });
  await submitter.submit('crm', rowsNamed('a', 'b'));
  await submitter.close();
  expect(await openLimiter(store).status('crm')).toMatchObject({ waiting: 2, released: 0 });

  const { rowIds, idle } = await recordingLimiter({}, store);
  await idle();
  expect(rowIds()).toEqual(['a', 'b']);
});

test('instances in a namespace keep one pace, and nothing crosses to another', async () => {
  const store = freshStore();
  const [one, two, stranger] = await Promise.all([store, store, freshStore()].map((s) => recordingLimiter(FASTEST, s)));
  await Promise.all(
    [one, two].map(({ limiter }, n) => limiter.submit('crm', rowsNamed(...range(8, n * 8).map(String)))),
  );
  await one.idle();

  const calls = [...one.calls, ...two.calls];
  expect(calls.map((call) => Number(call.rowId)).sort((a, b) => a - b)).toEqual(range(16));
  expect(smallestGapMs(calls.map((call) => call.released_at))).toBeGreaterThanOrEqual(40);
  expect(stranger.calls).toEqual([]);
  expect(await stranger.limiter.status('crm')).toMatchObject({ released: 0 });
});

describe('close', () => {
  test('stops releasing, and waits for the row in flight while another instance takes the rest', async () => {
    const store = freshStore();
    let finish!: (value: unknown) => void;
    const onRelease = () => new Promise((resolve) => (finish = resolve));
    const closing = await recordingLimiter({ requests: '1', per: 'hour' }, { ...store, onRelease });
    await closing.limiter.submit('crm', rowsNamed('a', 'b', 'c'));
    await closing.received(1);
    const onClosed = jest.fn();
    const closed = closing.limiter.close().then(onClosed);

    const next = await recordingLimiter(FASTEST, store);
    await next.received(2);
    expect(onClosed).not.toHaveBeenCalled();
    finish(undefined);
    await closed;
    await next.idle();
    expect([closing.rowIds(), next.rowIds()]).toEqual([['a'], ['b', 'c']]);
    expect(closing.calls[0].signal.aborted).toBe(false);
  });

  test('with timeoutMs aborts the rows that outlast it, which go again with no attempt spent', async () => {
    const store = freshStore();
    const closing = await recordingLimiter(FASTEST, { ...store, onRelease: never, maxAttempts: 1 });
    await closing.limiter.submit('crm', rowsNamed('a'));
    await closing.received(1);
    await closing.limiter.close({ timeoutMs: 20 });

    const [{ signal, deliveryId, released_at }] = closing.calls;
    expect(signal.reason).toMatchObject({ code: 'closed' });
    expect(await openLimiter(store).status('crm')).toMatchObject({ waiting: 1, in_flight: 0, given_up: 0 });
    const next = await recordingLimiter({}, store);
    await next.received(1);
    expect(next.calls).toMatchObject([{ rowId: 'a', attempt: 1, deliveryId, released_at }]);
  });

  test('with timeoutMs cuts short an earlier close that has none', async () => {
    const { limiter, calls, received } = await recordingLimiter(FASTEST, { onRelease: never });
    await limiter.submit('crm', rowsNamed('a'));
    await received(1);
    await Promise.all([limiter.close(), limiter.close({ timeoutMs: 0 })]);

    expect(calls[0].signal.reason).toMatchObject({ code: 'closed' });
  });

  test('waits for the handler that called it, which may go on calling the instance', async () => {
    const onRelease = async () => {
      closed = limiter.close();
      await limiter.status('crm');
      return limiter.submit('crm', rowsNamed('follow-up'));
    };
    let closed: Promise<void> | undefined;
    const store = freshStore();
    const { limiter, received } = await recordingLimiter(FASTEST, { ...store, onRelease });
    await limiter.submit('crm', rowsNamed('a'));
    await received(1);
    await closed;

    expect(await openLimiter(store).position('crm', 'follow-up')).toMatchObject({ position: 1 });
  });

  test('lets a submit that is under way finish, and refuses later calls', async () => {
    const limiter = openLimiter();
    await limiter.configure('crm', { inputs: FASTEST });
    const submitted = limiter.submit('crm', rowsNamed(...range(5000).map(String)));
    await limiter.close();

    expect(await submitted).toEqual({ added: 5000, duplicates: 0 });
    await expect(limiter.status('crm')).rejects.toMatchObject({ code: 'closed' });
  });

  test.each([
    ['timeoutMs', { timeoutMs: -1 }],
    ['timeoutMs', { timeoutMs: '5s' }],
    ['timeout', { timeout: 5000 }],
    ['options', 5000],
  ])('refuses a bad %s, and stays open (case %#)', async (field, options) => {
    const limiter = openLimiter();

    await expect(limiter.close(options as never)).rejects.toEqual(refusalOf(field));
    expect(await limiter.configure('crm', {})).toMatchObject({ missing_inputs: ['requests'] });
  });
});
