import fc from 'fast-check';
import { throttleOn } from '../../src/library/throttle';
import { createThrottle, type ThrottleOptions } from '../../src/index';
import { closeScope, onCleanup, openScope } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { refusalOf } from '../support/library';
import { spawnProgram } from '../support/process';
import { freshStore, redisClient, startRedis } from '../support/redis';
import { range } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

const START = Date.parse('2030-01-07T12:00:00Z');
const passed = (answers: boolean[]) => answers.filter(Boolean).length;

function openThrottle(options: Partial<ThrottleOptions>) {
  const throttle = createThrottle({ ...freshStore(), limit: 1, window: '1h', ...options });
  onCleanup(throttle.close);
  return throttle;
}

/** Checks keys at a time given in milliseconds from the start. */
async function checkerOnClock(limit: number, window: string) {
  const clock = await injectedClock(START);
  const throttle = throttleOn(clock.store(), { limit: String(limit), window });
  onCleanup(throttle.close);
  return (atMs: number, keys: string[]) => clock.set(START + atMs).then(() => throttle.check(keys));
}

test('at 2 per 10s, events at 0, 0 and 5.1 s lose the third, which uses up nothing', async () => {
  const check = await checkerOnClock(2, '10s');

  expect(await check(0, ['a', 'a'])).toEqual([true, true]);
  expect(await check(5100, ['a'])).toEqual([false]);
  expect(await check(9999, ['a'])).toEqual([false]);
  expect(await check(10_000, ['a', 'a', 'a'])).toEqual([true, true, false]);
});

test('it decides as a plain list of every passed event would', async () => {
  const windowMs = 60_000;
  const run = fc.record({ key: fc.constantFrom('', 'a', 'b'), count: fc.oneof(fc.constant(1), fc.nat(30)) });
  const batch = fc.record({
    afterMs: fc.oneof(fc.constantFrom(0, 1, 19_999, 20_000, 59_999, 60_000), fc.nat(30_000)),
    keys: fc.array(run, { maxLength: 4 }).map((runs) => runs.flatMap(({ key, count }) => Array(count).fill(key))),
  });
  const limits = fc.oneof(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 6, max: 120 }));
  const batchLists = fc.array(batch, { maxLength: 30, size: 'max' });
  const property = fc.asyncProperty(limits, batchLists, async (limit, batches) => {
    const check = await checkerOnClock(limit, '1min');
    const log: { key: string; at: number }[] = [];
    let at = 0;
    for (const { afterMs, keys } of batches) {
      at += afterMs;
      const expected = keys.map((key) => {
        const passes = log.filter((event) => event.key === key && at - event.at < windowMs).length < limit;
        if (passes) log.push({ key, at });
        return passes;
      });
      expect(await check(at, keys)).toEqual(expected);
    }
  });
  await fc.assert(property.beforeEach(openScope).afterEach(closeScope), { seed: 20300107, numRuns: 100 });
});

test('of 200 events in one millisecond on four connections, exactly ten pass', async () => {
  const clock = await injectedClock(START);
  const throttles = range(4).map(() => throttleOn(clock.store(), { limit: '10', window: '1min' }));
  for (const throttle of throttles) onCleanup(throttle.close);
  const answers = await Promise.all(range(200).map((n) => throttles[n % 4].check(['a'])));

  expect(passed(answers.flat())).toBe(10);
});

test('of 200 events from four processes, exactly ten pass', async () => {
  const program = `
    const throttle = require('rowgate').createThrottle(${JSON.stringify({ ...freshStore(), limit: 10, window: '1min' })});
    throttle.check([]).then(() => console.log('ready'));
    process.stdin.resume().on('end', async () => {
      console.log(JSON.stringify(await Promise.all(Array.from({ length: 50 }, () => throttle.check(['a'])))));
      await throttle.close();
    });`;
  const children = range(4).map(() => spawnProgram(process.execPath, ['-e', program], { cwd: __dirname }));
  await until(() => children.every((child) => child.output.stdout !== ''), 'the processes to connect');
  for (const child of children) child.stdin.end();
  const exits = await Promise.all(children.map((child) => child.exited));
  const answers = exits.flatMap(({ stdout }) => JSON.parse(stdout.split('\n')[1]).flat());

  expect([answers.length, passed(answers)]).toEqual([200, 10]);
});

test('events with no key share a count', async () => {
  const answers = await openThrottle({ limit: '2' }).check([undefined, 'a', null, '']);

  expect(answers).toEqual([true, true, true, false]);
});

test('counts are shared only by the same namespace, limit and window', async () => {
  const store = freshStore();
  await openThrottle(store).check(['a']);
  const others = [{ ...store, window: '60 min' }, { ...store, window: '2h' }, { ...store, limit: 2 }, {}];
  const answers = await Promise.all(others.map((options) => openThrottle(options).check(['a', 'a'])));

  expect(answers.map(passed)).toEqual([0, 1, 2, 1]);
});

test('a large batch is one script call, and has no cap of 25 a second', async () => {
  const { url } = await startRedis();
  const keys = [...Array(6000).fill('busy'), ...range(3000).map(String)];

  expect(passed(await openThrottle({ connection: url, limit: 5000 }).check(keys))).toBe(8000);
  expect((await redisClient(url).info('commandstats')).match(/eval\w*:calls=\d+/g)).toEqual(['eval:calls=1']);
});

test('idle keys expire', async () => {
  const [store, redis] = [freshStore(), redisClient()];
  const keyCount = async () => (await redis.keys(`*${store.namespace}*`)).length;
  await openThrottle({ ...store, window: '100ms' }).check(range(50).map(String));
  await openThrottle(store).check(['kept']);

  await until(async () => (await keyCount()) <= 1, 'the keys to expire');
  expect(await keyCount()).toBe(1);
});

test('close waits for a check that is under way', async () => {
  const throttle = openThrottle({});
  const checked = throttle.check(['a']);
  await throttle.close();

  expect(await checked).toEqual([true]);
});

test.each([
  ['limit', { limit: 0 }],
  ['limit', { limit: 1.5 }],
  ['limit', { limit: undefined }],
  ['window', { window: 1000 }],
  ['window', { window: undefined }],
  ['key', { key: '.app' }],
])('a bad option %s is refused by name (case %#)', (field, options) => {
  expect(() => openThrottle(options as never)).toThrow(refusalOf(field));
});

test.each([
  ['keys', 'a'],
  ['keys', Array(100_001).fill('a')],
  ['key', ['a', 'k'.repeat(513)]],
  ['key', ['a', {}]],
])('bad %s: the batch is refused and uses up nothing (case %#)', async (field, keys) => {
  const throttle = openThrottle({});

  await expect(throttle.check(keys as never)).rejects.toEqual(refusalOf(field));
  expect(await throttle.check(['a'])).toEqual([true]);
});
