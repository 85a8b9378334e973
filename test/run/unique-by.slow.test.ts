import type { Script } from '../support/destination';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { limiter, resultsOf, startJob } from './job';

jest.setTimeout(HEAVY_TEST_MS);

const csv = (values: string, header = 'Row Number') => `${header},Name\n${[...values].join(',Zoë\n')},Zoë\n`;
const listed = ({ stdout }: { stdout: string }, column = 'Row Number') =>
  resultsOf(stdout)
    .map((row) => row[column])
    .join('');

/** So that the day does not end during a test. */
function zoneAtNoon() {
  const hoursBehind = new Date().getUTCHours() - 12;
  return `Etc/GMT${hoursBehind < 0 ? '' : '+'}${hoursBehind}`;
}

/** Each character of a text is a row. */
async function jobOf(script?: Script) {
  const job = await startJob(1, script);
  const use = (unique_by: unknown, pace?: object) =>
    job.write('workflow.json', JSON.stringify({ name: 'Test', unique_by, steps: [limiter(pace), job.call()] }));
  function send(values: string, ...flags: string[]) {
    job.write('rows.csv', csv(values));
    return job.run(...flags);
  }
  /** Stops the run once it waits for tomorrow. */
  async function sendUntilLimit(values: string) {
    job.write('rows.csv', csv(values));
    const cli = job.startOnTerminal();
    await until(() => cli.output.stderr.includes('next at'), 'the daily limit');
    return cli.stop();
  }
  return { ...job, use, send, sendUntilLimit, arrived: () => job.sent().join('') };
}

test("each file sends only its new rows, and the results, the exit code and retries are this file's", async () => {
  const job = await jobOf(({ json }) => ({ status: json.n === 'x' ? 422 : 200 }));
  job.use('row_number');
  const first = await job.send('axba');
  expect([first.code, listed(first), job.arrived()]).toEqual([1, 'axb', 'axb']);
  expect(first.stderr).toContain('left out 1 row');

  job.write('rows.csv', csv('cbd', 'ROW number').replace('Name', 'Other'));
  expect((await job.run('--dry-run')).stderr).toContain("2 of this file's 3 rows are new");
  const second = await job.run('--retry-failed');
  expect([second.code, listed(second, 'ROW number'), job.arrived()]).toEqual([0, 'cbd', 'axbcd']);
  expect(second.stderr).toContain('3 rows: 3 complete, 0 failed.');

  job.use(undefined);
  const without = await job.send('axba', '--retry-failed');
  expect([listed(without), job.arrived()]).toEqual(['axb', 'axbcdx']);
});

test("a stored run is taken over with its day's count, less its repeats, and new rows go behind those that wait", async () => {
  const job = await jobOf();
  const timezone = zoneAtNoon();
  job.use(undefined, { daily_limit: '2', timezone });
  await job.sendUntilLimit('abcad');
  job.use('Row Number', { daily_limit: '3', timezone });
  await job.sendUntilLimit('abcad');
  await job.sendUntilLimit('eab');
  expect(job.arrived()).toBe('abc');

  job.use('Row Number');
  const last = await job.send('fe');
  expect([last.code, listed(last), job.arrived()]).toEqual([0, 'fe', 'abcdef']);
});

test('a changed file without unique_by is sent whole with --restart, and both runs can be taken over later', async () => {
  const job = await jobOf();
  expect((await job.send('ab')).stderr).not.toContain('unique_by');
  expect(await job.send('bcd')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--only-new.*--send-all/),
  });
  expect(job.arrived()).toBe('ab');
  await job.send('bcd', '--restart');
  job.use('Row Number');
  await job.send('ab');
  const second = await job.send('bcd');
  expect(resultsOf(second.stdout).map((row) => row['http_api_call_1.status'])).toEqual(Array(3).fill('complete'));
  await job.send('abcde');
  expect(job.arrived()).toBe('abbcde');

  await job.send('bcd', '--restart');
  await job.send('ab');
  expect(job.arrived()).toBe('abbcde' + 'bcd' + 'a');
});

test.each([
  ['in one file', ['aa']],
  ['in two files', ['a', 'ba']],
  ['in the second file alone', ['b', 'aa']],
])('a value that failed and then got through, %s, is not sent again', async (_, files) => {
  let hasFailed = false;
  const job = await jobOf(({ json }) => {
    const fails = json.n === 'a' && !hasFailed;
    hasFailed ||= fails;
    return { status: fails ? 422 : 200 };
  });
  for (const file of files) await job.send(file);
  job.use('Row Number');
  for (const file of files) await job.send(file);
  expect((await job.send('a', '--retry-failed')).code).toBe(0);
  expect(job.arrived()).toBe(files.join(''));
});

test('a run is taken over once, so --restart forgets its rows too', async () => {
  const job = await jobOf();
  for (const file of ['a', 'b']) await job.send(file, '--restart');
  job.use('Row Number');
  await job.send('a');
  expect((await job.send('b', '--dry-run')).stderr).toContain('taken over');
  await job.send('b');
  expect((await job.send('b', '--dry-run')).stderr).not.toContain('taken over');
  await job.send('a', '--restart');
  await job.send('b');
  expect(job.arrived()).toBe('ab' + 'ab');
});

test('a command that is refused takes nothing over', async () => {
  const job = await jobOf();
  job.use(undefined, { daily_limit: '1', timezone: zoneAtNoon() });
  await job.sendUntilLimit('abc');
  job.write('workflow.json', JSON.stringify({ name: 'Test', unique_by: 'Name', steps: [job.call()] }));
  expect((await job.run()).code).toBe(2);
  job.use(undefined);
  expect([listed(await job.run()), job.arrived()]).toEqual(['abc', 'abc']);
});

test('a column that is missing, empty or changed is bad input', async () => {
  const job = await jobOf();
  const refusal = (words: string) => ({ code: 2, stderr: expect.stringContaining(words) });
  job.use(['Name']);
  expect(await job.send('a')).toMatchObject(refusal("unique_by must be a column's name"));
  job.use('Email');
  expect(await job.send('a')).toMatchObject(refusal('{{input.row_number}}'));
  job.use('Row Number');
  expect(await job.send('a b')).toMatchObject(refusal('Line 3: "Row Number" is empty'));
  await job.send('a');
  job.use('Name');
  expect(await job.send('b')).toMatchObject(refusal('unique_by was "Row Number"'));
  expect(job.arrived()).toBe('a');
});
