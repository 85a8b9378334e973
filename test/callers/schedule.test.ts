import { AsyncLocalStorage } from 'node:async_hooks';
import { RetryLater } from '../../src';
import { startDestination } from '../support/destination';
import { refusalOf } from '../support/library';
import { startProxy } from '../support/proxy';
import { freshNamespace, redisClient, startRedis } from '../support/redis';
import { range } from '../support/server';
import { until } from '../support/wait';
import {
  COSTLY_REPLIES,
  COUNTING_TOKENS,
  errorOf,
  IN_AND_OUT,
  LONG_COSTLY_REPLY,
  openLimit,
  perSecond,
} from './support';

const HOURLY = { rules: [{ max: 1, per: 'hour' }] };
const DAILY = { max: 100_000, per: 'day' };
const never = () => new Promise(() => {});

test('a call settles as its task does, in the context of its caller, and an error is not retried', async () => {
  const limit = openLimit({ rules: [{ max: 200, per: 'second' }, DAILY] });
  const context = new AsyncLocalStorage<number>();
  const answers = range(3).map((n) => context.run(n, () => limit.schedule(() => context.getStore())));
  expect(await Promise.all(answers)).toEqual([0, 1, 2]);
  const task = jest.fn(() => Promise.reject(new Error('no')));
  await expect(limit.schedule(task)).rejects.toThrow('no');
  expect(task).toHaveBeenCalledTimes(1);
  expect(await limit.status()).toMatchObject({ waiting: 0, in_flight: 0, used: [expect.any(Number), 4], members: [] });
});

test('higher priorities go first, keys take turns, and each keeps its order', async () => {
  const limit = openLimit(perSecond(20, { max_in_flight: 1 }));
  await limit.pause();
  const started: string[] = [];
  const calls = ['low a1', 'normal a1', 'normal a2', 'normal a3', 'normal b1', 'normal b2', 'high c1'].map((name) => {
    const [priority, [key]] = name.split(' ') as any;
    return limit.schedule(() => started.push(name), { priority, key });
  });
  expect((await limit.status()).members.map(({ waiting }) => waiting).sort()).toEqual([1, 1, 5]);
  await limit.resume();
  await Promise.all(calls);
  expect(started).toEqual(['high c1', 'normal a1', 'normal b1', 'normal a2', 'normal b2', 'normal a3', 'low a1']);
});

test('calls that share turns at a high pace start in order', async () => {
  const limit = openLimit(perSecond(2000));
  const started: number[] = [];
  await Promise.all(range(1000).map((n) => limit.schedule(() => started.push(n))));
  expect(started).toEqual(range(1000));
});

test('RetryLater holds the limit and runs the task again first, and the twentieth is thrown', async () => {
  const limit = openLimit(perSecond(500, { learn: false }));
  const started: [number, number][] = [];
  const task = (n: number) => () => {
    if (started.push([n, performance.now()]) === 1) throw new RetryLater(300);
  };
  await Promise.all(range(3).map((n) => limit.schedule(task(n))));
  expect(started.map(([n]) => n)).toEqual([0, 0, 1, 2]);
  expect(started[1][1] - started[0][1]).toBeGreaterThan(298);

  const refused = jest.fn(() => Promise.reject(new RetryLater(1)));
  await expect(limit.schedule(refused)).rejects.toBeInstanceOf(RetryLater);
  expect(refused).toHaveBeenCalledTimes(20);
});

test('an aborted call uses no slot', async () => {
  const limit = openLimit({ rules: [DAILY] });
  await limit.pause();
  const controller = new AbortController();
  const aborted = range(1000).map(() => errorOf(limit.schedule(never, { signal: controller.signal })));
  const kept = limit.schedule(() => 'kept');
  controller.abort('enough');
  expect(new Set(await Promise.all(aborted))).toEqual(new Set(['enough']));
  expect(await errorOf(limit.schedule(never, { signal: controller.signal }))).toBe('enough');
  await limit.resume();
  await kept;
  expect((await limit.status()).used).toEqual([1]);
});

test('status answers while the first turn waits for the settings to be stored', async () => {
  const limit = openLimit(HOURLY);
  const controller = new AbortController();
  const aborted = errorOf(limit.schedule(never, { signal: controller.signal }));
  controller.abort();
  expect(await limit.status()).toMatchObject({ waiting: 0 });
  await aborted;
});

