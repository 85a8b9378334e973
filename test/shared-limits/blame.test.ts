/** One row, lane or member that is always refused must not stop the others, and a spent quota must fail no row. */
import { range } from '../support/server';
import { HEAVY_TEST_MS } from '../support/wait';
import { simulation, START, type Call, type Destination } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const HOUR_MS = 3_600_000;
const FOUR_A_SECOND = { rules: [{ max: 4, per: 'second' }] };
/** A member with no shared limit, at the same pace. */
const PLAIN = { shared_limit: null, requests: '14400', per: 'hour' };

const refusing =
  (isBad: (call: Omit<Call, 'reply'>) => boolean, holdMs: number | undefined = 1000): Destination =>
  (call) =>
    isBad(call) ? { verdict: 'refused', holdMs, reason: '429' } : {};
const rowIds = (calls: Call[]) => calls.map(({ rowId }) => rowId).join(' ');
const accepted = (calls: Call[]) => calls.filter(({ reply }) => !reply.verdict);

describe.each([
  ['a plain limiter', PLAIN],
  ['a shared limit', {}],
])('under %s', (_, inputs) => {
  test('a row is passed after three refusals, goes once more, and then waits alone until its twentieth', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ rowId }) => rowId === '0'),
    );
    await sim.add('a', 8, inputs);
    await sim.run(4600);
    expect(rowIds(sim.calls)).toBe('0 0 0 1 0 2 3 4 0 5');
    expect(await sim.library.status('a')).toMatchObject({ held_until: null });
    expect((await sim.status()).learned_share).toBe(1);
    await sim.run();

    expect(rowIds(accepted(sim.calls))).toBe('1 2 3 4 5 6 7');
    expect(sim.calls.filter(({ rowId }) => rowId === '0')).toHaveLength(20);
    expect(sim.failed.map(({ rowId, arrival }) => [rowId, arrival])).toEqual([['0', '1']]);
    expect(sim.times().at(-1)).toBeLessThan(25_000);
  });

  test('a row that succeeds when it goes once more is not blamed, and order resumes', async () => {
    let refusals = 3;
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(() => refusals-- > 0),
    );
    await sim.add('a', 4, inputs);
    await sim.run();

    expect(rowIds(sim.calls)).toBe('0 0 0 1 0 2 3');
  });

  test('good rows are found behind several bad ones', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ rowId }) => Number(rowId) < 3),
    );
    await sim.add('a', 9, inputs);
    await sim.run(60_000);

    expect(rowIds(accepted(sim.calls))).toBe('3 4 5 6 7 8');
    expect(sim.failed.map(({ rowId }) => rowId).sort()).toEqual(['0', '1', '2']);
  });

  test('a quota that ends at a later hour fails no row, and the rows then go by themselves', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ at }) => at < 3 * HOUR_MS),
    );
    await sim.add('a', 3, inputs);
    await sim.run();

    const gaps = sim.times().map((at, index, all) => at - all[index - 1]);
    expect(gaps.slice(1, 9)).toEqual([1000, 1000, 1000, 1000, 1000, 2000, 4000, 8000]);
    expect(Math.max(...gaps.slice(1))).toBe(300_000);
    expect(sim.failed).toEqual([]);
    expect(rowIds(accepted(sim.calls))).toBe('0 1 2');
    expect(sim.times().at(-1)).toBeLessThan(3 * HOUR_MS + 302_000);
  });

  test('after a day of nothing but refusals, the limiter pauses and says why', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(() => true, 6 * HOUR_MS),
    );
    await sim.add('a', 2, inputs);
    await sim.run();

    expect(sim.times().at(-1)).toBe(24 * HOUR_MS);
    expect(await sim.library.status('a')).toMatchObject({
      paused: true,
      paused_reason: 'The destination has refused every call for a day. The last: 429',
      waiting: 2,
      waiting_for: 'paused',
    });
  });

  test('under max_in_flight 1, a row is passed only from its twentieth refusal', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ rowId }) => rowId === '0'),
    );
    await sim.add('a', 3, { ...inputs, max_in_flight: '1' });
    await sim.run();

    expect(rowIds(sim.calls)).toBe(`${'0 '.repeat(20)}1 0 2`);
    expect(sim.failed.map(({ rowId }) => rowId)).toEqual(['0']);
  });

  test('a row that waits aside can be cancelled, and is no duplicate of itself', async () => {
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ rowId }) => rowId === '0', 60_000),
    );
    await sim.add('a', 2, inputs);
    await sim.run(190_000);

    expect(await sim.library.position('a', '0')).toMatchObject({ position: 1, waiting_for: 'hold' });
    expect(await sim.library.submit('a', [{ rowId: '0' }])).toEqual({ added: 0, duplicates: 1 });
    expect(await sim.library.cancel('a', ['0'])).toEqual({ cancelled: 1 });
    expect(await sim.library.status('a')).toMatchObject({ waiting: 0, waiting_for: null });
  });

  test.each([
    ['everyone', 1000, 1],
    ['one row', 3 * HOUR_MS + 1000, 5],
  ])('a resume ends a hold on %s, though nothing was paused', async (_, afterMs, callsBefore) => {
    let isOver = false;
    const sim = await simulation(
      FOUR_A_SECOND,
      refusing(({ rowId }) => rowId === '0' && !isOver, HOUR_MS),
    );
    await sim.add('a', 2, inputs);
    await sim.run(afterMs);
    isOver = true;
    await sim.resumeMember('a');
    expect(await sim.library.status('a')).toMatchObject({ held_until: null });
    await sim.run(1);

    expect(sim.calls.slice(callsBefore)).toMatchObject([{ rowId: '0', at: afterMs }]);
  });
});

