import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { redisClient, startRedis } from '../support/redis';
import { numberedRows } from '../support/server';
import { useLease, useTimings } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, DURABLE, expectOnceEach, FAULT_TIMEOUT_MS, fleet, health, paced, SHORT_LEASE_MS } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

test('Redis is killed, restarted and has its scripts flushed: 503 meanwhile, then the work goes on', async () => {
  const redis = await startRedis(DURABLE);
  const server = await fleet(redis.url).start();
  const chain = await chainTo(server.api, [paced()], () => ({ delayMs: 200 }));
  await chain.add(80);
  await chain.received(15);

  await redis.kill();
  expect(await server.api.request('GET', '/workflows')).toMatchObject({ status: 503, body: { status: 503 } });
  expect(await health(server.url)).toBe(503);
  await redis.start();
  await chain.received(45);
  await redisClient(redis.url).script('FLUSH');

  await chain.received(80);
  await chain.expectComplete();
  expect(await health(server.url)).toBe(200);
  expectOnceEach(chain.calls, 80);
});

test('Redis hangs for longer than a lease: 503 meanwhile, and no live process loses its calls', async () => {
  useLease(SHORT_LEASE_MS);
  useTimings({ redisTimeoutMs: 1000 });
  const redis = await startRedis();
  const servers = fleet(redis.url);
  const [server] = await Promise.all([servers.start(), servers.start()]);
  const chain = await chainTo(server.api, [paced()], () => ({ delayMs: 300 }));
  await chain.add(50);
  await chain.received(15);

  redis.signal('SIGSTOP');
  // Each of these waits for its time-out.
  expect(await health(server.url)).toBe(503);
  expect((await server.api.request('GET', '/workflows')).status).toBe(503);
  redis.signal('SIGCONT');

  await chain.received(50);
  await chain.expectComplete();
  expectOnceEach(chain.calls, 50);
});

test.each([
  ['nearly full', 1.1],
  ['past its limit', 0.5],
])('a Redis that is %s refuses new rows whole, and the backlog still drains', async (_, limitOverUsed) => {
  const redis = await startRedis();
  const client = redisClient(redis.url);
  const { api } = await fleet(redis.url).start();
  const chain = await chainTo(api, [paced()]);
  const [limiter] = chain.sheet.steps;
  await limiter.post('/pause');
  await chain.add(30);
  const usedBytes = Number(/used_memory:(\d+)/.exec(await client.info('memory'))![1]);
  await client.config('SET', 'maxmemory', Math.round(usedBytes * limitOverUsed));

  const refused = await chain.sheet.request('POST', '/rows', { rows: numberedRows(500, 30), run_after_add: 'all' });
  expect(refused).toMatchObject({ status: 507, body: { message: expect.stringContaining('no rows were added') } });
  await limiter.post('/resume');
  expect(await chain.expectComplete()).toHaveLength(30);
  expectOnceEach(chain.calls, 30);
});

test('a Redis that could evict rows is given none, by the server or the library, until that is mended', async () => {
  const redis = await startRedis(['--maxmemory', '1gb', '--maxmemory-policy', 'allkeys-lfu']);
  const chain = await chainTo((await fleet(redis.url).start()).api, [paced()]);
  const { limiter } = await recordingLimiter(FASTEST, { connection: redis.url });
  const message = expect.stringContaining('maxmemory-policy is allkeys-lfu');

  const refused = await chain.sheet.request('POST', '/rows', { rows: numberedRows(1) });
  expect(refused).toMatchObject({ status: 507, body: { message } });
  await expect(limiter.submit('crm', rowsNamed('a'))).rejects.toMatchObject({ code: 'store_evicts', message });

  // With no limit, Redis never evicts.
  await redisClient(redis.url).config('SET', 'maxmemory', 0);
  await chain.add(1);
  expect(await chain.expectComplete()).toHaveLength(1);
  expect(await limiter.submit('crm', rowsNamed('a'))).toEqual({ added: 1, duplicates: 0 });
});

test('at start, it warns of a Redis that evicts keys or keeps nothing on disk, and of no other', async () => {
  const logOn = async (args: string[]) => (await (await fleet((await startRedis(args)).url).start()).stop()).stderr;
  const [careless, careful] = await Promise.all([logOn(['--maxmemory-policy', 'allkeys-lru']), logOn(DURABLE)]);

  expect(careless).toMatch(/allkeys-lru. Set it to noeviction/);
  expect(careless).toMatch(/Set appendonly to yes/);
  expect(careful).not.toMatch(/noeviction|appendonly/);
});

test('data of a newer format is refused and left alone, by a running process and by a new one', async () => {
  const servers = fleet();
  const server = await servers.start();
  const chain = await chainTo(server.api, [paced()]);
  await chain.add(30);
  await chain.received(3);
  const client = redisClient();
  const formatKey = `rowgate:{${servers.namespace}}:workflows:format`;
  expect(await client.getset(formatKey, 4)).toBe('3');

  const message = /format version 4.*Upgrade rowgate/;
  expect(await server.api.request('GET', '/workflows')).toMatchObject({
    status: 503,
    body: { message: expect.stringMatching(message) },
  });
  await expect(servers.start()).rejects.toThrow(message);
  await until(() => message.test(server.output.stderr), 'the log to say why');
  expect(server.output.stderr.split('\n').filter((line) => message.test(line))).toHaveLength(1);
  expect(chain.calls.length).toBeLessThan(30);

  await client.set(formatKey, 3);
  await chain.expectComplete();
  expect(new Set(chain.calls.map((call) => call.json.n)).size).toBe(30);
});
