import { limiter, startJob } from '../run/job';
import { startDestination } from '../support/destination';
import { API_KEY, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { batchStep, FASTEST, numbersIn, startTogether } from './support';

jest.setTimeout(HEAVY_TEST_MS);

const HOURLY = { requests: '1', per: 'hour' };

test('the metrics and the releases count rows and calls apart', async () => {
  const [{ api, url }, destination] = await Promise.all([
    startTestServer(),
    startDestination((call) => (numbersIn(call).includes(1) ? { status: 422 } : undefined)),
  ]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(FASTEST), batchStep(destination.url)] });
  await startTogether(sheet, numberedRows(8));
  await sheet.finished();
  const text = await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${API_KEY}` } })).text();
  const total = (pattern: string) =>
    [...text.matchAll(new RegExp(`^rowgate_${pattern}.* (\\d+)$`, 'gm'))].reduce((sum, [, n]) => sum + Number(n), 0);

  // The bad row's batch of four is halved twice, which takes five calls.
  expect(destination.calls).toHaveLength(6);
  expect([total('released_total'), total('calls_total')]).toEqual([8, 6]);
  expect(['complete', 'fail', 'again'].map((result) => total(`batch_rows_total.*"${result}"`))).toEqual([7, 1, 6]);
  const { batch_calls, released_at } = await sheet.steps[0].get('/releases');
  expect([batch_calls, new Set(released_at).size]).toEqual([6, 6]);
});

test('a limiter that was paused before its first release knows of its batches, and of a change of their size', async () => {
  const [{ api }, { url }] = await Promise.all([startTestServer(), startDestination()]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(HOURLY), batchStep(url)] });
  const [gate, call] = sheet.steps;
  const hoursLeft = ({ drains_at }) => Math.round((Date.parse(drains_at) - Date.now()) / 3_600_000);
  await gate.post('/pause');
  await sheet.addRows(numberedRows(12));
  await until(async () => (await gate.get('/limiter')).waiting === 12, 'all rows to wait');

  expect(hoursLeft(await gate.post('/resume'))).toBe(2);
  await until(async () => (await gate.get('/limiter')).waiting === 8, 'the first batch');
  await call.patch('', { inputs: { batch_size: '2' } });
  expect(hoursLeft(await gate.get('/limiter'))).toBe(4);
});

test('--dry-run reckons with batches', async () => {
  const job = await startJob(12);
  job.setSteps(limiter(HOURLY), batchStep(job.destination.url, { batch_item: '{{input.name}}' }));

  expect(await job.run('--dry-run')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/12 rows in 2h[^]*full batches of 4 rows/),
  });
});
