import { START, workflowGate } from './rig';

const HOUR_MS = 3_600_000;
const HOURS = { requests: '3600', send_hours: '09:00-10:00', timezone: 'UTC', row_timezone: '{{input.zone}}' };
type Gate = Awaited<ReturnType<typeof workflowGate>>;
const log = ({ released }: Gate) =>
  released.map(
    ({ rowId, slotAt, isExpired }) =>
      `${rowId} ${new Date(slotAt).toISOString().slice(8, 19)}${isExpired ? ' expired' : ''}`,
  );

describe('zones', () => {
  test('each row goes in its own hours, and of those that are open the oldest first', async () => {
    const gate = await workflowGate(HOURS);
    for (const zone of [undefined, 'Europe/London', 'Asia/Tokyo', undefined, 'America/New_York'])
      await gate.add(1, { zone });
    await gate.run(24 * HOUR_MS);

    expect(log(gate)).toEqual(['2 07T00:00:00', '0 07T09:00:00', '1 07T09:00:01', '3 07T09:00:02', '4 07T14:00:00']);
  });

  test("an early zone leaves enough of the date's count for older rows whose hours open later", async () => {
    const gate = await workflowGate({ ...HOURS, daily_limit: '3' });
    await gate.add(2, { zone: 'America/New_York' });
    await gate.add(3, { zone: 'Asia/Tokyo' });
    await gate.run(23 * HOUR_MS);

    expect(log(gate)).toEqual(['2 07T00:00:00', '0 07T14:00:00', '1 07T14:00:01']);
  });

  test('a waiting row can be given another zone, and without row_timezone all keep the same hours', async () => {
    const gate = await workflowGate(HOURS);
    await gate.add(2, { zone: 'America/New_York' });
    await gate.run(60_000);
    await gate.call('limiter.rezone', { rowId: '1', zone: 'Asia/Tokyo' });
    await gate.run(60_000);
    await gate.configure({ ...HOURS, row_timezone: undefined });
    await gate.run(23 * HOUR_MS);

    expect(log(gate)).toEqual(['1 07T00:01:00', '0 07T09:00:00']);
  });
});

describe('max_wait', () => {
  const HOURLY = { requests: '1', max_wait: '90min' };

  test('a row that has waited so long leaves with no slot, and is not counted as released', async () => {
    const gate = await workflowGate(HOURLY);
    await gate.add(3, { lane: 'x' });
    await gate.run(HOUR_MS);
    await gate.add(1, { lane: 'x' });
    await gate.run(5 * HOUR_MS);

    expect(log(gate)).toEqual(['0 07T00:00:00', '1 07T01:00:00', '2 07T01:30:00 expired', '3 07T02:00:00']);
    expect(await gate.status()).toMatchObject({ released: 3, waiting: 0, in_flight: 0 });
  });

  test.each([
    ['a pause', (gate: Gate) => gate.call('limiter.pause', { paused: true })],
    ['a step that is not set up', (gate: Gate) => gate.configure(HOURLY, { isBlocked: true })],
  ])('rows expire during %s', async (_, stop) => {
    const gate = await workflowGate(HOURLY);
    await stop(gate);
    await gate.run(1000);
    await gate.add(1);
    await gate.run(2 * HOUR_MS);

    expect(log(gate)).toEqual(['0 07T01:30:01 expired']);
  });

  test('a crash makes neither an expired row go, nor a released one expire', async () => {
    const gate = await workflowGate({ ...HOURLY, max_wait: '1min' });
    await gate.add(2);
    await gate.run(60_000, { lands: false });
    await gate.crash();
    await gate.run(5 * HOUR_MS);

    expect(log(gate)).toEqual(['0 07T00:00:00', '1 07T00:01:00 expired', '1 07T00:01:00 expired', '0 07T01:00:00']);
  });

  test('set later, it reaches the rows that wait in every lane', async () => {
    const gate = await workflowGate({ requests: '1' });
    await gate.call('limiter.pause', { paused: true });
    await gate.add(320);
    await gate.add(2, { lane: 'x', zone: 'Asia/Tokyo' });
    await gate.configure({ requests: '1', max_wait: '1min' });
    await gate.run(HOUR_MS);

    expect(gate.released.filter(({ isExpired, slotAt }) => isExpired && slotAt === START + 60_000)).toHaveLength(322);
  });

  test('set later, it reads large rows about a megabyte at a time, so that Redis is not held up', async () => {
    const gate = await workflowGate({ requests: '1' });
    await gate.call('limiter.pause', { paused: true });
    await gate.add(60, {}, JSON.stringify({ text: 'x'.repeat(250_000), sinceMs: START - 30_000 }));
    await gate.configure({ requests: '1', max_wait: '1min' });
    await gate.run(1000);
    expect(gate.turnCount()).toBeGreaterThanOrEqual(12);

    await gate.run(HOUR_MS);
    expect(gate.released.filter(({ isExpired, slotAt }) => isExpired && slotAt === START + 30_000)).toHaveLength(60);
  });
});

test('a count that is given back lets the next row go on the same date', async () => {
  const gate = await workflowGate({ requests: '3600', daily_limit: '1' });
  await gate.add(3);
  await gate.run(5000);
  await gate.call('limiter.uncount', { lane: '', date: START / (24 * HOUR_MS) });
  await gate.run(5000);

  expect(log(gate)).toEqual(['0 07T00:00:00', '1 07T00:00:05']);
});
