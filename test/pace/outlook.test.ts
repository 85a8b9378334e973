import { Limiters } from '../../src/gate/limiter/limiters';
import type { StatusSnapshot } from '../../src/gate/outlook/outlook';
import { drivenGate, ID } from '../support/driven-gate';
import { range } from '../support/server';

/** A Monday. */
const NOON = '2030-01-07T12:00:00.000Z';
const ONE_A_MINUTE = { requests: '60', per: 'hour' };
const OFFICE = { send_days: 'mon-fri', send_hours: '09:00-17:00', timezone: 'UTC' };

test.each([
  ['gap', {}, NOON, '2030-01-07T12:01:00.000Z'],
  ['daily_limit', { daily_limit: '1' }, NOON, '2030-01-08T00:00:00.000Z'],
  ['daily_limit', { daily_limit: '1', ...OFFICE }, NOON, '2030-01-08T09:00:00.000Z'],
  ['send_hours', OFFICE, '2030-01-07T08:00:00Z', '2030-01-07T09:01:00.000Z'],
  ['send_hours', OFFICE, '2030-01-07T16:59:30Z', '2030-01-08T09:00:00.000Z'],
  ['send_hours', { send_days: 'wed', timezone: 'UTC' }, NOON, '2030-01-09T00:01:00.000Z'],
])('the second row waits for %s with %j from %s, and goes when it said', async (waiting_for, inputs, start, at) => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, ...inputs }, start);
  await gate.add(2);
  await gate.settle();

  expect(await gate.limiter.position(ID, '1')).toMatchObject({ waiting_for, expected_release_at: at });
  expect(await gate.limiter.status(ID)).toMatchObject({ drains_at: at });
  await gate.drain();
  expect(gate.times()[1]).toBe(at);
});

test('rows wait for a hold, and the refused one goes first when it ends', async () => {
  const gate = await drivenGate(ONE_A_MINUTE, NOON);
  gate.keepInFlight();
  await gate.add(2);
  await gate.settle();
  gate.land(gate.released[0], { how: 'again', report: { verdict: 'refused', holdMs: 600_000, step: '' } });
  await gate.settle();

  const [first, second] = ['2030-01-07T12:10:00.000Z', '2030-01-07T12:11:00.000Z'];
  expect(await gate.limiter.position(ID, '0')).toEqual({
    position: 1,
    expected_release_at: first,
    waiting_for: 'hold',
  });
  expect(await gate.limiter.status(ID)).toMatchObject({ held_until: first, next_release_at: first, drains_at: second });
  await gate.runUntil(second);
  expect(gate.times()).toEqual([NOON, first, second]);
  expect(await gate.limiter.status(ID)).toMatchObject({ held_until: null });
});

test('a row waits for in_flight while its lane is full', async () => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, max_in_flight: '1' }, NOON);
  gate.keepInFlight();
  await gate.add(2);
  await gate.runUntil('2030-01-07T12:05:00Z');

  expect(await gate.limiter.position(ID, '1')).toMatchObject({ position: 1, waiting_for: 'in_flight' });
});

test('a paused limiter promises no time', async () => {
  const gate = await drivenGate(ONE_A_MINUTE, NOON);
  await gate.add(2);

  expect(await gate.limiter.pause(ID)).toMatchObject({ paused: true, next_release_at: null, drains_at: null });
  expect(await gate.limiter.position(ID, '1')).toEqual({
    position: 2,
    expected_release_at: null,
    waiting_for: 'paused',
  });
});

test('expected times follow a change of rate and a cancelled row at once', async () => {
  const gate = await drivenGate(ONE_A_MINUTE, NOON);
  await gate.add(4);
  await gate.settle();
  await gate.limiter.configure(ID, { inputs: { requests: '1' } });
  await gate.limiter.cancel(ID, ['1']);

  expect(await gate.limiter.position(ID, '3')).toMatchObject({
    position: 2,
    expected_release_at: '2030-01-07T14:00:00.000Z',
  });
});

