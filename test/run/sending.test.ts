import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startCommand } from '../support/command';
import { smallestGapMs } from '../support/pace';
import { CLI_PATH, spawnProgram } from '../support/process';
import { limiter, numbers, resultsOf, startJob } from './job';

const docs = (name: string) => readFileSync(join(__dirname, '../../docs', name), 'utf8');

test('rows go once each, in order and at the pace, and the results come as CSV', async () => {
  const job = await startJob(12, (call) => ({ body: { id: `id-${call.json.n}` } }));
  const { code, stdout, stderr } = await job.run();

  expect(code).toBe(0);
  expect(job.sent()).toEqual(numbers(12));
  const results = resultsOf(stdout);
  expect(results.map((row) => row['http_api_call_1.outputs.id'])).toEqual(numbers(12).map((n) => `id-${n}`));
  expect(results[0]).toMatchObject({ 'Row Number': '1', Name: 'Zoë', row_status: 'complete' });
  expect(smallestGapMs(results.map((row) => row['rate_limiter_1.outputs.released_at']))).toBeGreaterThanOrEqual(40);
  expect(stderr).toContain('12 complete');
  expect(stderr).not.toMatch(/\r|█/);
});

test('a finished run only prints its results, in either format, until --restart', async () => {
  const job = await startJob(3);
  const first = await job.run();
  expect(await job.run()).toMatchObject({ code: 0, stdout: first.stdout });

  const lines = (await job.run('--format', 'jsonl')).stdout.trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject(
    numbers(3).map((n) => ({ inputs: { 'Row Number': n }, cells: { http_api_call_1: { outputs: { ok: true } } } })),
  );
  expect(job.sent()).toEqual(numbers(3));

  expect((await job.run('--restart')).code).toBe(0);
  expect(job.sent()).toEqual([...numbers(3), ...numbers(3)]);
});

test('a file of other rows is another run, and so is another name', async () => {
  const job = await startJob(1);
  await job.run();
  job.write('rows.csv', 'Row Number\n7\n');
  expect((await job.run()).code).toBe(0);
  job.write('workflow.json', `\uFEFF${JSON.stringify({ name: 'Other', steps: [limiter(), job.call()] })}\r\n`);
  await job.run();
  expect(job.sent()).toEqual(['1', '7', '7']);
});

test('a failed row gives exit 1, and only --retry-failed sends it again', async () => {
  const job = await startJob(4, (call) => (call.json.n === '2' ? { status: 422, body: 'No \x1b[2J way' } : {}));
  const failed = await job.run();
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(/1 failed[^]*with Row Number "2"[^]*422[^]*--retry-failed/);
  expect(failed.stderr).not.toContain('\x1b');
  expect(resultsOf(failed.stdout)[1]['http_api_call_1.error']).toContain('422');

  job.destination.replyWith(() => {});
  expect((await job.run()).code).toBe(1);
  expect((await job.run('--retry-failed')).code).toBe(0);
  expect(job.sent()).toEqual([...numbers(4), '2']);
});

test('--retry-failed leaves out a row that may have arrived, and --retry-unknown sends it under its key', async () => {
  const job = await startJob(2, ({ json }) => ({ status: json.n === '1' ? 422 : 502 }));
  job.setSteps(job.call());
  await job.run();
  job.destination.replyWith(() => {});

  const retried = await job.run('--retry-failed');
  expect(retried).toMatchObject({ code: 1, stderr: expect.stringMatching(/leaves out 1 row.*--retry-unknown/) });
  expect(job.sent().slice(2)).toEqual(['1']);
  expect((await job.run('--retry-unknown')).code).toBe(0);
  expect(job.sent().slice(2)).toEqual(['1', '2']);
  const keys = job.destination.calls.flatMap(({ json, headers }) => (json.n === '2' ? headers['idempotency-key'] : []));
  expect(keys[1]).toBe(keys[0]);
});

test('results of more than one page are all printed, and a reader may leave early', async () => {
  const job = await startJob(2500);
  job.setSteps({ action_id: 'filter', inputs: { path_conditions: [] } });
  expect(resultsOf((await job.run()).stdout).map((row) => row['Row Number'])).toEqual(numbers(2500));

  const pipeline = 'set -o pipefail; "$0" "$1" run workflow.json rows.csv --format jsonl | head -n 1';
  const { code, stdout, stderr } = await spawnProgram('bash', ['-c', pipeline, process.execPath, CLI_PATH], job).exited;
  expect({ code, inputs: JSON.parse(stdout).inputs }).toEqual({ code: 0, inputs: { 'Row Number': '1', Name: 'Zoë' } });
  expect(stderr).not.toContain('EPIPE');
});

test('--dry-run sends nothing and leaves a run as it was', async () => {
  const job = await startJob(2);
  job.setSteps(limiter({ requests: '1', per: 'hour' }), job.call());
  const { code, stdout } = await job.run('--dry-run');
  expect(code).toBe(0);
  expect(stdout).toContain(`POST ${job.destination.url}/rows`);
  expect(stdout).toContain('{"n":"1"}');
  expect(stdout).toContain('1h 0m');
  expect(job.sent()).toEqual([]);

  job.setSteps(job.call());
  await job.run();
  await job.run('--dry-run', '--restart');
  await job.run();
  expect(job.sent().sort()).toEqual(numbers(2));
});

