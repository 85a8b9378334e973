import { forecast } from '../../src/index';
import { range } from '../support/server';
import { workflowGate } from './rig';

const DAY_MS = 86_400_000;
const ONE_A_MINUTE = { requests: '60', per: 'hour' };
const CALLS = { rules: [{ max: 1, per: 'minute' }] };
const TOKENS = { rules: [{ max: 30, per: 'minute', of: 'tokens' }] };
const MEMBER = { shared_limit: 'api' };

// The last figure is how far off a time may be. The times of a shared limit are estimates.
test.each([
  ['a plain rate', ONE_A_MINUTE, undefined, 100],
  ['a daily limit that cuts a batch', { ...ONE_A_MINUTE, daily_limit: '10' }, undefined, 100],
  ['max_wait', { ...ONE_A_MINUTE, daily_limit: '10', max_wait: '5d' }, undefined, 100],
  ['a shared limit on calls', MEMBER, CALLS, 5000],
  ['a shared limit and a daily limit', { ...MEMBER, daily_limit: '10' }, CALLS, 5000],
  ['a shared limit that pays for three rows', { ...MEMBER, cost: [{ name: 'tokens', value: '10' }] }, TOKENS, 5000],
])('expected times and the forecast agree with the gate on batches, under %s', async (_, inputs, shared, withinMs) => {
  const gate = await workflowGate(inputs, { batchSize: 4 }, shared);
  await gate.add(18, shared === TOKENS ? { cost: { tokens: 10 } } : {});
  // No process has taken a turn yet, so none has sent a plan.
  const { drains_at, next_release_at } = await gate.status();
  const positions = await gate.locate(range(18).map(String));
  const arrivals = [{ at: next_release_at!, rows: 18 }];
  const foreseen = forecast({ inputs, arrivals, rows_per_slot: 4, shared_limits: shared && { api: shared } });
  await gate.run(2 * DAY_MS);

  const times = gate.released.flatMap((slot) => gate.rowsOf(slot).map(() => slot.releasedAtMs));
  const isNear = (iso: string | null, at: number) => Math.abs(Date.parse(iso!) - at) <= withinMs || [iso, new Date(at)];
  expect(times).toHaveLength(18);
  expect(positions.map(({ expected_release_at }: any, row) => isNear(expected_release_at, times[row]))).toEqual(
    times.map(() => true),
  );
  expect(positions.map(({ position }: any) => position)).toEqual(range(18).map((row) => row + 1));
  expect([drains_at, foreseen.drains_at].map((iso) => isNear(iso, times[17]))).toEqual([true, true]);
  expect(foreseen.days.map(({ released }) => released)).toEqual('daily_limit' in inputs ? [10, 8] : [18]);
});

test.each([
  [ONE_A_MINUTE, undefined],
  [MEMBER, { api: CALLS }],
])('in a forecast, rows that arrive one by one share the next batch: %j', (inputs, shared_limits) => {
  const start = Date.parse('2030-01-11T09:00:00Z');
  const arrivals = range(9).map((second) => ({ at: new Date(start + 1000 * second).toISOString(), rows: 1 }));
  const { days, drains_at } = forecast({ inputs, arrivals, shared_limits, rows_per_slot: 4 });

  // The first row does not wait for others, and the rest fill two batches.
  expect(Math.round((Date.parse(drains_at!) - start) / 60_000)).toBe(2);
  expect(days).toMatchObject([{ released: 9, carried_over: 0 }]);
});

test.each([0, 1.5, 1001, '4'])('a forecast refuses %j rows per slot', (rows_per_slot: any) => {
  expect(() => forecast({ inputs: ONE_A_MINUTE, arrivals: [], rows_per_slot })).toThrow('rows_per_slot must be');
});

test('under row_timezone, each zone fills batches of its own', async () => {
  const gate = await workflowGate({ ...ONE_A_MINUTE, row_timezone: '{{input.zone}}' }, { batchSize: 4 });
  for (const row of range(12)) await gate.add(1, { zone: row % 2 ? 'Europe/Paris' : 'Asia/Tokyo' });
  const positions = await gate.locate(range(12).map(String));
  await gate.run(DAY_MS);

  const goneAt = (row: number) => gate.released[gate.slots().findIndex((rows) => rows.includes(row))].releasedAtMs;
  expect(gate.slots()).toHaveLength(4);
  expect(positions.map(({ expected_release_at }: any) => Date.parse(expected_release_at))).toEqual(
    range(12).map(goneAt),
  );
});
