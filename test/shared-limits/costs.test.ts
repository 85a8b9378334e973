import { range } from '../support/server';
import { fullest, simulation } from './simulation';

const STATED = { rules: [{ max: 1000, per: 'second', of: 'tokens' }] };
const READ = { rules: [{ max: 6000, per: 'minute', of: 'tokens', read_from: 'usage.total' }] };
const costing = (...amounts: number[]) => amounts.map((tokens) => ({ cost: { tokens } }));

test('each call takes up the time that its cost is worth', async () => {
  const sim = await simulation(STATED);
  await sim.add('a', costing(200, 400, 40, 40));
  await sim.run();

  expect(sim.times()).toEqual([0, 205, 615, 656]);
});

test('a row with no cost, or too high a one, fails at once and holds up no other', async () => {
  const sim = await simulation({ rules: [{ max: 1000, per: 'hour', of: 'tokens' }] });
  await sim.add('a', costing(500, 500), { requests: '1', per: 'minute' });
  await sim.run(10);
  await sim.add('a', [{}, ...costing(1001)]);
  await sim.run(10);

  expect(sim.failed.map(({ problem }) => problem?.code)).toEqual(['missing_cost', 'cost_too_high']);
  expect(await sim.status()).toMatchObject({ used: [500], waiting: 1 });
});

test('calls go one at a time until a true cost is read, and that is what counts', async () => {
  const sim = await simulation(READ, () => ({ afterMs: 3000, costs: { tokens: 100 } }));
  await sim.add('a', 3);
  await sim.run(9000);

  expect(sim.times()).toEqual([0, 3991, 4991]);
  expect((await sim.status()).used).toEqual([300]);
});

test('a reply without the cost keeps its estimate, and a refused call costs nothing', async () => {
  const replies = [{ costs: { tokens: 100 } }, {}, { verdict: 'refused' as const, holdMs: 30_000 }];
  const sim = await simulation(READ, () => replies.shift());
  await sim.add('a', 3);
  await sim.run(10_000);

  expect(sim.calls).toHaveLength(3);
  expect((await sim.status()).used).toEqual([200]);
});

test("after three successes with no cost, calls go at the other rules' pace, and the status says so", async () => {
  const sim = await simulation(READ, () => ({ afterMs: 1000 }));
  await sim.add('a', 6);
  await sim.run();

  expect(sim.times()).toEqual([0, 1000, 2000, 3000, 3100, 3200]);
  expect((await sim.status()).warning).toContain('usage.total');
});

test('with costs that vary tenfold and come late, nine tenths of the limit are used and it is hardly passed', async () => {
  const costOf = (rowId: string) => 20 + ((Number(rowId) * 7919) % 181);
  const sim = await simulation(READ, ({ rowId }) => ({ afterMs: 3000, costs: { tokens: costOf(rowId) } }));
  await sim.add(
    'a',
    range(400).map(() => ({})),
  );
  await sim.run(300_000);

  expect(sim.calls.reduce((sum, { rowId }) => sum + costOf(rowId), 0)).toBeGreaterThan(0.9 * 5 * 6000);
  expect(fullest(sim.calls, 60_000, ({ rowId }) => costOf(rowId))).toBeLessThan(6000 * 1.02);
});

test('a row that states no cost is released with none, or its workflow would take it for changed', async () => {
  const sim = await simulation(READ);
  await sim.add('a', 1);
  await sim.run();

  expect(sim.calls.map(({ cost }) => cost)).toEqual([undefined]);
});

describe('one reply or one call does not wreck the limit', () => {
  const perHour = { max: 1000, per: 'hour', of: 'tokens', read_from: 'usage' };

  test("a cost above the rule's max counts as that max, with a warning, and a resume forgives it", async () => {
    const replies = [{ costs: { tokens: 1e9 } }];
    const sim = await simulation({ rules: [perHour] }, () => replies.shift() ?? { costs: { tokens: 1 } });
    await sim.add('a', 2);
    await sim.run(1000);
    expect(await sim.status()).toMatchObject({ used: [1000], warning: /more at usage than a rule ever allows/ });
    await sim.setPaused(false);
    await sim.run(1);

    expect(sim.times()).toEqual([0, 1000]);
    expect((await sim.status()).warning).toBeUndefined();
  });

  test('three replies in a row with no cost give the warning, also after one had it', async () => {
    const replies = [{ costs: { tokens: 1 } }];
    const sim = await simulation({ rules: [perHour] }, () => replies.shift());
    await sim.add('a', 4);
    await sim.run();

    expect((await sim.status()).warning).toMatch(/nothing at usage/);
  });

  test('while no cost is known, a call that has taken 10 s no longer blocks the next', async () => {
    const sim = await simulation({ rules: [perHour] }, () => ({ afterMs: 60_000 }));
    await sim.add('a', 3);
    await sim.run(30_000);

    expect(sim.times()).toEqual([0, 10_000, 20_000]);
  });

  test("a call does not wait out the pace of a lower priority's cost", async () => {
    const sim = await simulation({ rules: [{ max: 1000, per: 'minute', of: 'tokens' }] });
    await sim.add('low', [{ cost: { tokens: 500 } }, { cost: { tokens: 1 } }], { priority: 'low' });
    await sim.run(1000);
    await sim.add('high', [{ cost: { tokens: 10 } }, { cost: { tokens: 10 } }], { priority: 'high' });
    await sim.run();

    expect(sim.calls.map(({ at, member }) => `${at} ${member}`)).toEqual([
      '0 low',
      '1000 high',
      '1601 high',
      '31213 low',
    ]);
  });

  test("a call that cannot fit until a quota's end lets cheaper ones of other members go", async () => {
    const sim = await simulation({ rules: [{ max: 100, per: 'day', of: 'tokens' }] });
    await sim.add('dear', [{ cost: { tokens: 60 } }, { cost: { tokens: 60 } }], { priority: 'high' });
    await sim.run(1000);
    await sim.add('cheap', [{ cost: { tokens: 10 } }, { cost: { tokens: 10 } }]);
    await sim.run(1000);

    expect(sim.calls.map(({ member }) => member)).toEqual(['dear', 'cheap', 'cheap']);
  });
});
