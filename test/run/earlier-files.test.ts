import { resultsOf, startJob } from './job';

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

  await job.send('xyz', '--retry-failed');
  expect((await job.send('z')).code).toBe(2);
  expect((await job.send('ay')).stderr).toContain('left out 1 row');
});