test('the status covers hundreds of lanes exactly: the earliest next release and the latest end', async () => {
  const gate = await drivenGate(ONE_A_MINUTE, NOON);
  await gate.add(2, 'early');
  await gate.runUntil('2030-01-07T12:00:20Z');
  for (const n of range(480)) await gate.add(n === 300 ? 5 : 2, `k${n}`);
  await gate.settle();

  expect(await gate.limiter.status(ID)).toEqual({
    waiting: 484,
    waiting_for: 'gap',
    in_flight: 0,
    released: 481,
    given_up: 0,
    paused: false,
    paused_reason: null,
    paused_lanes: 0,
    held_reason: null,
    held_until: null,
    next_release_at: '2030-01-07T12:01:00.000Z',
    drains_at: '2030-01-07T12:04:20.000Z',
  });
});

describe('with more lanes than the status reads', () => {
  const PAUSE = { verdict: 'pause', reason: 'No credit.', step: '' } as const;

  /** Each lane has one row in flight and `rowsEach` - 1 waiting. */
  async function manyLanes(count: number, rowsEach: number) {
    const gate = await drivenGate(ONE_A_MINUTE, NOON);
    gate.keepInFlight();
    const rows = range(count * rowsEach).map((n) => ({ rowId: `r${n}`, key: `k${n % count}` }));
    await gate.limiter.submit(ID, rows);
    await gate.settle();
    return gate;
  }

  test('the next release is exact, and so is the end if the lanes are equally long', async () => {
    const gate = await manyLanes(1200, 3);

    expect(await gate.limiter.status(ID)).toMatchObject({
      ...{ waiting: 2400, in_flight: 1200, paused: false },
      ...{ next_release_at: '2030-01-07T12:01:00.000Z', drains_at: '2030-01-07T12:02:00.000Z' },
    });
  });

  test.each([
    { pausedLanes: 1199, paused: false, next_release_at: '2030-01-07T12:01:00.000Z' },
    { pausedLanes: 1200, paused: true, next_release_at: null },
  ])('$pausedLanes paused lanes of 1200 give paused: $paused', async ({ pausedLanes, ...expected }) => {
    const gate = await manyLanes(1200, 2);
    gate.released.forEach((release, n) =>
      gate.land(release, n < pausedLanes ? { how: 'again', report: PAUSE } : undefined),
    );
    await gate.settle();

    const paused = { paused_lanes: pausedLanes, paused_reason: 'No credit.', drains_at: null };
    expect(await gate.limiter.status(ID)).toMatchObject({ ...expected, ...paused });
  });

  test('a hold shows, though its lane is due no later than the others', async () => {
    const gate = await manyLanes(1200, 2);
    const report = { verdict: 'refused', holdMs: 30_000, reason: 'Slow down.', step: '' } as const;
    gate.released.forEach((release, n) => gate.land(release, n === 700 ? { how: 'again', report } : undefined));
    await gate.settle();

    const held = { held_until: '2030-01-07T12:00:30.000Z', held_reason: 'Slow down.' };
    expect(await gate.limiter.status(ID)).toMatchObject(held);
  });

  test('among empty lanes, the limiter is paused while only paused lanes have rows', async () => {
    const gate = await manyLanes(2400, 1);
    gate.released.forEach((release, n) => gate.land(release, n % 2 ? { how: 'again', report: PAUSE } : undefined));
    await gate.settle();
    const [moving, paused] = gate.released.slice(1200);
    await gate.add(2, paused.lane);
    expect(await gate.limiter.status(ID)).toMatchObject({ paused: true, next_release_at: null });

    await gate.limiter.cancel(ID, ['0']);
    await gate.add(1, moving.lane);
    await gate.settle();
    const next_release_at = '2030-01-07T12:01:00.000Z';
    expect(await gate.limiter.status(ID)).toMatchObject({ paused: false, next_release_at });
  });

  test('the status reads no more of 3000 lanes than of 500', async () => {
    for (const count of [500, 3000]) {
      const gate = await manyLanes(count, 2);
      const { lines } = await new Limiters(gate.store).call<StatusSnapshot>('limiter.status', { id: ID });
      expect(lines.length).toBeGreaterThan(300);
      expect(lines.length).toBeLessThanOrEqual(520);
    }
  });
});

test('a time that a calendar puts more than ten years away is null', async () => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, daily_limit: '1' }, NOON);
  await gate.add(4000);

  expect(await gate.limiter.position(ID, '3000')).toMatchObject({ expected_release_at: '2038-03-26T00:00:00.000Z' });
  expect(await gate.limiter.position(ID, '3999')).toMatchObject({ position: 4000, expected_release_at: null });
  expect(await gate.limiter.status(ID)).toMatchObject({ next_release_at: NOON, drains_at: null });
});