describe('maxWaitMs', () => {
  test('with 0 a call goes now or not at all, and a wait that is plainly too long is not sat out', async () => {
    const limit = openLimit(HOURLY);
    expect(await limit.schedule(() => 'now', { maxWaitMs: 0 })).toBe('now');
    for (const maxWaitMs of [0, 600_000]) {
      const error = await errorOf(limit.schedule(never, { maxWaitMs }));
      expect(error.code).toBe('wait_too_long');
      expect(error.retryAfterMs / 3_600_000).toBeCloseTo(1, 1);
    }
  });

  test.each([
    ['one key', () => ''],
    ['a key each', String],
  ])('the calls ahead count, unless they gave up: %s', async (_, keyOf) => {
    const limit = openLimit({ rules: [{ max: 1, per: 'minute' }] });
    await limit.schedule(() => {});
    const waits = [90_000, 90_000, 90_000, 150_000, 150_000];
    const errors = waits.map((maxWaitMs, n) => errorOf(limit.schedule(never, { maxWaitMs, key: keyOf(n) })));
    await limit.untilStatus({ waiting: 2 });
    await limit.close();
    const codes = (await Promise.all(errors)).map(({ code }) => code);
    expect(codes).toEqual(['closed', 'wait_too_long', 'wait_too_long', 'closed', 'wait_too_long']);
  });

  test('the calls behind do not count', async () => {
    const limit = openLimit(perSecond(2));
    await limit.schedule(() => {});
    const first = limit.schedule(() => 'went', { maxWaitMs: 60_000 });
    await limit.untilStatus({ waiting: 1 });
    const second = limit.schedule(() => 'went', { maxWaitMs: 60_000 });
    for (const n of range(1000)) void errorOf(limit.schedule(() => n));
    expect(await Promise.all([first, second])).toEqual(['went', 'went']);
  });

  test('a dear call that gives up takes no cheaper one with it', async () => {
    const limit = openLimit({ rules: [{ max: 100, per: 'day', of: 'tokens' }] });
    const spend = (tokens: number) => errorOf(limit.schedule(() => {}, { cost: { tokens }, maxWaitMs: 60_000 }));
    await spend(60);
    const outcomes = await Promise.all([50, 70, 45, 10, 50, 30, 1].map(spend));
    const went = outcomes.map((outcome) => outcome.code ?? outcome);
    const [YES, NO] = ['resolved', 'wait_too_long'];
    expect(went).toEqual([NO, NO, NO, YES, NO, YES, NO]);
  });

  test('a wait of unknown length ends at the deadline', async () => {
    const limit = openLimit(perSecond(100));
    await limit.pause();
    const from = performance.now();
    expect(await errorOf(limit.schedule(never, { maxWaitMs: 200 }))).toMatchObject({ code: 'wait_too_long' });
    expect(performance.now() - from).toBeGreaterThanOrEqual(200);
  });
});

test('under per_key each key has the whole allowance, and a change of settings reaches calls that wait', async () => {
  const limit = openLimit(HOURLY);
  const started: string[] = [];
  const calls = ['a', 'a', 'b', 'c'].map((key) => errorOf(limit.schedule(() => started.push(key), { key })));
  await limit.untilStatus({ waiting: 3, in_flight: 0 });
  await openLimit(undefined, limit.store).configure({ ...HOURLY, per_key: true });
  await limit.untilStatus({ waiting: 0 });
  expect(started.sort()).toEqual(['a', 'a', 'b', 'c']);
  await Promise.all(calls);
  await expect(limit.schedule(never, { key: 'b', maxWaitMs: 0 })).rejects.toMatchObject({ code: 'wait_too_long' });
  await Promise.all(range(300).map((n) => limit.schedule(() => {}, { key: `key ${n}` })));
});

test('costs are read from the value, and one that can never be paid fails from far back in the line', async () => {
  const limit = openLimit(COUNTING_TOKENS);
  await limit.schedule(() => ({ usage: { total_tokens: 70 } }), { cost: { tokens: 500 } });
  expect((await limit.status()).used![1]).toBe(70);

  await limit.configure({ rules: [...HOURLY.rules, { max: 100, per: 'day', of: 'points' }] });
  for (const n of range(50)) void errorOf(limit.schedule(() => n, { cost: { points: 1 } }));
  await expect(limit.schedule(never, { cost: { points: 101 } })).rejects.toMatchObject({ code: 'cost_too_high' });
  await expect(limit.schedule(never)).rejects.toMatchObject({ code: 'missing_cost' });
});

test('an unknown limit, a removed one and bad options are refused', async () => {
  const limit = openLimit();
  await expect(limit.schedule(never)).rejects.toMatchObject({ code: 'not_configured' });
  await limit.configure(HOURLY);
  await limit.schedule(() => {});
  const waiting = errorOf(limit.schedule(never));
  await limit.untilStatus({ waiting: 1 });
  await limit.remove();
  expect((await waiting).code).toBe('not_configured');
  const options: any = { key: 5, cost: { tokens: -1 }, priority: 'top', signal: {}, maxWaitMs: NaN };
  await expect(limit.schedule(never, options)).rejects.toEqual(refusalOf(...Object.keys(options)));
  await expect(limit.schedule('task' as any)).rejects.toEqual(refusalOf('task'));
});

test('close rejects the waiting calls and waits for those under way', async () => {
  const limit = openLimit(perSecond(100, { max_in_flight: 1 }));
  let finish: ((value: string) => void) | undefined;
  const underWay = limit.schedule(() => new Promise((resolve) => (finish = resolve)));
  const waiting = errorOf(limit.schedule(never));
  await until(() => finish, 'the first call');
  const onClosed = jest.fn();
  const closing = limit.close().then(onClosed);
  expect((await waiting).code).toBe('closed');
  const other = openLimit(undefined, limit.store);
  await other.untilStatus({ waiting: 0, in_flight: 1 });
  expect(onClosed).not.toHaveBeenCalled();
  finish!('done');
  await closing;
  expect([await underWay, (await other.status()).in_flight]).toEqual(['done', 0]);
  await expect(limit.schedule(never)).rejects.toMatchObject({ code: 'closed' });
});

