import { limiter, startJob } from './job';

test("an earlier step's output is shown as its reference, wherever it stands", async () => {
  const job = await startJob(1);
  const body_json = { job: '{{http_api_call_1.id | number}}', name: '{{input.name}}' };
  const inPath = job.call({ endpoint: `${job.destination.url}/jobs/{{http_api_call_1.id}}`, method: 'PUT' });
  job.setSteps(job.call(), inPath, job.call({ endpoint: '{{http_api_call_1.location}}', body: undefined, body_json }));

  const { code, stdout } = await job.run('--dry-run');
  expect(code).toBe(0);
  expect(stdout).toContain(`PUT ${job.destination.url}/jobs/{{http_api_call_1.id}}\n`);
  expect(stdout).toContain('POST {{http_api_call_1.location}}\n');
  expect(stdout).toContain('{"job":"{{http_api_call_1.id}}","name":"Zoë"}');
});

test('a first row that would fail is named, and the forecast still follows', async () => {
  const job = await startJob('Row Number,Name\none,Zoë\n2,Zoë\n');
  job.setSteps(limiter(), job.call({ body: [{ name: 'n', value: '{{input.row_number | number}}' }] }));
  expect(await job.run('--dry-run')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/line 2\):\n {2}This row would fail: .*"one"[^]*Forecast/),
  });
});

test('a forecast behind a filter says that it counts every row', async () => {
  const job = await startJob(2);
  const filter = { action_id: 'filter', inputs: { path_conditions: [] } };
  job.setSteps(limiter(), filter, limiter(), job.call());
  const [, first, second] = (await job.run('--dry-run')).stdout.split('Forecast');
  expect(first).not.toContain('filter');
  expect(second).toContain('every row passing the filter');
});

test('a forecast says that it leaves out a limit on what only the replies count', async () => {
  const job = await startJob(2);
  const rules = [
    { max: 10, per: 'second' },
    { max: 100, per: 'minute', of: 'tokens', read_from: 'usage.total' },
  ];
  const steps = [limiter({ shared_limit: 'llm' }), job.call()];
  job.write('workflow.json', JSON.stringify({ name: 'Test', shared_limits: { llm: { rules } }, steps }));
  expect((await job.run('--dry-run')).stdout).toContain('The limit on "tokens" may make it slower.');
});
