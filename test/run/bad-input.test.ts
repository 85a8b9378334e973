import { startCommand } from '../support/command';
import { redisClient, startRedis } from '../support/redis';
import { until } from '../support/wait';
import { limiter, numbers, rowsCsv, startJob, type Job } from './job';

const workflow = (content: string | Buffer) => (job: Job) => job.write('workflow.json', content);
const rows = (content: string | Buffer) => (job: Job) => job.write('rows.csv', content);
const limit = (inputs: object) => (job: Job) => job.setSteps(limiter(inputs), job.call());
const call = (inputs: object) => (job: Job) => job.setSteps(limiter(), job.call(inputs));

test.each<[string, (job: Job) => void, RegExp]>([
  ['a raw number', limit({ requests: 10 }), /Step 1 \(rate_limiter\).*Quote it/],
  ['a missing input', limit({ requests: undefined }), /Step 1 .*requests/],
  ['a misspelt input', limit({ dayly_limit: '5' }), /daily_limit/],
  ['too high a rate', limit({ requests: '26' }), /requests.*25/],
  ['a column that the file lacks', call({ body: [{ name: 'a', value: '{{input.mail}}' }] }), /mail[^]*row_number/],
  ['an unset secret', call({ headers: [{ name: 'a', value: '{{secret.KEY}}' }] }), /ROWGATE_SECRET_KEY/],
  ['an unclosed reference', call({ body: [{ name: 'a', value: '{{input.row_number' }] }), /not closed/],
  [
    'a secret with no allowed host',
    call({ endpoint: '{{input.row_number}}', headers: [{ name: 'a', value: '{{secret.KEY}}' }] }),
    /allowed_hosts/,
  ],
  ['an unknown action', (job) => job.setSteps({ action_id: 'rate_limit' }, job.call()), /Step 1 .*rate_limiter/],
  ['an unknown key in a step', (job) => job.setSteps({ ...job.call(), runif: {} }), /runif/],
  ['an unknown key in the workflow', workflow('{"name":"a","step":[]}'), /"step" is not a key[^]*steps must/],
  ['a workflow that is not JSON', workflow('{\n"name":"a",\n}'), /workflow.json: Line 3: .*not valid JSON/],
  ['a workflow in UTF-16', workflow(Buffer.from('\uFEFF{}', 'utf16le')), /not UTF-8/],
  ['a bad last row', rows(`${rowsCsv(3000)}1,2,3\n`), /rows.csv: Line 3002: too many fields/],
  ['a rounded id in the last row', rows(`${'{"Row Number":1}\n'.repeat(3000)}{"id":8.9e19}`), /Line 3001: .*quoted/],
  ['a bad last byte', rows(Buffer.concat([Buffer.from(rowsCsv(3000)), Buffer.of(0xe9)])), /Line 3002: .*not UTF-8/],
])('%s gives exit 2, and nothing is sent', async (_, spoil, message) => {
  const job = await startJob(2);
  spoil(job);
  expect(await job.run()).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(job.destination.calls).toEqual([]);
});

test.each([
  [['workflow.json', 'absent.csv'], /absent.csv: cannot read the file: no such file/],
  [['workflow.json', '.'], /must be in a file/],
  [['rows.csv', 'workflow.json'], /workflow file comes first/],
  [['workflow.json', 'rows.csv', '--format', 'xml'], /csv, jsonl/],
  [['workflow.json', 'rows.csv', '--restart', '--retry-failed'], /cannot be used with/],
])('run %j gives exit 2', async (args, message) => {
  const job = await startJob(1);
  expect(await startCommand(['run', ...args], job).exited).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test('--restart with a bad workflow keeps the run', async () => {
  const job = await startJob(2);
  const { stdout } = await job.run();
  limit({ requests: 'many' })(job);
  expect((await job.run('--restart')).code).toBe(2);
  limit({})(job);
  expect(await job.run()).toMatchObject({ code: 0, stdout });
  expect(job.sent()).toEqual(numbers(2));
});

/** Runs the job, and changes its rows file between the check and the storing. */
async function runWithChange(job: Job, content: string) {
  const redis = await startRedis();
  job.env.REDIS_URL = redis.url;
  const client = redisClient(redis.url);
  // The file is checked before the first write to Redis, and stored after it.
  await client.client('PAUSE', 30_000, 'WRITE');
  const running = job.start();
  await until(async () => (await client.info('clients')).includes('blocked_clients:1'), 'the first write');
  job.write('rows.csv', content);
  await client.client('UNPAUSE');
  return running.exited;
}

test('a rows file that changes after it was checked is not sent', async () => {
  const job = await startJob(2);
  expect(await runWithChange(job, 'Row Number,Name\n8,a\n9,b\n')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('the file changed'),
  });

  job.write('rows.csv', rowsCsv(2));
  expect((await job.run()).code).toBe(0);
  expect(job.sent()).toEqual(numbers(2));
});

test('a change that is met once sending has begun ends the run with 1, and with the file put back it goes on', async () => {
  // Longer than the start of a file, which is read whole before the first row is stored.
  const content = rowsCsv(5000).replaceAll('Zoë', 'Zoë'.repeat(60));
  const job = await startJob(content);
  expect(await runWithChange(job, content.replace(/Zoë\n$/, 'Eve\n'))).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('the file changed'),
  });
  const callCount = job.destination.calls.length + 10;

  job.write('rows.csv', content);
  const again = job.start();
  await job.destination.received(callCount);
  expect((await again.stop()).stderr).toMatch(/Going on: [\d,]+ of 5,000 rows are stored/);
  expect(job.sent().slice(0, callCount)).toEqual(numbers(callCount));
});