test('a second close cuts the wait of the first short', async () => {
  const limit = openLimit(perSecond(100));
  void limit.schedule(() => new Promise(() => {}));
  await limit.untilStatus({ in_flight: 1 });
  const onClosed = jest.fn();
  const first = limit.close().then(onClosed);
  await limit.close({ timeoutMs: 0 });
  await first;

  expect(onClosed).toHaveBeenCalledTimes(1);
});

describe('faults of Redis', () => {
  test('while it is away nothing goes, a deadline names the cause, and the other calls go on after', async () => {
    const redis = await startRedis(['--appendonly', 'yes', '--appendfsync', 'always']);
    const limit = openLimit(perSecond(100), { connection: redis.url });
    await limit.schedule(() => {});
    await redis.kill();
    const task = jest.fn();
    const patient = limit.schedule(task);
    const error = await errorOf(limit.schedule(task, { maxWaitMs: 300 }));
    expect(error).toMatchObject({ code: 'wait_too_long', message: expect.stringContaining('Redis is not available') });
    expect(task).not.toHaveBeenCalled();
    await redis.start();
    await patient;
  });

  test('a deadline also names a Redis that has gone silent', async () => {
    const proxy = await startProxy((await startRedis()).url);
    const limit = openLimit(perSecond(100), { connection: proxy.url });
    await limit.status();
    void proxy.loseReply(/"slot"/, 'silent');
    const task = jest.fn();
    const error = await errorOf(limit.schedule(task, { maxWaitMs: 300 }));
    expect(error).toMatchObject({ code: 'wait_too_long', message: expect.stringContaining('Redis is not available') });
    expect(task).not.toHaveBeenCalled();
  });

  test('a lost reply neither keeps the slot that it carried nor finishes a call twice', async () => {
    const proxy = await startProxy((await startRedis()).url);
    const rules = [DAILY, { ...DAILY, of: 'tokens', read_from: 'tokens' }];
    const limit = openLimit({ rules, max_in_flight: 1 }, { connection: proxy.url, namespace: freshNamespace() });
    await limit.status();
    const lost = [proxy.loseReply(/"slot"/, 'cut')];
    const task = () => {
      lost.push(proxy.loseReply(/"answers"/, 'cut'));
      return { tokens: 30 };
    };
    await limit.schedule(task, { cost: { tokens: 10 } });
    await Promise.all(lost);
    await limit.schedule(() => ({ tokens: 1 }), { cost: { tokens: 1 } });
    expect((await limit.status()).used).toEqual([2, 31]);
  });

  test('a place that an older snapshot still counts is freed', async () => {
    const redis = await startRedis();
    const limit = openLimit(perSecond(100, { max_in_flight: 1 }), { connection: redis.url });
    await limit.schedule(() => redisClient(redis.url).save());
    await limit.status();
    await redis.restart();
    expect(await limit.schedule(() => 'went')).toBe('went');
  });
});

test('a Response that says "slow down" is a RetryLater, and any other comes back unread, with its cost counted', async () => {
  const limit = openLimit(COUNTING_TOKENS);
  const headers = { 'retry-after-ms': '5' };
  const answer = { usage: { total_tokens: 7 } };
  const replies = [
    new Response('', { status: 429, headers }),
    Response.json({ ok: false, error: 'ratelimited' }, { headers }),
    Response.json(answer),
    new Response('down', { status: 502 }),
  ];
  expect(await (await limit.schedule(() => replies.shift()!)).json()).toEqual(answer);
  expect((await limit.untilStatus({ in_flight: 0 })).used![1]).toBe(7);
  expect(await (await limit.schedule(() => replies.shift()!)).text()).toBe('down');
});

test.each([...COSTLY_REPLIES, LONG_COSTLY_REPLY])(
  'a Response in %s is read to its end for its cost',
  async (type, body) => {
    const { url } = await startDestination(() => ({ status: 201, headers: { 'content-type': type }, body }));
    const limit = openLimit({ rules: [IN_AND_OUT] });
    const response = await limit.schedule(() => fetch(url));
    expect([response.status, response.url, await response.text()]).toEqual([201, `${url}/`, body]);
    expect((await limit.untilStatus({ in_flight: 0 })).used).toEqual([130]);
  },
);

test('a stream that is read for its cost comes back before its end, and can be cancelled', async () => {
  const limit = openLimit(COUNTING_TOKENS);
  const cancel = jest.fn();
  const body = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from('data: hi\n\n')), cancel });
  const response = await limit.schedule(() => new Response(body, { headers: { 'content-type': 'text/event-stream' } }));
  await limit.untilStatus({ in_flight: 1 });
  await response.body!.cancel();
  await limit.untilStatus({ in_flight: 0 });
  expect(cancel).toHaveBeenCalled();
});
