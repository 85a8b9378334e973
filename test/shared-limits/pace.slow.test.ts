import fc from 'fast-check';
import { redisClient } from '../support/redis';
import { range } from '../support/server';
import { closeScope, openScope } from '../support/cleanup';
import { HEAVY_TEST_MS } from '../support/wait';
import { fullest, NAME, simulation } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const rule = (max: number, per: string, more = {}) => ({ max, per, ...more });
const HOUR_MS = 3_600_000;

test('the shortest window sets an even pace, and a longer one only stops it', async () => {
  const sim = await simulation({ rules: [rule(5, 'second'), rule(8, 'minute')] });
  await sim.add('a', 10);
  await sim.run();

  // The first call after idle time stays in the window for 50 ms more than the others.
  expect(sim.times()).toEqual([0, 205, 410, 615, 820, 1075, 1271, 1476, 60_230, 60_435]);
});

test('a rule of over an hour sets no pace, so calls go at ten a second', async () => {
  const sim = await simulation({ rules: [rule(1000, 'day')] });
  await sim.add('a', 4);
  await sim.run();

  expect(sim.times()).toEqual([0, 100, 200, 300]);
});

test.each([300, 2000])('%i a second is kept to within a hundredth, and never 10 ms ahead', async (max) => {
  const sim = await simulation({ rules: [rule(max, 'second')] });
  await sim.add('a', max * 2);
  await sim.run();

  const gapMs = 1025 / max;
  expect(fullest(sim.calls, 1025)).toBeLessThanOrEqual(max);
  expect(sim.times().at(-1)).toBeLessThan((1075 + 1025) * 1.01);
  expect(sim.calls.filter(({ at }, index) => at < index * gapMs - 10)).toEqual([]);
  expect(fullest(sim.calls, 50)).toBeLessThanOrEqual(Math.ceil(60 / gapMs));
});

test('idle time saves nothing up', async () => {
  const sim = await simulation({ rules: [rule(100, '10s')] });
  await sim.add('a', 1);
  await sim.run(60_000);
  await sim.add('a', 3);
  await sim.run();

  expect(sim.times()).toEqual([0, 60_000, 60_101, 60_201]);
});

test("a limiter's own requests apply as well", async () => {
  const sim = await simulation({ rules: [rule(10, 'second')] });
  await sim.add('slow', 3, { requests: '2', per: 'second' });
  await sim.run();

  expect(sim.times()).toEqual([0, 500, 1075]);
});

test.each([
  ['an ordinary day', '2030-01-07T12:00:00Z', ['2030-01-08T05:00:00Z', '2030-01-09T05:00:00Z']],
  ['the short day', '2030-03-09T12:00:00Z', ['2030-03-10T05:00:00Z', '2030-03-11T04:00:00Z']],
  ['the long day', '2030-11-02T12:00:00Z', ['2030-11-03T04:00:00Z', '2030-11-04T05:00:00Z']],
])('a day with a time zone starts again at local midnight, around %s', async (_, start, midnights) => {
  const startAt = Date.parse(start);
  const sim = await simulation({ rules: [rule(2, 'day', { timezone: 'America/New_York' })] }, undefined, startAt);
  await sim.add('a', 6);
  await sim.run();

  const starts = [0, ...midnights.map((time) => Date.parse(time) - startAt)];
  expect(sim.times()).toEqual(starts.flatMap((at) => [at, at + 100]));
});

test('a change applies at once, and what was used stays used', async () => {
  const sim = await simulation({ rules: [rule(3, 'day')] });
  await sim.add('a', 10);
  await sim.run(5000);
  await sim.configure({ rules: [rule(5, '2h')] });
  await sim.run(5000);

  expect(sim.times()).toEqual([0, 100, 200, 5000, 5100]);
  expect(await sim.status()).toMatchObject({ used: [5], waiting: 5, members: [{ name: 'a', waiting: 5 }] });
});

test('a pause stops every member, and a resume restarts them', async () => {
  const sim = await simulation({ rules: [rule(10, 'second')] });
  await sim.setPaused(true);
  for (const id of ['a', 'b']) await sim.add(id, 1);
  await sim.run(HOUR_MS);
  expect(await sim.library.position('a', '0')).toMatchObject({ expected_release_at: null });
  await sim.setPaused(false);
  await sim.run();

  expect(sim.times()).toEqual([HOUR_MS, HOUR_MS + 103]);
});

test('max_in_flight counts the calls of all members', async () => {
  const sim = await simulation({ rules: [rule(100, 'second')], max_in_flight: 3 }, () => ({ afterMs: 500 }));
  for (const id of ['a', 'b']) await sim.add(id, 9);
  await sim.run();

  expect(fullest(sim.calls, 500)).toBe(3);
  expect(sim.times().at(-1)).toBeLessThan(6 * 530);
  expect(sim.calls.slice(0, 12).filter(({ member }) => member === 'a')).toHaveLength(6);
});

