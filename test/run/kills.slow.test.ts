import { SHORT_LEASE_MS } from '../faults/rig';
import { redisClient, startRedis } from '../support/redis';
import { useLease } from '../support/timings';
import { until } from '../support/wait';
import { limiter, numbers, resultsOf, startJob } from './job';

test('after kill -9 every row arrives, and a call that was in flight repeats with its key', async () => {
  useLease(SHORT_LEASE_MS);
  const job = await startJob(30, (_, index) => (index === 9 ? 'hang' : {}));
  delete job.env.REDIS_URL;
  job.setSteps(limiter({ max_in_flight: '1' }), job.call());
  const first = job.spawn();
  await job.destination.received(10);
  await first.stop('SIGKILL');

  const { code, stdout } = await job.spawn().exited;
  expect(code).toBe(0);
  expect(job.sent()).toEqual(numbers(30).toSpliced(9, 0, '10'));
  const [lost, repeat] = job.destination.calls.slice(9).map((call) => call.headers['idempotency-key']);
  expect(repeat).toBe(lost);
  expect(resultsOf(stdout)).toHaveLength(30);
});

test('after kill -9 during the import, each row is stored once', async () => {
  const redis = await startRedis();
  const client = redisClient(redis.url);
  const usedBytes = async () => Number(/used_memory:(\d+)/.exec(await client.info('memory'))![1]);
  const job = await startJob(30_000);
  job.env.REDIS_URL = redis.url;
  job.setSteps({ action_id: 'filter', inputs: { path_conditions: [] } });

  const emptyBytes = await usedBytes();
  const first = job.spawn();
  await until(async () => (await usedBytes()) > emptyBytes + 2_000_000, 'some rows to be stored');
  await first.stop('SIGKILL');

  const { code, stdout, stderr } = await job.spawn().exited;
  expect(code).toBe(0);
  expect(stderr).toMatch(/Going on: .* of 30,000 rows are stored/);
  expect(resultsOf(stdout).map((row) => row['Row Number'])).toEqual(numbers(30_000));
}, 120_000);
