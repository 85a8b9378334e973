import { notingRelease } from '../../src/engine/releases';
import { LimiterControls } from '../../src/engine/limiter-controls';
import { Steps } from '../../src/engine/steps';
import { SharedLimitControls } from '../../src/gate/shared/controls';
import { idleContext } from '../engine/support';
import { expectFailure, when } from '../support/problems';
import { limiterStep, N_COLUMN, numberedRows, range } from '../support/server';
import { startWatchedServer } from './support';

test("a limiter's releases leave out excluded rows, outlast their rows, and say when the rate last changed", async () => {
  const { api, keysOf } = await startWatchedServer();
  const steps = [limiterStep({ requests: '25', per: 'second', exclude: when('.n', 'is', '1') })];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const [limiter] = sheet.steps;
  await sheet.addRows(numberedRows(4));
  const rows = (await sheet.finished()).filter(({ inputs }) => inputs.n !== 1);
  const released_at = rows.map(({ cells }) => cells[limiter.id].outputs.released_at as string);
  await sheet.post('/rows/delete-all');
  await limiter.patch('', { note: 'No change of rate', inputs: { requests: '25' } });

  const before = await limiter.get('/releases');
  expect(before).toMatchObject({ released_at, is_partial: false });
  expect(before.inputs_changed_at <= released_at[0]).toBe(true);
  await limiter.configure({ requests: '5' });
  expect((await limiter.get('/releases')).inputs_changed_at >= released_at[2]).toBe(true);

  await sheet.post('/actions/add', { action_id: 'filter' });
  expectFailure(await sheet.step('filter_1').request('GET', '/releases'), 404, 'not a limiter');
  await limiter.delete();
  expect(await keysOf(sheet, 'releases:*')).toEqual([]);
});

test('only the latest 600 are kept', async () => {
  const { context, newSheet } = idleContext();
  const sheet = await newSheet();
  await new Steps(context, new SharedLimitControls(context.store)).add(sheet, { action_id: 'rate_limiter' });
  await Promise.all(range(700).map((at) => context.call(...notingRelease(sheet, 'rate_limiter_1', at))));
  const { released_at, is_partial } = await new LimiterControls(context).releases(sheet, 'rate_limiter_1');
  expect([released_at.map(Date.parse), is_partial]).toEqual([range(600, 100), true]);
  expect(await context.call('releases.read', { sheet, step: 'rate_limiter_1' })).toHaveProperty('times.length', 601);
});
