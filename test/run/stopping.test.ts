import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/wait';
import { limiter, resultsOf, startJob } from './job';

/** Row 1 is refused, row 2 is accepted, and row 3 waits for tomorrow. */
async function stoppedJob(unique_by: string | undefined, ...flags: string[]) {
  const job = await startJob(3, ({ json }) =>
    json.n === '1' ? { status: 422, body: 'no such name' } : { delayMs: 200 },
  );
  const steps = [limiter({ daily_limit: '2' }), job.call()];
  job.write('workflow.json', JSON.stringify({ name: 'Test', unique_by, steps }));
  const running = job.start(...flags);
  await job.destination.received(2);
  return { ...job, stopped: await running.stop('SIGINT') };
}

describe.each([undefined, 'Row Number'])('with unique_by %s', (uniqueBy) => {
  test('Ctrl-C writes --output, with the call that was in flight, and says why a row failed', async () => {
    const { cwd, stopped } = await stoppedJob(uniqueBy, '--output', 'results.csv');
    const results = resultsOf(readFileSync(join(cwd, 'results.csv'), 'utf8'));
    expect(results.map((row) => row.row_status)).toEqual(['has_failures', 'complete', 'running']);
    expect(stopped.code).toBe(130);
    expect(stopped.stderr).toMatch(/1 complete, 1 failed, 1 waiting[^]*no such name[^]*Stopped. Run the same command/);
  });

  test('a dry run then shows the first row that would go, and counts the retries', async () => {
    const { run, stopped } = await stoppedJob(uniqueBy);
    expect(stopped).toMatchObject({ stdout: '', stderr: expect.stringContaining('no such name') });
    expect((await run('--dry-run')).stdout).toMatch(/the row on line 4[^]*{"n":"3"}/);
    expect(await run('--dry-run', '--retry-failed')).toMatchObject({
      stdout: expect.stringContaining('{"n":"1"}'),
      stderr: expect.stringContaining('1 failed row will go again.'),
    });
  });
});

test('a dry run shows a new or mended line, and no request if every row is done', async () => {
  const job = await startJob(3, ({ json }) => (json.n === '3' ? { status: 422 } : undefined));
  job.write('workflow.json', JSON.stringify({ name: 'Test', unique_by: 'Row Number', steps: [job.call()] }));
  await job.run();
  expect((await job.run('--dry-run')).stdout).toMatch(/^The columns.*\n\nNo row of this file is left to send/);
  job.write('rows.csv', 'Row Number,Name\n1,Zoë\n1,Zoë\n9,Zoë\n2,Zoë\n');
  expect((await job.run('--dry-run')).stdout).toMatch(/line 4[^]*{"n":"9"}/);
  job.write('rows.csv', 'Row Number,Name\n1,Zoë\n3,Ada\n');
  expect((await job.run('--dry-run')).stdout).toMatch(/line 3[^]*{"n":"3"}/);
});

test('progress says that rows wait for jobs', async () => {
  const job = await startJob(2, () => ({ body: { state: 'pending' } }));
  const reply_rules = [
    { if: [{ variable: '{{reply.body.state}}', operator: 'is', values: ['pending'] }], then: 'not_ready' },
  ];
  job.setSteps(limiter(), job.call({ method: 'GET', body: undefined, reply_rules }));
  const running = job.start();
  await until(() => running.output.stderr.includes('0/2 (0%), 2 waiting for a result at http_api_call_1'), 'the line');
  expect((await running.stop('SIGINT')).code).toBe(130);
});
