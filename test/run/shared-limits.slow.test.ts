import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createSharedLimit } from '../../src';
import { onCleanup } from '../support/cleanup';
import { spawnServe } from '../support/process';
import { redisClient, redisUrl } from '../support/redis';
import { useLease } from '../support/timings';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { limiter, numbers, resultsOf, startJob, type Job } from './job';
import { declare, MEMBER, per } from './member';

jest.setTimeout(HEAVY_TEST_MS);

function openLimit(job: Job) {
  const limit = createSharedLimit({ connection: redisUrl(), namespace: job.env.ROWGATE_NAMESPACE, name: 'crm' });
  onCleanup(limit.close);
  return limit;
}

const keysOf = (job: Job) => redisClient().keys(`*${job.env.ROWGATE_NAMESPACE}*`);

test('every problem of a declaration is told, and a step cannot name a limit that nobody has', async () => {
  const job = await startJob(1);
  declare(job, { crm: per(0, 'second'), 'a b': per(1, 'week') });
  const stderr = expect.stringMatching(/"crm": rules\[0\]\.max[^]*"a b": name must[^]*"a b": rules\[0\]\.per/);
  expect(await job.run()).toMatchObject({ code: 2, stderr });

  declare(job, { mail: per(1, 'second') });
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringMatching(/shared_limit must be .*\(mail\)/) });
  expect((await keysOf(job)).filter((key) => key.includes(':shared:'))).toEqual([]);
  expect(job.sent()).toEqual([]);
});

test('--dry-run shows the settings that would apply, and stores nothing', async () => {
  const job = await startJob(3);
  declare(job, { crm: per(7, 'minute') });
  expect(await job.run('--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining('"max":7') });
  expect(await keysOf(job)).toEqual([]);

  const limit = openLimit(job);
  const stored = await limit.configure(per(2, 'minute'));
  expect((await job.run('--dry-run')).stdout).toMatch(/"max":7[^]*shared limit crm\):\n {2}3 rows in 18s/);
  expect(await limit.resume()).toEqual(stored);
});

test('a run with no shared limit is kept out of a folder that a server has open, and one that names one is not', async () => {
  const job = await startJob(1);
  delete job.env.REDIS_URL;
  const { api } = await spawnServe([], { cwd: job.cwd, env: job.env });
  expect(await job.spawn().exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is using the data folder'),
  });

  await api.put('/shared-limits/crm', per(7, 'minute'));
  job.setSteps(MEMBER, job.call());
  expect(await job.spawn('--dry-run').exited).toMatchObject({ code: 0, stdout: expect.stringContaining('"max":7') });
  expect(await api.get('/workflows')).toEqual([]);
});

test("a half-finished run gains a limit and goes on; started again, it keeps an operator's change", async () => {
  const job = await startJob(4);
  const limit = openLimit(job);
  async function stopAfter(calls: number) {
    const running = job.start();
    await job.destination.received(calls);
    return running.stop('SIGINT');
  }
  job.setSteps(limiter({ requests: '1', per: 'hour' }), job.call());
  await stopAfter(1);

  declare(job, { crm: per(1, '24h') });
  expect((await stopAfter(2)).stderr).toContain('Going on: 1 of 4 rows');
  expect(await limit.status()).toMatchObject({ used: [1], members: [] });

  await limit.configure(per(9, '24h'));
  expect(await job.run()).toMatchObject({ code: 0, stderr: expect.stringMatching(/Warning: .*crm.*"max":9.*"max":1/) });
  expect(job.sent()).toEqual(numbers(4));
  expect(await limit.status()).toMatchObject({ used: [3] });
});

test('a run that is the last in the folder stops the Redis of another, even at a second Ctrl-C', async () => {
  const job = await startJob(1, () => 'hang');
  delete job.env.REDIS_URL;
  const serve = await spawnServe([], { cwd: job.cwd, env: job.env });
  declare(job, { crm: per(1, 'second') });
  const run = job.spawn();
  await job.destination.received(1);
  await serve.stop();
  const socket = join(job.cwd, '.rowgate/redis/redis.sock');
  expect(existsSync(socket)).toBe(true);

  await until(() => !run.signal('SIGINT'), 'the run to give up its call');
  await until(() => !existsSync(socket), 'Redis to stop');
});

test('a run whose limit is deleted while it is frozen gives the true count, and does not claim bad input', async () => {
  useLease(500);
  const job = await startJob(200);
  const limit = openLimit(job);
  declare(job, { crm: per(20, 'second') });
  const running = job.spawn();
  await job.destination.received(3);
  running.signal('SIGSTOP');
  const isRemoved = () =>
    limit.remove().then(
      () => true,
      () => false,
    );
  await until(isRemoved, 'the frozen run to count as gone');
  running.signal('SIGCONT');

  const { code, stdout, stderr } = await running.exited;
  const sent = new Set(job.sent()).size;
  expect(stderr).toContain(`200 rows: ${sent} complete, 0 failed, ${200 - sent} waiting.`);
  expect(stderr).toMatch(/shared limit "crm"/);
  expect(resultsOf(stdout)).toHaveLength(200);
  expect(code).toBe(1);
});
