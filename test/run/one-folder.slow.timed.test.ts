import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expectFailure } from '../support/problems';
import { spawnServe } from '../support/process';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { numbers, startJob, type Job } from './job';
import { declare, MEMBER, per } from './member';

jest.setTimeout(HEAVY_TEST_MS);

test('a server and two runs in one folder keep to one count, and Redis stops with the last', async () => {
  const job = await startJob(8);
  delete job.env.REDIS_URL;
  const serve = await spawnServe([], { cwd: job.cwd, env: job.env });
  // Processes hear of a resume up to 200 ms apart. At this pace all have heard before the second slot.
  const rules = [
    { max: 12, per: '24h' },
    { max: 2, per: 'second' },
  ];
  await serve.api.put('/shared-limits/crm', { rules });
  const status = async ({ api } = serve) => (await api.get('/shared-limits/crm')).status;
  await serve.api.post('/shared-limits/crm/pause');
  const runs: ReturnType<Job['spawn']>[] = [];
  for (const name of ['First', 'Second']) {
    declare(job, undefined, MEMBER, name);
    runs.push(job.spawn());
    await until(async () => (await status()).members.length === runs.length, `${name} to join`);
  }
  const sheet = await serve.api.build({ name: 'Page', columns: ['row_number'], steps: [MEMBER, job.call()] });
  await sheet.addRows(numbers(8).map((row_number) => ({ row_number })));
  await until(async () => (await status()).waiting === 24, 'all rows to wait');
  await serve.api.post('/shared-limits/crm/resume');
  await until(async () => (await status()).waiting === 12 && job.sent().length === 12, "the day's calls");
  // Four each, unless a process comes 20 ms late for its turn and is passed over.
  const calls = (await status()).members.map(({ waiting }: any) => 8 - waiting);
  expect(calls).toHaveLength(3);
  expect(Math.min(...calls)).toBeGreaterThanOrEqual(3);
  expectFailure(await serve.api.request('DELETE', '/shared-limits/crm'), 409, /Page.*run First.*run Second/);

  const socket = join(job.cwd, '.rowgate/redis/redis.sock');
  expect((await serve.stop()).code).toBe(0);
  expect(existsSync(socket)).toBe(true);
  const next = await spawnServe([], { cwd: job.cwd, env: job.env });
  expect(await status(next)).toMatchObject({ used: [12, expect.any(Number)], waiting: 12 });
  await next.api.post('/shared-limits/crm/pause');
  await next.api.put('/shared-limits/crm', per(100, '24h'));
  await next.api.sheet(sheet.id).post('/stop');
  await next.api.post('/shared-limits/crm/resume');
  await next.stop();
  for (const run of runs) expect((await run.exited).code).toBe(0);
  expect(existsSync(socket)).toBe(false);
});
