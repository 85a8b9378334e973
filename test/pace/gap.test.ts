import { drivenGate, ID } from '../support/driven-gate';
import { range } from '../support/server';

const START = Date.parse('2030-01-07T12:00:00Z');
/** An hour has no margin, so every gap is a second. */
const ONE_A_SECOND = { requests: '3600', per: 'hour' };

test.each([
  ['25', 'second', 40],
  ['100', 'minute', 600],
  ['7', 'second', 143],
  ['7', 'hour', 514_286],
  ['2', 'day', 43_200_000],
])('%s per %s is a gap of %d ms, rounded up', async (requests, per, gapMs) => {
  const gate = await drivenGate({ requests, per }, START);
  await gate.add(4);
  await gate.drain();

  expect(gate.offsets()).toEqual(range(4).map((n) => n * gapMs));
});

describe("with the API's exact number", () => {
  test.each([
    ['1', 'second', [0, 1075, 2100, 3125, 4150, 5175, 6200]],
    ['3', 'second', [0, 334, 668, 1077, 1411, 1745, 2104]],
    ['2', 'minute', [0, 30_000, 60_075, 90_075, 120_100, 150_100, 180_125]],
  ])('%s per %s has a margin in each period, and a larger one in the first', async (requests, per, offsets) => {
    const gate = await drivenGate({ requests, per }, START);
    await gate.add(7);
    await gate.drain();

    expect(gate.offsets()).toEqual(offsets);
  });

  test.each([undefined, 'acme'])('rows of lane %s that come just as each gap ends keep the margin', async (key) => {
    const gate = await drivenGate({ requests: '2', per: 'second' }, START);
    for (const n of range(5)) {
      await gate.runUntil(START + n * 500 + 1);
      await gate.add(1, key);
    }
    await gate.drain();

    expect(gate.offsets()).toEqual([1, 501, 1076, 1576, 2101]);
  });

  test('after idle time, a period begins with the next row', async () => {
    const gate = await drivenGate({ requests: '2', per: 'second' }, START);
    await gate.add(1);
    await gate.runUntil(START + 10_000);
    await gate.add(3);
    await gate.drain();

    expect(gate.offsets()).toEqual([0, 10_000, 10_500, 11_075]);
  });

  test('a slot that is taken back does not move the margin', async () => {
    const gate = await drivenGate({ requests: '2', per: 'second' }, START);
    gate.keepInFlight();
    await gate.add(3);
    await gate.runUntil(START + 500);
    gate.land(gate.released[1], { how: 'undo' });
    await gate.runUntil(START + 2000);

    expect(gate.offsets()).toEqual([0, 500, 500, 1075]);
  });
});

test('an idle lane saves nothing up: of ten rows the first goes at once, and the rest a gap apart', async () => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(1);
  await gate.runUntil(START + 500_000);
  await gate.add(10);
  await gate.drain();

  expect(gate.offsets()).toEqual([0, ...range(10, 500).map((second) => second * 1000)]);
  expect(gate.order()).toEqual(range(11));
});

test.each([
  [1, undefined],
  [1, 'acme'],
  [999, undefined],
  [999, 'acme'],
])('a row that comes %d ms after lane %s has emptied waits out the gap', async (afterMs, key) => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(1, key);
  await gate.runUntil(START + afterMs);
  await gate.add(1, key);
  await gate.drain();

  expect(gate.offsets()).toEqual([0, 1000]);
});

test('a gate that nobody asked for a while does not catch up', async () => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(4);
  await gate.settle();
  await gate.setClock(START + 60_000);
  await gate.drain();

  expect(gate.offsets()).toEqual([0, 60_000, 61_000, 62_000]);
});

test('the gap outlives a restart', async () => {
  const gate = await drivenGate({ requests: '60', per: 'hour' }, START);
  await gate.add(2);
  await gate.runUntil(START + 10_000);
  await gate.restart();
  await gate.drain();

  expect(gate.offsets()).toEqual([0, 60_000]);
});

test.each([
  ['faster', { requests: '6', per: 'minute' }, [0, 10_000, 20_000]],
  ['slower', { requests: '1', per: 'hour' }, [0, 3_600_000, 7_200_000]],
  ['so fast that the gap is over', { requests: '5', per: 'second' }, [0, 4000, 4200]],
])('after a change to a rate that is %s, the gap counts from the last release', async (_, inputs, offsets) => {
  const gate = await drivenGate({ requests: '1', per: 'minute' }, START);
  await gate.add(3);
  await gate.runUntil(START + 4000);
  await gate.limiter.configure(ID, { inputs });
  await gate.drain();

  expect(gate.offsets()).toEqual(offsets);
});

test('a change does not undo a pause, and the resume brings the new rate with no burst', async () => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(4);
  await gate.settle();
  await gate.limiter.pause(ID);
  await gate.limiter.configure(ID, { inputs: { requests: '5', per: 'second' } });
  await gate.runUntil(START + 600_000);
  await gate.settle();
  expect(gate.offsets()).toEqual([0]);

  await gate.limiter.resume(ID);
  await gate.drain();
  expect(gate.offsets()).toEqual([0, 600_000, 600_200, 600_400]);
});

test('a pause and a resume within the gap do not shorten it', async () => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(2);
  await gate.runUntil(START + 100);
  await gate.limiter.pause(ID);
  await gate.settle();
  await gate.limiter.resume(ID);
  await gate.drain();

  expect(gate.offsets()).toEqual([0, 1000]);
});

test('with rows 2 to 99 of 100 cancelled, the last goes one gap after the first', async () => {
  const gate = await drivenGate(ONE_A_SECOND, START);
  await gate.add(100);
  await gate.runUntil(START + 300);
  await gate.limiter.cancel(ID, range(98, 1).map(String));
  await gate.drain();

  expect(gate.order()).toEqual([0, 99]);
  expect(gate.offsets()).toEqual([0, 1000]);
});

test('rows that are still in flight do not lower the rate', async () => {
  const gate = await drivenGate({ requests: '7200', per: 'hour' }, START);
  gate.keepInFlight();
  await gate.add(10);
  await gate.runUntil(START + 5000);

  expect(gate.offsets()).toEqual(range(10).map((n) => n * 500));
  expect(await gate.limiter.status(ID)).toMatchObject({ in_flight: 10, waiting: 0 });
});

test('max_in_flight holds each lane until a row lands, and the gap still applies', async () => {
  const gate = await drivenGate({ ...ONE_A_SECOND, max_in_flight: '2' }, START);
  gate.keepInFlight();
  await gate.add(4, 'a');
  await gate.runUntil(START + 9000);
  await gate.add(1, 'b');
  await gate.settle();
  expect(gate.order()).toEqual([0, 1, 4]);

  gate.released.slice(0, 2).forEach((release) => gate.land(release));
  await gate.runUntil(START + 20_000);
  expect(gate.order()).toEqual([0, 1, 4, 2, 3]);
  expect(gate.offsets()).toEqual([0, 1000, 9000, 9000, 10_000]);
});

test('raising max_in_flight frees a lane that was waiting for it', async () => {
  const gate = await drivenGate({ ...ONE_A_SECOND, max_in_flight: '1' }, START);
  gate.keepInFlight();
  await gate.add(3);
  await gate.runUntil(START + 5000);
  await gate.limiter.configure(ID, { inputs: { max_in_flight: '2' } });
  await gate.runUntil(START + 9000);

  expect(gate.offsets()).toEqual([0, 5000]);
});