test.each([
  [100, 100],
  [20, 205],
  [2, 1000],
])('with no wait stated, the first hold at %i a second is %i ms', async (max, holdMs) => {
  const sim = await simulation({ rules: [{ max, per: 'second' }] }, () => ({ verdict: 'refused' }));
  await sim.add('a', 1);
  await sim.run(1);

  expect(await sim.status()).toMatchObject({ held_until: new Date(START + holdMs).toISOString() });
});

test.each([
  ['a row', [{}], 'normal'],
  ['a lane', range(20).map(() => ({ key: 'x' })), 'normal'],
  ['a member', range(20).map((n) => ({ key: `key ${n}` })), 'normal'],
  ['a member of higher priority', range(20).map(() => ({})), 'high'],
])('beside %s that is always refused, a healthy member has the whole pace', async (_, rows, priority) => {
  const sim = await simulation(
    FOUR_A_SECOND,
    refusing(({ member }) => member === 'bad'),
  );
  await sim.add('bad', rows, { priority });
  await sim.add('good', 240);
  await sim.run(60_000);

  expect(sim.countOf('good')).toBeGreaterThan(0.8 * 240);
  expect(sim.countOf('good', 30_000)).toBeGreaterThan(0.95 * 120);
  expect(await sim.status()).toMatchObject({ learned_share: 1, held_until: null });
  expect(sim.failed).toEqual([]);
});

test('a lane that is to blame holds up no other lane of its member, and goes on once it has a success', async () => {
  const sim = await simulation(
    FOUR_A_SECOND,
    refusing(({ key, at }) => key === 'bad' && at < 30_000),
  );
  await sim.add('a', [...range(5).map(() => ({ key: 'bad' })), ...range(80).map(() => ({ key: 'good' }))]);
  await sim.run();

  expect(sim.calls.findLast(({ key }) => key === 'good')!.at).toBeLessThan(30_000);
  expect(accepted(sim.calls)).toHaveLength(85);
});

test('a hold that no refusal caused lasts a minute at most, and the status says why', async () => {
  const replies = [{ usedUp: { forMs: 24 * HOUR_MS, isWholeSeconds: true } }];
  const sim = await simulation(FOUR_A_SECOND, () => replies.shift());
  await sim.add('a', 2);
  await sim.run(1000);
  const until = new Date(START + 60_000).toISOString();
  expect(await sim.status()).toMatchObject({
    held_until: until,
    next_slot_at: until,
    held_reason: /nothing .* remains/,
  });
  await sim.run();

  expect(sim.times()).toEqual([0, 60_000]);
});