describe('per_key', () => {
  const keyed = (keys: string[], count: number) => range(count).flatMap(() => keys.map((key) => ({ key })));

  test('each key has the whole allowance, shared among the members', async () => {
    const sim = await simulation({ rules: [rule(1, 'second')], per_key: true });
    for (const id of ['a', 'b']) await sim.add(id, keyed(['x', 'y'], 2));
    await sim.run();

    for (const key of ['x', 'y']) {
      expect(sim.calls.filter((call) => call.key === key).map(({ at }) => at)).toEqual([0, 1075, 2100, 3125]);
    }
    expect((await sim.status()).used).toBeNull();
  });

  test("a key's account expires with its windows", async () => {
    const sim = await simulation({ rules: [rule(5, '10s')], per_key: true });
    await sim.add('a', keyed(['x'], 1));
    await sim.run(100);

    const redis = redisClient();
    const [account] = await redis.keys(sim.store.prefix.replace('library:', 'shared:account:*:x'));
    expect(await redis.pttl(account)).toBeGreaterThan(5000);
    expect(await redis.pttl(account)).toBeLessThanOrEqual(11_075);
  });
});

test('a limit that a limiter names cannot be removed, and the error names the limiter', async () => {
  const sim = await simulation({ rules: [rule(1, 'second')] });
  await sim.add('crm', 0);
  await expect(sim.limits.remove(NAME)).rejects.toMatchObject({ code: 'conflict', message: /"crm"/ });

  await sim.library.remove('crm');
  await sim.limits.remove(NAME);
  expect(await sim.limits.names()).toEqual([]);
});

test('no window of any rule holds more than its max, over random rules for all and for each key, and edits', async () => {
  const WINDOWS = { '100ms': 100, second: 1000, '3s': 3000, minute: 60_000, '2h': 2 * HOUR_MS };
  const per = fc.constantFrom(...(Object.keys(WINDOWS) as (keyof typeof WINDOWS)[]));
  /** `plan` is how much higher the max of the key x is. */
  const scope = { per_key: fc.boolean(), plan: fc.constantFrom(0, 0, 7) };
  const rule = fc.oneof(
    fc.record({ per, max: fc.integer({ min: 1, max: 40 }), of: fc.constant(undefined), ...scope }),
    fc.record({ per, max: fc.integer({ min: 10, max: 200 }), of: fc.constant('tokens'), ...scope }),
  );
  const row = fc.record({ key: fc.constantFrom('', 'x', 'y'), cost: fc.record({ tokens: fc.nat(10) }) });
  const step = fc.record({
    member: fc.constantFrom('high', 'normal', 'normal 2', 'low'),
    rows: fc.array(row, { minLength: 1, maxLength: 10, size: 'max' }),
    runMs: fc.constantFrom(0, 7, 300, 2500),
    /** How far each max is raised from then on. */
    raise: fc.constantFrom(0, 0, 5, 20),
  });
  type ValueOf<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;

  const property = fc.asyncProperty(
    fc.array(rule, { minLength: 1, maxLength: 4 }),
    fc.array(step, { minLength: 3, maxLength: 6 }),
    run,
  );
  await fc.assert(property, { seed: 10, numRuns: 20 });

  async function run(rules: ValueOf<typeof rule>[], steps: ValueOf<typeof step>[]) {
    openScope();
    const raised = (by: number) => ({
      rules: rules.map(({ plan, ...one }) => ({
        ...one,
        max: one.max + by,
        max_by_key: one.per_key && plan ? { x: one.max + by + plan } : undefined,
      })),
    });
    const sim = await simulation(raised(0), ({ rowId }) => ({ afterMs: (Number(rowId) * 37) % 200 }));
    const raiseOfCall: number[] = [];
    for (const { member, rows, runMs, raise } of steps) {
      await sim.configure(raised(raise));
      await sim.add(member, rows, { priority: member.split(' ')[0] });
      await sim.run(runMs);
      while (raiseOfCall.length < sim.calls.length) raiseOfCall.push(raise);
    }
    await sim.configure(raised(20));
    await sim.run(20_000);

    sim.calls.forEach((call, index) => {
      for (const { per, max, of, per_key, plan } of rules) {
        const inWindow = sim.calls
          .slice(0, index + 1)
          .filter(({ at, key }) => at > call.at - WINDOWS[per] - 25 && (!per_key || key === call.key));
        const used = inWindow.reduce((sum, { cost }) => sum + (of ? cost!.tokens : 1), 0);
        expect(used).toBeLessThanOrEqual(max + (raiseOfCall[index] ?? 20) + (per_key && call.key === 'x' ? plan : 0));
      }
    });
    expect(sim.faults).toEqual([]);
    expect(sim.calls.length).toBeGreaterThan(0);
    expect(sim.calls.length + (await sim.status()).waiting).toBe(steps.flatMap(({ rows }) => rows).length);
    await closeScope();
  }
});