test("the forecast is by day, in the limiter's time zone", async () => {
  const job = await startJob(12);
  // A sending period that is closed now, whenever the test runs.
  const hour = (new Date().getUTCHours() + 9) % 24 < 12 ? 18 : 6;
  const hours = `${hour}:00-${hour + 1}:00`;
  job.setSteps(limiter({ requests: '5', per: 'day', send_hours: hours, timezone: 'Asia/Tokyo' }), job.call());
  const { stdout } = await job.run('--dry-run');
  expect(stdout).toMatch(new RegExp(`Asia/Tokyo[^]*the first at .*${hour}:00.*the last at .*${hour}:12`));
  expect(stdout).toMatch(/5 released, 7 carried over\n.*5 released, 2 carried over\n.*2 released, 0 carried over/);
});

test('the commands in the manual send the example files, on a Redis of their own', async () => {
  const job = await startJob(0);
  job.write('workflow.json', docs('examples/workflow.json').replace('https://crm.example.com', job.destination.url));
  job.write('contacts.csv', docs('examples/contacts.csv'));
  const commands = /```sh\n([^`]+)```/.exec(docs('run.md'))![1];
  const script = `set -e; rowgate() { "${process.execPath}" "${CLI_PATH}" "$@"; }\n${commands}`;
  const { code, stdout } = await spawnProgram('bash', ['-c', script], { cwd: job.cwd }).exited;

  expect(code).toBe(0);
  expect(stdout).toContain('Bearer {{secret.CRM_TOKEN}}');
  expect(job.destination.calls).toHaveLength(5);
  expect(job.destination.calls[0]).toMatchObject({
    headers: { authorization: 'Bearer your-token' },
    json: { email: 'ada@example.com', name: 'Ada', company: 'Engines, Ltd', zip: '01234' },
  });
  expect(resultsOf(readFileSync(join(job.cwd, 'results.csv'), 'utf8'))).toHaveLength(5);
});

test('the workflow in --help is valid', async () => {
  const job = await startJob('Company Name\nAcme\n');
  job.write(
    'workflow.json',
    /\{"name"[^]*?(?=\n\n)/.exec((await startCommand(['run', '--help'], job).exited).stdout)![0],
  );
  expect(await job.run('--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining('{"company":"Acme"}') });
});

test('results that cannot be written give exit 1, and are kept', async () => {
  const job = await startJob(2);
  const readOnlyOutput = '"$0" "$1" run workflow.json rows.csv 1< rows.csv';
  const failed = await spawnProgram('bash', ['-c', readOnlyOutput, process.execPath, CLI_PATH], job).exited;
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot write the results') });
  expect(resultsOf((await job.run()).stdout)).toHaveLength(2);
  expect(job.sent()).toEqual(numbers(2));
});

test("a chain's problems are printed before anything is sent, and the run goes on", async () => {
  const job = await startJob(2);
  job.setSteps(job.call(), limiter());

  const { code, stderr } = await job.run();
  expect(stderr).toMatch(/Warning: Step 2 \(rate_limiter\): No call comes after this step.*\n.*New run/);
  expect([code, job.sent().sort()]).toEqual([0, ['1', '2']]);
});

test("a fault of rowgate's own is printed once, with where it was thrown", async () => {
  const job = await startJob(3);
  const registry = JSON.stringify(join(CLI_PATH, '../../registry.js'));
  job.write(
    'break.cjs',
    `require(${registry}).ACTIONS.find(({ makesCall }) => makesCall).run = function brokenRun() { null.x; };`,
  );
  job.env.NODE_OPTIONS = '--require ./break.cjs';
  const { code, stderr } = await job.spawn().exited;
  expect([code, stderr]).toEqual([1, expect.stringContaining('internal_error')]);
  expect(stderr.match(/http_api_call_1 threw TypeError.*\n +at .*brokenRun/g)).toHaveLength(1);
});

test('a standard output that is a socket stays open for the next command of a script', async () => {
  const { cwd, env } = await startJob(1);
  const script = '"$0" "$1" run workflow.json rows.csv; echo next';
  const { stdout } = await spawnProgram('sh', ['-c', script, process.execPath, CLI_PATH], { cwd, env }).exited;
  expect(stdout).toMatch(/complete[^]*\nnext\n$/);
});

test('rows go in batches, and each has its own result in the file', async () => {
  const job = await startJob(30, ({ json }) => ({ body: json.map((n) => ({ id: `id-${n}` })) }));
  job.setSteps(limiter(), job.call({ body: undefined, batch_size: '10', batch_item: '{{input.row_number}}' }));
  const { code, stdout } = await job.run();

  expect(code).toBe(0);
  expect(resultsOf(stdout).map((row) => row['http_api_call_1.outputs.id'])).toEqual(numbers(30).map((n) => `id-${n}`));
  expect(job.destination.calls.length).toBeLessThan(30);
});
