import { redisClient } from '../support/redis';
import { range } from '../support/server';
import { HEAVY_TEST_MS } from '../support/wait';
import { fixedWindow, smallBucket } from './guards';
import { simulation, type Call, type Reply } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const perSecond = (max: number, more = {}) => ({ rules: [{ max, per: 'second' }], ...more });
const refusedOnce = (reply: Reply = {}) => {
  const replies: Reply[] = [{ verdict: 'refused', holdMs: 1000, ...reply }];
  return () => replies.shift();
};
const accepted = (calls: Call[], fromMs = 0) => calls.filter(({ at, reply }) => at >= fromMs && !reply.verdict).length;

test('a refusal holds every member, and the refused row goes again', async () => {
  const sim = await simulation(perSecond(10, { learn: false }), refusedOnce({ holdMs: 5000, reason: '429' }));
  for (const id of ['a', 'b']) await sim.add(id, 1);
  await sim.run(1000);
  const held_until = '2030-01-07T12:00:05.000Z';
  expect(await sim.status()).toMatchObject({ held_until, waiting: 2, learned_share: 1 });
  expect(await sim.library.status('b')).toMatchObject({ held_until, held_reason: '429' });
  await sim.run();

  expect(sim.times()).toEqual([0, 5000, 5103]);
});

test("what a refusal's reply and its row's key said is kept only in keys that expire", async () => {
  const sim = await simulation(perSecond(10, { per_key: true }), refusedOnce({ holdMs: 5000, reason: 'ada@row' }));
  await sim.add('a', [{ key: 'ada@key' }]);
  await sim.run(1000);
  expect(await sim.library.status('a')).toMatchObject({ held_reason: 'ada@row' });
  await sim.library.remove('a');

  const redis = redisClient();
  const expiries = new Map<string, number>();
  for (const key of await redis.keys(sim.store.prefix.replace('library:', '*'))) {
    const type = await redis.type(key);
    const value =
      type === 'hash' ? JSON.stringify(await redis.hgetall(key)) : type === 'string' && (await redis.get(key));
    for (const [text] of `${key} ${value}`.matchAll(/ada@(row|key)/g)) {
      const ttl = await redis.pttl(key);
      expiries.set(text, Math.max(expiries.get(text) ?? 0, ttl < 0 ? Infinity : ttl));
    }
  }
  expect(expiries.get('ada@row')).toBeLessThanOrEqual(5000);
  expect(expiries.get('ada@key')).toBeLessThanOrEqual(601_000);
});

test('under per_key, a refusal holds and slows only its key', async () => {
  const sim = await simulation(perSecond(1, { per_key: true }), refusedOnce({ holdMs: 5000 }));
  await sim.add(
    'a',
    ['x', 'x', 'y', 'y'].map((key) => ({ key })),
  );
  await sim.run();

  const timesOf = (key: string) => sim.calls.filter((call) => call.key === key).map(({ at }) => at);
  expect(timesOf('y')).toEqual([0, 1075]);
  expect(timesOf('x').slice(0, 2)).toEqual([0, 5000]);
  expect(timesOf('x')[2]).toBeGreaterThan(5000 + 1025 * 1.04);
});

test('a reply which says that nothing remains holds the limit until then', async () => {
  const replies = [{ usedUp: { forMs: 30_000, isWholeSeconds: true } }];
  const sim = await simulation(perSecond(10), () => replies.shift());
  await sim.add('a', 2);
  await sim.run();

  expect(sim.times()).toEqual([0, 30_000]);
});

test.each([
  [8, 1, 0.93],
  [80, 10, 0.95],
])('one stray refusal costs little, at %d in %d s', async (max, seconds, leastShare) => {
  const sim = await simulation({ rules: [{ max, per: `${seconds}s` }] }, refusedOnce());
  await sim.add('a', 400);
  await sim.run(40_000);

  expect(accepted(sim.calls)).toBeGreaterThan(leastShare * 8 * 40);
});

test.each([
  ['ten calm minutes', (sim) => sim.run(600_000)],
  ['a resume', (sim) => sim.setPaused(false)],
  ['new rules', (sim) => sim.configure(perSecond(9))],
] as [string, (sim: Awaited<ReturnType<typeof simulation>>) => Promise<void>][])(
  'the full pace is restored by %s',
  async (_, restore) => {
    const sim = await simulation(perSecond(8), refusedOnce());
    await sim.add('a', 1);
    await sim.run(2000);
    await sim.configure(perSecond(8));
    expect((await sim.status()).learned_share).toBeLessThan(0.95);
    await restore(sim);

    expect((await sim.status()).learned_share).toBe(1);
  },
);

describe.each([
  ['a fixed window', (max: () => number) => fixedWindow(max, 1000)],
  ['a fixed window that says what remains', (max: () => number) => fixedWindow(max, 1000, true)],
  ['a small bucket', (max: () => number) => smallBucket(max, 1000)],
])('against %s of 8 a second', (_, guard) => {
  async function threeMembers(typed: number, max = () => 8) {
    const sim = await simulation(perSecond(typed), guard(max));
    for (const id of range(3)) await sim.add(`member ${id}`, 300);
    return { ...sim, refusedShare: () => 1 - accepted(sim.calls) / sim.calls.length };
  }

  test('the true number uses 95% and is never refused', async () => {
    const sim = await threeMembers(8);
    await sim.run(15_000);

    expect(accepted(sim.calls)).toBeGreaterThan(0.95 * 8 * 15);
    expect(sim.refusedShare()).toBe(0);
  });

  test('three times too high uses 80%, with 3% refused at most', async () => {
    const sim = await threeMembers(24);
    await sim.run(45_000);

    expect(accepted(sim.calls)).toBeGreaterThan(0.8 * 8 * 45);
    expect(sim.refusedShare()).toBeLessThanOrEqual(0.03);
  });

  test('the pace follows a limit that halves and comes back', async () => {
    let max = 4;
    const sim = await threeMembers(8, () => max);
    await sim.run(30_000);
    expect(accepted(sim.calls)).toBeGreaterThan(0.75 * 4 * 30);
    max = 8;
    await sim.run(60_000);

    expect(accepted(sim.calls, 80_000)).toBeGreaterThan(0.95 * 8 * 10);
    expect(sim.refusedShare()).toBeLessThanOrEqual(0.03);
  });
});
