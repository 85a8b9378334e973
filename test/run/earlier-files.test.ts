import { resultsOf, rowsCsv, startJob } from './job';

async function jobOf() {
  const job = await startJob(1);
  function send(letters: string, ...flags: string[]) {
    job.write('rows.csv', `Row Number\n${[...letters].join('\n')}\n`);
    return job.run(...flags);
  }
  await send('ab');
  return { ...job, send, arrived: () => job.sent().join('') };
}

test('a file of new rows runs, and one with rows of any earlier file is refused until the user chooses', async () => {
  const job = await jobOf();
  expect((await job.send('cd')).code).toBe(0);
  const refused = { code: 2, stderr: expect.stringMatching(/2 of this file's 3 rows.*--only-new.*--send-all/) };
  expect(await job.send('aed')).toMatchObject(refused);
  expect(await job.send('aed', '--dry-run')).toMatchObject(refused);
  expect(job.arrived()).toBe('abcd');

  expect((await job.send('aed', '--send-all')).code).toBe(0);
  expect((await job.send('aed')).code).toBe(0);
  expect(job.arrived()).toBe('abcd' + 'aed');
});

test('--only-new leaves known rows out, and the run keeps that choice until --restart', async () => {
  const job = await jobOf();
  for (const flags of [['--only-new'], []]) {
    const { code, stdout, stderr } = await job.send('cabd', ...flags);
    expect([code, resultsOf(stdout).map((row) => row['Row Number'])]).toEqual([0, ['c', 'd']]);
    expect(stderr).toContain('left out 2 rows');
  }
  expect((await job.send('db', '--only-new', '--dry-run')).code).toBe(0);
  expect((await job.send('db', '--only-new')).code).toBe(0);
  expect(job.arrived()).toBe('abcd');

  await job.send('cabd', '--restart');
  expect(resultsOf((await job.send('cabd')).stdout)).toHaveLength(4);
  expect(job.arrived()).toBe('abcd' + 'cabd');
});

test('a row that still waits counts, whatever the order of its columns', async () => {
  const job = await startJob('Row Number,Name\n1,Ada\n2,Bo\n');
  job.setSteps({ action_id: 'rate_limiter', inputs: { requests: '1', per: 'hour' } }, job.call());
  const first = job.start();
  await job.destination.received(1);
  await first.stop();
  job.write('rows.csv', 'Name,Note,Row Number\nBo,,2\nAdah,,1\n');
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining("1 of this file's 2 rows") });
});

test('a row that was refused does not count until it is retried, and a run still leaves out what it did', async () => {
  const job = await jobOf();
  job.destination.replyWith(() => ({ status: 422 }));
  await job.send('xyz');
  job.destination.replyWith(() => {});
  expect((await job.send('x')).code).toBe(0);
  expect((await job.send('ax', '--only-new')).stderr).toContain('left out 2 rows');
  await job.send('ay', '--only-new');
  expect(job.arrived()).toBe('ab' + 'xyz' + 'x' + 'y');

  const retried = await job.send('xyz', '--retry-failed');
  expect(retried.stderr).toMatch(/1 failed row will go again.\nNotice: left out 2 failed rows .*--send-all/);
  expect(retried.stderr).not.toContain('Add --retry-failed');
  expect(job.arrived()).toBe('ab' + 'xyz' + 'x' + 'y' + 'z');
  expect((await job.send('z')).code).toBe(2);
  expect((await job.send('ay')).stderr).toContain('left out 1 row');

  expect((await job.send('xyz', '--retry-failed', '--send-all')).code).toBe(0);
  expect(job.arrived()).toBe('ab' + 'xyz' + 'x' + 'y' + 'z' + 'xy');
});

test('a run that broke off while it stored its rows does not send those that another file has sent since', async () => {
  const job = await startJob(1);
  const big = rowsCsv(5000);
  const only = (variable: string) => ({ conditions: [{ variable, operator: 'is', values: ['1', '5000'] }] });
  job.setSteps({ action_id: 'filter', inputs: { path_conditions: [only('.row_number')] } }, job.call());
  job.write('rows.csv', big);
  const first = job.start();
  await job.destination.received(1);
  expect((await first.stop('SIGINT')).stderr).toMatch(/leaves out [\d,]+ rows of the file, which the run has yet to/);
  job.write('rows.csv', 'Row Number,Name\n5000,Zoë\n');
  expect((await job.run()).code).toBe(0);

  job.write('rows.csv', big);
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining("1 of this file's 5,000") });
  expect((await job.run('--only-new')).stderr).toContain('4,999 rows: 4,999 complete');
  expect(job.sent()).toEqual(['1', '5000']);
});
