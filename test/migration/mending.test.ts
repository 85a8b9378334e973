/** What a failed script of format 2 left behind: see fixtures/damaged.ts. */
import { setSecret } from '../http/support';
import type { ReleasedRow } from '../../src';
import { startDestination } from '../support/destination';
import { FASTEST, openLimiter } from '../support/library';
import { startTestServer } from '../support/server';
import { until } from '../support/wait';
import { restore } from './fixtures/restore';
import { DAMAGED, NOW } from './fixtures/views';

const ALL = [0, 1, 2, 3];

test('every count of a sheet and of its limiter agrees with the rows again', async () => {
  const { fixture, views } = await restore('format-2-damaged');
  const storedCounts = fixture.commands.filter(([, key]) => key.endsWith(':block:0'));
  expect(storedCounts.some((fields) => !fields.includes('complete'))).toBe(true);

  for (const [name, { rows, summary, limiter, filtered }] of Object.entries(await views.workflows())) {
    const sent = fixture.calls.filter(({ url }) => url === `/${name}`).map(({ n }) => n);
    const [complete, running] = [sent.length, ALL.length - sent.length];
    expect(complete).toBeGreaterThan(0);
    expect(rows.filter((row: any) => row.row_status === 'complete')).toHaveLength(complete);
    expect(summary.rows).toMatchObject({ complete, running });
    expect(filtered['http_api_call_1 complete']).toEqual(sent);
    expect(limiter).toMatchObject({ waiting: running, in_flight: 0 });
  }
});

test.each([
  ['as it was left', ''],
  ['with its lines gone too', 'limiter:*:line:*'],
])('%s, a workflow sends each of its other rows once, and owes no absurd cost', async (_, lostKeys) => {
  const { fixture, clock, redis, keyOf } = await restore('format-2-damaged');
  if (lostKeys) await redis.del(await redis.keys(keyOf('workflows', lostKeys)));
  const destination = await startDestination(() => ({ body: { tokens: 1 } }));
  setSecret('PORT', `${destination.port}`);
  const { api, logs } = await startTestServer(clock.store('workflows'));
  await clock.runFrom(NOW);

  for (const { workflow_id } of await api.get('/workflows')) await api.sheet(workflow_id).finished();
  const calls = [...fixture.calls, ...destination.calls.map(({ url, json }) => ({ url, n: +json.n }))];
  for (const name of DAMAGED) expect(calls.filter(({ url }) => url === `/${name}`).map(({ n }) => n)).toEqual(ALL);
  expect(logs.filter(({ level }) => level >= 50)).toEqual([]);
});

test('after an absurd cost, the next call is not charged an absurd estimate', async () => {
  const { clock } = await restore('format-2-damaged');
  const destination = await startDestination(() => 'hang');
  setSecret('PORT', `${destination.port}`);
  const { api } = await startTestServer(clock.store('workflows'));

  await until(() => destination.calls.some(({ url }) => url === '/huge'), 'the next call');
  expect((await api.get('/shared-limits/huge')).status.used).toEqual([1]);
  await destination.stop();
});

test("the library's rows that were in no line are delivered, with their data", async () => {
  const { clock, fixture } = await restore('format-2-damaged');
  const [calls, errors]: [ReleasedRow[], Error[]] = [[], []];
  const onRelease = (row: ReleasedRow) => (calls.push(row), { tokens: 1 });
  const limiter = openLimiter({ onRelease, onError: (error) => errors.push(error) }, clock.store());
  const ids = fixture.deliveries.map(({ limiterId }) => limiterId);
  for (const id of ids) await limiter.configure(id, { inputs: FASTEST });
  await clock.runFrom(NOW);

  for (const id of ids) {
    await until(async () => {
      const { waiting, in_flight } = await limiter.status(id);
      return waiting === 0 && in_flight === 0;
    }, `the limiter ${id} to drain`);
    // The first row was delivered and finished, and only the record of that was lost.
    const others = calls.filter(({ limiterId, rowId }) => limiterId === id && rowId !== '0');
    expect(others.map(({ data }: any) => data.n).sort()).toEqual([1, 2, 3]);
  }
  expect(errors).toEqual([]);
});
