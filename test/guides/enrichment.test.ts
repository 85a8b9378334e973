import { until } from '../support/wait';
import { lookupsApi } from './apis/lookups';
import { followGuide, linesOf } from './guide';

async function follow() {
  const { script, jobs, queue } = lookupsApi();
  return { jobs, queue, ...(await followGuide('enrichment', script)) };
}

test('the sizes come in a column, and a stop starts no job again', async () => {
  const { jobs, queue, start, runAsShown } = await follow();
  queue.isStuck = true;
  const running = start();
  await until(() => jobs.filter(({ askings }) => askings > 0).length === 4, 'four pending jobs');
  expect((await running.stop('SIGINT')).code).toBe(130);

  queue.isStuck = false;
  await runAsShown(1);
  expect(jobs).toHaveLength(4);
});

test('starting jobs and asking about them keep to one rate together', async () => {
  const { api, write, run, tooFast } = await follow();
  write('companies.csv', `Domain\n${linesOf(12, (n) => `company-${n}.example.com`)}`);
  expect((await run()).code).toBe(0);
  expect(api.calls).toHaveLength(36);
  expect(tooFast()).toEqual([]);
});

test('a job that takes too long fails, and --retry-failed asks about the same job', async () => {
  const { jobs, queue, write, edit, run, results } = await follow();
  write('companies.csv', 'Domain\nexample.com\n');
  edit('workflow.json', '"poll_for": "10m"', '"poll_for": "2s"');
  queue.isStuck = true;
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('not_ready') });

  queue.isStuck = false;
  expect((await run('--retry-failed')).code).toBe(0);
  expect(results()[0]['http_api_call_2.outputs.employees']).toBe('120');
  expect(jobs).toHaveLength(1);
});
