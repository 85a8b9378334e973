import { injectedClock } from '../support/clock';
import { expectFailure } from '../support/problems';
import { N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { picked } from './support';

const day = (n: number) => Date.UTC(2030, 0, n);

async function sheetOnDayOne() {
  const clock = await injectedClock(day(1));
  const { api } = await startTestServer(clock.store('workflows'));
  const sheet = await api.build({ columns: [{ ...N_COLUMN, unique: true }], steps: [] });
  const keep = (keep_finished_days: unknown) => api.request('PATCH', `/workflows/${sheet.id}`, { keep_finished_days });
  const without = (n: number) =>
    until(async () => {
      const left = await picked(sheet);
      return !left.includes(n) && left;
    }, `row ${n} to expire`);
  return { clock, api, sheet, keep, without };
}

test('complete rows go by when they last finished, and their values stay taken', async () => {
  const { clock, api, sheet, keep, without } = await sheetOnDayOne();
  const ids = await sheet.addRows(numberedRows(5), 'none');
  const run = (...ns: number[]) =>
    sheet.post('/run', { row_ids: ns.map((n) => ids[n]), rerun: true }).then(() => sheet.finished());
  await run(0, 2);
  await clock.set(day(5));
  await run(1, 2);
  await sheet.post('/actions/add', { action_id: 'http_api_call' });
  expect((await run(3))[3].row_status).toBe('has_failures');

  expect((await api.get(`/workflows/${sheet.id}`)).keep_finished_days).toBeNull();
  expect((await keep(7)).body.data.keep_finished_days).toBe(7);
  await clock.set(day(9));
  expect(await without(0)).toEqual([1, 2, 3, 4]);
  await clock.set(day(100));
  expect(await without(1)).toEqual([3, 4]);
  expect((await sheet.post('/rows', { rows: [{ n: 0 }] })).duplicates).toEqual([
    { row: { n: 0 }, row_id: ids[0], differs: false, updated: false, standing: 'gone' },
  ]);
});

test('null keeps rows again, and a time that is not positive is refused', async () => {
  const { clock, api, sheet, keep } = await sheetOnDayOne();
  const witness = await api.build({ columns: [N_COLUMN], steps: [] });
  for (const each of [sheet, witness]) await each.addRows(numberedRows(1)).then(() => each.finished());
  await keep(1);
  for (const days of [0, -1, '7', 1e9]) expectFailure(await keep(days), 400, 'keep_finished_days');
  expect((await keep(null)).body.data.keep_finished_days).toBeNull();
  await clock.set(day(9));
  await api.patch(`/workflows/${witness.id}`, { keep_finished_days: 0.5 });
  await until(async () => (await picked(witness)).length === 0, "the other sheet's row to expire");
  expect(await picked(sheet)).toEqual([0]);
});
