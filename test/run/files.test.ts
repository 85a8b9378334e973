import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { workbookParts, zipOf } from '../support/workbook';
import { limiter, startJob } from './job';

test('--encoding reads a legacy file, a rounded id gets a notice, and --output writes for a spreadsheet', async () => {
  const job = await startJob(Buffer.from('Row Number,Id,Sum\nZo\xEB,8.94412E+19,-12.50\n', 'latin1'));
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining('--encoding') });

  const { code, stdout, stderr } = await job.run('--encoding', 'latin1', '--output', 'out.csv');
  expect([code, stdout, job.sent()]).toEqual([0, '', ['Zoë']]);
  expect(stderr).toMatch(/^Notice: rows.csv: The column "Id" has/);
  expect(readFileSync(join(job.cwd, 'out.csv'), 'utf8')).toMatch(
    /^\uFEFFRow Number,Id,Sum,row_status,.*\nZoë,8.94412E\+19,-12.50,complete,/,
  );

  job.write('rows.csv', 'Row Number,Id,Sum\nZoë,8.94412E+19,-12.50\n');
  expect((await job.run()).stderr).toContain('already finished');
});

test('each sheet of a workbook is a run of its own, which goes on after the workbook is saved again', async () => {
  const parts = workbookParts([
    { name: 'May', rows: [['Row Number'], [{ stored: '7', format: '000' }]] },
    { name: 'June', rows: [['Row Number'], [8]] },
  ]);
  const job = await startJob(await zipOf(parts));
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining('--sheet: "May", "June"') });
  expect((await job.run('--sheet', 'May')).code).toBe(0);
  expect((await job.run('--sheet', 'June')).code).toBe(0);

  job.write('rows.csv', await zipOf({ ...parts, 'docProps/core.xml': '<saved/>' }));
  expect((await job.run('--sheet', 'May')).stderr).toContain('already finished');
  expect(job.sent()).toEqual(['007', '8']);
});

test('results serve as rows, without the result columns that no step reads', async () => {
  const job = await startJob('Name,row_status,find.status,find.outputs.id,find.error\nAda,complete,complete,42,\n');
  job.setSteps(limiter(), job.call({ body: [{ name: 'n', value: '{{input.find_outputs_id}}' }] }));
  const { stdout, stderr } = await job.run();
  expect(job.sent()).toEqual(['42']);
  expect(stdout).toMatch(/^Name,find.outputs.id,row_status,/);
  expect(stderr).toContain('left out: "row_status", "find.status", "find.error".');
});

test.each([
  [['--encoding', 'klingon'], /windows-1252/],
  [['--output', './rows.csv'], /would overwrite rows.csv/],
  [['--output', 'missing/out.csv'], /cannot write the file: no such file/],
  [['--output', '.'], /not a folder/],
])('%j is refused before anything is sent', async (flags, message) => {
  const job = await startJob(1);
  expect(await job.run(...flags)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(job.sent()).toEqual([]);
});
