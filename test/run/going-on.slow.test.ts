import { startRedis } from '../support/redis';
import { until } from '../support/wait';
import { limiter, numbers, resultsOf, startJob } from './job';

const HOURLY = { requests: '1', per: 'hour' };

/** A job whose first row has been sent and whose others wait, stopped by Ctrl-C. */
async function stoppedJob(rowCount: number, limit: object = {}, call: object = {}) {
  const job = await startJob(rowCount);
  job.setSteps(limiter({ ...HOURLY, ...limit }), job.call(call));
  const first = job.start();
  await job.destination.received(1);
  expect((await first.stop('SIGINT')).code).toBe(130);
  return job;
}

test('after Ctrl-C, calls in flight finish and no row repeats', async () => {
  const job = await startJob(40, () => ({ delayMs: 300 }));
  delete job.env.REDIS_URL;
  const first = job.spawn();
  await job.destination.received(5);
  first.pressCtrlC();
  expect(await first.exited).toMatchObject({ code: 130, stdout: '', stderr: expect.stringContaining('same command') });
  expect(job.sent().length).toBeLessThan(40);

  expect((await job.spawn().exited).code).toBe(0);
  expect(job.sent()).toEqual(numbers(40));
});

test('it goes on under the current inputs, without those that were taken out', async () => {
  const job = await stoppedJob(4, { daily_limit: '1' }, { headers: [{ name: 'x-old', value: '1' }] });
  job.setSteps(limiter(), job.call({ endpoint: `${job.destination.url}/new` }));
  expect((await job.run()).code).toBe(0);
  expect(job.sent()).toEqual(numbers(4));
  expect(job.destination.calls.map((call) => [call.url, call.headers['x-old']])).toEqual([
    ['/rows', '1'],
    ...Array(3).fill(['/new', undefined]),
  ]);
});

test('waiting rows move to the lanes of a new key', async () => {
  const job = await stoppedJob(4);
  job.setSteps(limiter({ ...HOURLY, key: '{{input.row_number}}' }), job.call());
  expect((await job.run()).code).toBe(0);
  expect(job.sent().sort()).toEqual(numbers(4));
});

test('another list of steps is refused until --restart', async () => {
  const job = await stoppedJob(3);
  job.setSteps(limiter(), job.call(), { action_id: 'filter', inputs: { path_conditions: [] } });
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringMatching(/steps[^]*--restart/) });
  expect(job.sent()).toEqual(['1']);
  expect((await job.run('--restart')).code).toBe(0);
  expect(job.sent()).toEqual(['1', ...numbers(3)]);
});

test('a limiter that paused itself ends the command, and the next one resumes it', async () => {
  const job = await startJob(40, () => ({ status: 401 }));
  const paused = await job.run();
  expect(paused).toMatchObject({ code: 1, stderr: expect.stringMatching(/paused itself.*401/) });
  const refused = job.sent();
  expect(refused.length).toBeLessThan(40);
  expect(resultsOf(paused.stdout).filter((row) => row.row_status === 'has_failures')).toHaveLength(refused.length);

  job.destination.replyWith(() => {});
  expect((await job.run()).code).toBe(1);
  expect(job.sent()).toEqual(numbers(40));
  expect((await job.run('--retry-failed')).code).toBe(0);
  expect(job.sent()).toEqual([...numbers(40), ...refused]);
}, 120_000);

test('a second process is kept off a run that is going', async () => {
  const job = await startJob(2);
  job.setSteps(limiter(HOURLY), job.call());
  job.spawn();
  await job.destination.received(1);
  expect(await job.run('--restart')).toMatchObject({ code: 2, stderr: expect.stringContaining('Another rowgate') });
  expect(job.sent()).toEqual(['1']);
});

test('a run outlasts a restart of Redis', async () => {
  const redis = await startRedis(['--appendonly', 'yes', '--appendfsync', 'always']);
  const job = await startJob(40);
  job.env.REDIS_URL = redis.url;
  const running = job.start();
  await job.destination.received(5);
  await redis.kill();
  await until(() => running.output.stderr.includes('Redis is not available'), 'the outage to be noticed');
  await redis.start();
  expect((await running.exited).code).toBe(0);
  expect([...new Set(job.sent())]).toEqual(numbers(40));
});
