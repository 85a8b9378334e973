import { range } from '../support/server';
import { HEAVY_TEST_MS } from '../support/wait';
import { simulation } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

/** What the first window after idle time gets beyond the usual margin. */
const COLD_MS = 50;
const perSecond = (max: number) => ({ rules: [{ max, per: 'second' }] });

test.each([8, 100, 1000])('at %i a second, four members with backlogs get a quarter each', async (max) => {
  const sim = await simulation(perSecond(max));
  const members = ['a', 'b', 'c', 'd'];
  const total = Math.max(max * 2, 160);
  for (const id of members) await sim.add(id, total);
  await sim.run((total * 1025) / max + COLD_MS);

  expect(sim.calls.length).toBeGreaterThan(total * 0.98);
  for (const id of members) expect(Math.abs(sim.countOf(id) / sim.calls.length - 0.25)).toBeLessThan(0.0125);
});

test('the lanes inside a member take turns, and count as one member', async () => {
  const sim = await simulation(perSecond(10));
  await sim.add(
    'lanes',
    ['x', 'y', ''].flatMap((key) => range(10).map(() => ({ key }))),
  );
  await sim.add('plain', 30);
  await sim.run(2500 + COLD_MS);

  // The first call went before the other member was there.
  const counts = (key: string) =>
    sim.calls.slice(1).filter((call) => call.member === 'lanes' && call.key === key).length;
  expect([sim.countOf('plain'), counts('x'), counts('y'), counts('')]).toEqual([12, 4, 4, 4]);
});

test('what one member does not use goes to the others', async () => {
  const sim = await simulation(perSecond(10));
  await sim.add('slow', 50, { requests: '1', per: 'second' });
  await sim.add('fast', 100);
  await sim.run(10_250);

  expect(sim.calls).toHaveLength(100);
  expect(sim.countOf('slow')).toBeGreaterThanOrEqual(9);
});

test('a member that comes late has saved nothing up', async () => {
  const sim = await simulation(perSecond(10));
  await sim.add('early', 100);
  await sim.run(5000);
  await sim.add('late', 100);
  await sim.run(2050);

  expect([sim.countOf('early', 5000), sim.countOf('late')]).toEqual([10, 10]);
});

test('a dead member leaves no slot unused', async () => {
  const sim = await simulation(perSecond(10));
  for (const id of ['alive', 'dead']) await sim.add(id, 100);
  await sim.run(1000);
  sim.freeze('dead');
  await sim.run(4125);

  expect(sim.calls).toHaveLength(50);
});

test('a higher priority gets every slot while it has a call ready', async () => {
  const sim = await simulation(perSecond(10));
  await sim.add('low', 20, { priority: 'low' });
  await sim.run(150);
  await sim.add('normal', 3);
  await sim.add('high', 3, { priority: 'high' });
  await sim.run(850);

  expect(sim.calls.map(({ member }) => member).join(' ')).toBe('low low high high high normal normal normal low low');
});

test('under per_key, a higher priority holds back only its own key', async () => {
  const sim = await simulation({ ...perSecond(1), per_key: true });
  await sim.add('high', [{ key: 'x' }, { key: 'x' }], { priority: 'high' });
  await sim.add('low', [{ key: 'x' }, { key: 'y' }], { priority: 'low' });
  await sim.run();

  expect(sim.calls.map(({ at, member, key }) => `${at} ${member} ${key}`)).toEqual([
    '0 high x',
    '0 low y',
    '1075 high x',
    '2100 low x',
  ]);
});

test('a dear call is not starved by cheap ones', async () => {
  const sim = await simulation({ rules: [{ max: 1000, per: '10s', of: 'tokens' }] });
  await sim.add(
    'cheap',
    range(300).map(() => ({ cost: { tokens: 20 } })),
  );
  await sim.run(12_000);
  await sim.add('dear', [{ cost: { tokens: 900 } }]);
  await sim.run(10_500);

  expect(sim.countOf('dear')).toBe(1);
});

test('after a resume, a lower priority that wakes first does not take the first slot', async () => {
  const sim = await simulation(perSecond(10));
  await sim.setPaused(true);
  await sim.add('low', 1, { priority: 'low' });
  await sim.add('high', 2, { priority: 'high' });
  await sim.run(3000);
  await sim.setPaused(false);
  await sim.run();

  expect(sim.calls.map(({ member }) => member)).toEqual(['high', 'high', 'low']);
});

test('a member whose own pace is below its share gets nearly all of that pace', async () => {
  const sim = await simulation(perSecond(60));
  for (const id of ['a', 'b', 'c']) await sim.add(id, 100);
  await sim.add('slow', 100, { requests: '3', per: 'second' });
  await sim.run(5000);

  expect(sim.countOf('slow')).toBeGreaterThanOrEqual(14);
});
