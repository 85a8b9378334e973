import { errorOf, openLimit, perSecond, startLimitProxy, TOKENS } from '../callers/support';
import { openLimiter } from '../support/library';
import { codesOf, expectFailure } from '../support/problems';
import { freshNamespace, redisClient, startRedis } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows } from '../support/server';
import { until } from '../support/wait';

const CALLS = { max: 20, per: 'second' };
const EACH = { max: 2, per: 'second', per_key: true };
const STATED = { ...TOKENS, read_from: undefined };
const LIMIT = '/shared-limits/api';

test('a save says when a rule has a new count because its per_key has changed', async () => {
  const { api, limit } = await startLimitProxy({ rules: [CALLS] });
  expect((await limit.configure({ rules: [CALLS, EACH] })).warnings).toBeUndefined();
  expect((await limit.configure({ rules: [{ ...EACH, per: 'minute' }, CALLS] })).warnings).toBeUndefined();
  const { warnings } = await limit.configure({ rules: [{ ...EACH, per: 'minute' }, CALLS], per_key: true });
  expect(warnings).toMatchObject([{ message: expect.stringContaining('rules[1] is now for each key') }]);
  const { body } = await api.request('PUT', LIMIT, { rules: [CALLS] });
  expect(codesOf(body.warnings)).toEqual(['rules:new_count']);
});

test('a key named __proto__ has its own max, and other such names have the usual one', async () => {
  const max_by_key = JSON.parse('{"__proto__": 2}');
  const { limit } = await startLimitProxy({ rules: [CALLS, { max: 1, per: 'day', per_key: true, max_by_key }] });
  const call = (key: string) => errorOf(limit.schedule(() => {}, { key, maxWaitMs: 60_000 }));
  const results: string[] = [];
  for (const key of ['__proto__', 'constructor'].flatMap((key) => [key, key, key])) {
    results.push((await call(key)).code ?? 'went');
  }
  expect(results).toEqual(['went', 'went', 'wait_too_long', 'went', 'wait_too_long', 'wait_too_long']);
});

test('a unit that the waiting rows of a step cannot state is a 409, until the step has a cost', async () => {
  const { api, limit } = await startLimitProxy({ rules: [CALLS] });
  await limit.pause();
  const steps = [limiterStep({ shared_limit: 'api' }), callStep('http://127.0.0.1:9')];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(2));
  const [{ name }] = (await limit.untilStatus({ waiting: 2 })).members;

  expectFailure(await api.request('PUT', LIMIT, { rules: [CALLS, STATED] }), 409, name);
  expect((await api.get(LIMIT)).settings.rules).toEqual([CALLS]);
  await api.put(LIMIT, { rules: [CALLS, TOKENS] });
  expectFailure(await api.request('PUT', LIMIT, { rules: [CALLS, STATED] }), 409, '"tokens"');
  await sheet.steps[0].request('PATCH', '', { inputs: { cost: [{ name: 'tokens', value: '5' }] } });
  await api.put(LIMIT, { rules: [CALLS, STATED] });
});

test("in the library the rows' own costs decide, and a refused declaration leaves the stored settings", async () => {
  const limit = openLimit({ rules: [CALLS] });
  await limit.pause();
  const limiter = openLimiter(limit.store);
  for (const [id, cost] of Object.entries({ priced: { tokens: 5 }, unpriced: undefined })) {
    await limiter.configure(id, { inputs: { shared_limit: 'api' } });
    await limiter.submit(id, [{ rowId: 'ada', cost }]);
  }
  const conflict = { code: 'conflict', message: expect.stringContaining('wait at "unpriced" state') };
  await expect(limit.configure({ rules: [STATED] })).rejects.toMatchObject(conflict);

  const errors: Error[] = [];
  const declaring = openLimit({ rules: [CALLS, STATED] }, { ...limit.store, onError: (error) => errors.push(error) });
  expect((await declaring.status()).used).toEqual([0]);
  expect(errors).toMatchObject([conflict]);
});

test('a live instance declares again when Redis has lost the limit, but not when it was removed', async () => {
  const redis = await startRedis();
  const store = { connection: redis.url, namespace: freshNamespace() };
  const [declaring, joining, client] = [
    openLimit(perSecond(50), store),
    openLimit(undefined, store),
    redisClient(redis.url),
  ];
  await declaring.status();
  await client.flushall();
  expect(await declaring.schedule(() => 'went')).toBe('went');
  await client.flushall();
  expect((await declaring.status()).paused).toBe(false);

  // An instance that makes no call learns of it from its new connection.
  const idle = { ...store, namespace: freshNamespace() };
  await openLimit(perSecond(50), idle).status();
  await client.flushall();
  await client.client('KILL', 'TYPE', 'normal');
  for (const other of [openLimit(undefined, idle), joining]) {
    await until(() => other.status().catch(() => false), 'the limit to be declared again');
  }

  await joining.remove();
  expect((await errorOf(declaring.schedule(() => {}))).code).toBe('not_configured');
});
