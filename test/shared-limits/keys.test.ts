/** Rules for each key, beside rules for all. */
import { redisClient } from '../support/redis';
import { range } from '../support/server';
import { HEAVY_TEST_MS } from '../support/wait';
import { fullest, simulation, type Call } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const ALL = { max: 10, per: 'second' };
const EACH = { max: 2, per: 'second', per_key: true };
const rowsOf = (keys: string[], count: number) => keys.flatMap((key) => range(count).map(() => ({ key })));
const of = (calls: Call[], key: string) => calls.filter((call) => call.key === key);

test('a key that waits for its own rule holds up no other, and one with a plan has its own max', async () => {
  const sim = await simulation({ rules: [ALL, { ...EACH, max_by_key: { acme: 5 } }] });
  await sim.add('a', rowsOf(['acme', 'x', ''], 40));
  await sim.run(6100);

  expect(['acme', 'x', ''].map((key) => fullest(of(sim.calls, key), 1025))).toEqual([5, 2, 2]);
  expect(of(sim.calls, 'x').length).toBeGreaterThanOrEqual(11);
  expect(of(sim.calls, 'acme').length).toBeGreaterThanOrEqual(23);
  expect((await sim.status()).used).toEqual([expect.any(Number), null]);
});

test('keys take turns at the ceiling, and use all of it', async () => {
  const keys = range(12).map((n) => `key ${n}`);
  const sim = await simulation({ rules: [ALL, EACH] });
  await sim.add('a', rowsOf(keys, 10));
  await sim.run(6200);

  expect(fullest(sim.calls, 1025)).toBe(10);
  expect(keys.map((key) => of(sim.calls, key).length)).toEqual(keys.map(() => 5));
});

test("one key's refusal holds and teaches that key alone", async () => {
  const sim = await simulation({ rules: [ALL, EACH] }, ({ key, at }) =>
    key === 'x' && at === 0 ? { verdict: 'refused', holdMs: 10_000 } : {},
  );
  await sim.add('a', rowsOf(['x'], 1));
  await sim.add('b', rowsOf(['y'], 2));
  await sim.run();

  expect(sim.calls.map(({ at, key }) => `${at} ${key}`)).toEqual(['0 x', '103 y', '616 y', '10000 x']);
  expect((await sim.status()).learned_share).toBe(1);
});

test.each([
  ['hold and teach all', ['x', 'y', 'z', 'ok'], true],
  ['with a success between do not', ['x', 'y', 'ok', 'z'], false],
])('refusals of three keys %s', async (_, keys, holdsAll) => {
  const sim = await simulation({ rules: [ALL, EACH] }, ({ key, at }) =>
    key.length === 1 && at < 1000 ? { verdict: 'refused', holdMs: 10_000 } : {},
  );
  for (const key of [...keys, 'last']) {
    await sim.add('a', [{ key }]);
    await sim.run(110);
  }

  expect(of(sim.calls, 'last')).toHaveLength(holdsAll ? 0 : 1);
  expect((await sim.status()).learned_share < 1).toBe(holdsAll);
});

test("an edit of a rule's max or window keeps what each key has used", async () => {
  const sim = await simulation({ rules: [ALL, { max: 2, per: '2h', per_key: true }] });
  await sim.add('a', rowsOf(['x'], 9));
  await sim.run(2000);
  await sim.configure({ rules: [ALL, { max: 1, per: '3d', per_key: true, max_by_key: { x: 3 } }] });
  const redis = redisClient();
  const [account] = await redis.keys(sim.store.prefix.replace('library:', 'shared:account:*:x'));
  expect(await redis.pttl(account)).toBeGreaterThan(2 * 86_400_000);
  await sim.run(86_400_000);

  expect(sim.calls).toHaveLength(3);
});

test('a rule whose per_key changes has a new count', async () => {
  const quota = { max: 2, per: 'day' };
  const sim = await simulation({ rules: [quota] });
  await sim.add('a', rowsOf([''], 9));
  for (const per_key of [true, false]) {
    await sim.run(2000);
    await sim.configure({ rules: [{ ...quota, per_key }] });
  }
  await sim.run(2000);

  expect(sim.calls).toHaveLength(6);
});

test("a cost above one key's max fails there, and goes under another's plan", async () => {
  const sim = await simulation({
    rules: [{ max: 10, per: 'minute', of: 'tokens', per_key: true, max_by_key: { big: 99 } }],
  });
  await sim.add(
    'a',
    ['big', 'small'].map((key) => ({ key, cost: { tokens: 50 } })),
  );
  await sim.run();

  expect(sim.calls.map(({ key }) => key)).toEqual(['big']);
  expect(sim.failed).toMatchObject([{ lane: 'small', problem: { code: 'cost_too_high', max: 10 } }]);
});
