/** Holds the estimate (src/gate/outlook) to the real gate: a time is right to within 10% or one round of slots. */
import fc from 'fast-check';
import { forecast } from '../../src/index';
import { closeScope, openScope } from '../support/cleanup';
import { drivenGate, ID } from '../support/driven-gate';
import { readSettings, windowMsOf } from '../../src/gate/shared/settings';
import { SharedLimits } from '../../src/gate/shared/shared-limits';
import { HEAVY_TEST_MS } from '../support/wait';
import { NAME, simulation, START } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const rule = (most: number, pers: string[]) =>
  fc.record({ max: fc.integer({ min: 1, max: most }), per: fc.constantFrom(...pers) });
const iso = (ms: number) => new Date(ms).toISOString();

const scenarios = fc.record({
  pace: optional(rule(30, ['200ms', 'second', '10s', 'minute'])),
  ceiling: optional(rule(25, ['5m', 'hour', 'day', '3d'])),
  dateMax: optional(fc.integer({ min: 1, max: 30 })),
  tokens: rule(3000, ['200ms', 'second', '3s']),
  costShare: fc.constantFrom(0, 0.01, 0.07, 0.3, 1),
  requests: optional(fc.integer({ min: 1, max: 100 })),
  dailyLimit: optional(fc.integer({ min: 5, max: 40 })),
  hours: optional(fc.constantFrom('09:00-17:00', '23:50-00:10')),
  arrivals: fc.array(
    fc.record({ afterMs: fc.oneof(fc.nat(3000), fc.nat(86_400_000)), rows: fc.integer({ min: 1, max: 20 }) }),
    { minLength: 1, maxLength: 3 },
  ),
});
type Scenario = typeof scenarios extends fc.Arbitrary<infer T> ? T : never;

/**
 * A tenth of the wait. The estimate also leaves out the 50 ms more for which the first call after idle time stays in a
 * window, and 12 ms for the gate's rounding and catching up.
 */
const toleranceMs = (waitMs: number) => 50 + 12 + waitMs / 10;

async function checkLoneMember(scenario: Scenario) {
  const { pace, ceiling, dateMax, tokens, costShare, requests, dailyLimit, hours } = scenario;
  const byDate = dateMax && { max: dateMax, per: 'day', timezone: 'America/New_York' };
  const settings = { rules: [pace, ceiling, byDate, { ...tokens, of: 'tokens' }].filter(Boolean) };
  const cost = Math.ceil(tokens.max * costShare);
  const inputs = {
    ...{ shared_limit: NAME, requests: requests?.toString(), per: 'minute', timezone: 'Europe/London' },
    ...{ daily_limit: dailyLimit?.toString(), send_hours: hours },
  };
  // New York's clocks change on the next day.
  const startAt = Date.parse('2030-03-09T16:58:00Z');
  const gate = await drivenGate({ requests: '1', per: 'minute' }, startAt);
  await new SharedLimits(gate.store).save(NAME, () => ({ settings: readSettings(settings) }));
  await gate.limiter.configure(ID, { inputs: { ...inputs, requests: inputs.requests ?? null } });

  const rows: { addedAt: number; expectedAt: number }[] = [];
  for (const { afterMs, rows: count } of scenario.arrivals) {
    await gate.runUntil(gate.now() + afterMs);
    for (let added = 0; added < count; added++) {
      const rowId = String(rows.length);
      await gate.limiter.submit(ID, [{ rowId, cost: { tokens: cost } }]);
      const position = await gate.limiter.position(ID, rowId);
      rows.push({ addedAt: gate.now(), expectedAt: Date.parse(position!.expected_release_at!) });
    }
  }
  const { drains_at } = await gate.limiter.status(ID);
  await gate.drain();

  expect(gate.released).toHaveLength(rows.length);
  const expectNear = (foretold: number, index: number, from: number) => {
    const { slotAt } = gate.released[index];
    expect(Math.abs(foretold - slotAt)).toBeLessThanOrEqual(toleranceMs(slotAt - from));
  };
  rows.forEach(({ expectedAt, addedAt }, index) => expectNear(expectedAt, index, addedAt));
  expectNear(Date.parse(drains_at!), rows.length - 1, rows.at(-1)!.addedAt);
  const foretold = forecast({
    inputs: { ...inputs, cost: [{ name: 'tokens', value: String(cost) }] },
    arrivals: rows.map(({ addedAt }) => ({ at: iso(addedAt), rows: 1 })),
    shared_limits: { [NAME]: settings },
  });
  expectNear(Date.parse(foretold.drains_at!), rows.length - 1, rows[0].addedAt);
}

test('for one member, every expected time and the forecast come true under any rules, cost and calendar', async () => {
  const property = fc.asyncProperty(scenarios, checkLoneMember).beforeEach(openScope).afterEach(closeScope);
  await fc.assert(property, { seed: 20300309, numRuns: 30, endOnFailure: true });
});

const crowds = fc.record({
  pace: rule(10, ['second', 'minute']),
  ceiling: optional(fc.record({ max: fc.integer({ min: 5, max: 40 }), per: fc.constantFrom('hour', 'day') })),
  perKey: fc.boolean(),
  members: fc.array(
    fc.record({
      priority: fc.constantFrom('normal', 'normal', 'high', 'low'),
      lanes: fc.array(fc.integer({ min: 1, max: 10 }), { minLength: 1, maxLength: 3 }),
    }),
    { minLength: 1, maxLength: 4 },
  ),
});

test('among members and lanes that take turns, a row goes within one round of its expected time', async () => {
  const property = fc.asyncProperty(crowds, async ({ pace, ceiling, perKey, members }) => {
    const sim = await simulation({ rules: [pace, ceiling].filter(Boolean), per_key: perKey });
    const rows: { member: string; expectedAt?: number }[] = [];
    for (const [index, { priority, lanes }] of members.entries()) {
      const keys = lanes.flatMap((count, lane) => Array.from({ length: count }, () => ({ key: `k${lane}` })));
      await sim.add(`m${index}`, keys, { priority });
      rows.push(...keys.map(() => ({ member: `m${index}` })));
    }
    await sim.run(windowMsOf(pace.per) / 2);
    for (const [rowId, row] of rows.entries()) {
      const position = await sim.library.position(row.member, String(rowId));
      if (position) row.expectedAt = Date.parse(position.expected_release_at!) - START;
      if (position) expect(position.waiting_for).toBe('shared_limit');
    }
    await sim.run();

    // Members whose turns are level go in the order in which their processes come, which nobody can foresee.
    for (const call of sim.calls) {
      const { expectedAt } = rows[Number(call.rowId)];
      if (expectedAt === undefined) continue;
      const slots = sim.calls.filter(({ key }) => !perKey || key === call.key);
      const [index, round] = [slots.indexOf(call), members.length - 1];
      const [earliest, latest] = [slots[Math.max(index - round, 0)], slots[index + round] ?? slots.at(-1)];
      expect(expectedAt).toBeGreaterThanOrEqual(earliest.at - 100 - toleranceMs(earliest.at));
      expect(expectedAt).toBeLessThanOrEqual(latest.at + 100 + toleranceMs(latest.at));
    }
  });
  await fc.assert(property.beforeEach(openScope).afterEach(closeScope), {
    seed: 20300107,
    numRuns: 20,
    endOnFailure: true,
  });
});

const offsetOf = (time: string | null | undefined) => Date.parse(time!) - START;
const drainsOf = async (sim, id: string) => offsetOf((await sim.library.status(id)).drains_at);
const lastOf = (sim, id: string) => sim.calls.findLast(({ member }) => member === id).at;

test('a member that its own rate or hours hold back leaves its slots to the others', async () => {
  const sim = await simulation({ rules: [{ max: 10, per: 'second' }] });
  await sim.add('slow', 20, { requests: '1', per: 'second', priority: 'high' });
  await sim.add('asleep', 20, { send_hours: '20:00-21:00', timezone: 'UTC' });
  await sim.add('a', 60);
  const foretold = [await drainsOf(sim, 'a'), await drainsOf(sim, 'slow'), await drainsOf(sim, 'asleep')];
  await sim.run();
  ['a', 'slow', 'asleep'].forEach((id, index) => expect(Math.abs(foretold[index] - lastOf(sim, id))).toBeLessThan(210));
});

test('lanes with a slow rate of their own each go at once, and then wait out their gap', async () => {
  const sim = await simulation({ rules: [{ max: 10, per: 'second' }] });
  await sim.add(
    'a',
    [...'abcdeabcde'].map((key) => ({ key })),
    { requests: '1', per: 'hour' },
  );
  await sim.run(1);
  expect(await sim.library.position('a', '4')).toMatchObject({ waiting_for: 'shared_limit' });
  expect(await sim.library.position('a', '5')).toMatchObject({ waiting_for: 'gap' });
  const foretold = await drainsOf(sim, 'a');
  await sim.run();
  expect(Math.abs(foretold - lastOf(sim, 'a'))).toBeLessThan(110);
});

test.each([
  ['a date', { max: 6, per: 'day', timezone: 'UTC' }, {}],
  ['a trailing day', { max: 6, per: 'day' }, {}],
  ['a date, within sending hours', { max: 6, per: 'day', timezone: 'UTC' }, { send_hours: '09:00-17:00' }],
  ['a date, beside a daily limit', { max: 6, per: 'day', timezone: 'UTC' }, { daily_limit: '2' }],
])('under a quota for %s, every row goes on the day that was foretold', async (_, quota, inputs) => {
  const sim = await simulation({ rules: [{ max: 1, per: 'second' }, quota] });
  await sim.add('a', 2, { timezone: 'UTC', ...inputs });
  await sim.run(5000);
  await sim.add('urgent', 7, { priority: 'high' });
  await sim.run(1);
  await sim.add('a', 40);
  const dayOf = (offset: number) => iso(START + offset).slice(0, 10);
  const foretold = [];
  for (let row = 9; row < 49; row++) {
    foretold.push(dayOf(offsetOf((await sim.library.position('a', String(row)))!.expected_release_at)));
  }
  await sim.run();
  const days = sim.calls.filter(({ member }) => member === 'a').map(({ at }) => dayOf(at));
  expect(foretold).toEqual(days.slice(2));
});

test("a lane's own gap counts from the end of the quota that holds it back", async () => {
  const sim = await simulation({ rules: [{ max: 10, per: 'day', timezone: 'UTC' }] });
  await sim.add('other', 10);
  await sim.run(5000);
  const rows = [...'ababababab'].map((key) => ({ key }));
  await sim.add('a', rows, { requests: '1', per: 'hour' });
  const foretold = await drainsOf(sim, 'a');
  await sim.run();
  expect(Math.abs(foretold - lastOf(sim, 'a'))).toBeLessThan(110);
});

test('a cost that only replies state is taken to be their mean', async () => {
  const rules = [{ max: 90_000, per: 'minute', of: 'tokens', read_from: 'usage' }];
  const sim = await simulation({ rules }, () => ({ costs: { tokens: 900 } }));
  await sim.add('a', 90);
  await sim.run(4000);
  const foretold = await drainsOf(sim, 'a');
  await sim.run();
  expect(Math.abs(foretold - lastOf(sim, 'a'))).toBeLessThan(toleranceMs(foretold));
});

test('among more lanes than a script reads, the last row still has its turn last', async () => {
  const sim = await simulation({ rules: [{ max: 1, per: 'second' }] });
  await sim.add(
    'a',
    Array.from({ length: 3000 }, (_, row) => ({ key: String(row % 1500).padStart(4, '0') })),
  );
  expect(offsetOf((await sim.library.position('a', '1499'))!.expected_release_at)).toBe(1499 * 1025);
  expect(await drainsOf(sim, 'a')).toBe(2999 * 1025);
});

describe('a forecast', () => {
  const play = (rules: object[], rows: number, inputs = {}) =>
    forecast({
      inputs: { shared_limit: NAME, ...inputs },
      arrivals: [{ at: iso(START), rows }],
      shared_limits: { [NAME]: { rules } },
    });

  test('over many windows ends within a tenth of where the gate does', async () => {
    const rules = [
      { max: 10, per: 'second' },
      { max: 3, per: 'minute' },
      { max: 100, per: 'hour' },
    ];
    const sim = await simulation({ rules });
    await sim.add('a', 290);
    await sim.run();
    expect(Math.abs(offsetOf(play(rules, 290).drains_at) - lastOf(sim, 'a'))).toBeLessThan(
      toleranceMs(lastOf(sim, 'a')),
    );
  });

  test('goes through a year of nested windows', () => {
    const rules = [
      { max: 100, per: 'second' },
      { max: 1000, per: 'minute' },
      { max: 20_000, per: 'hour' },
      { max: 250_000, per: 'day', timezone: 'UTC' },
    ];
    const { days } = play(rules, 100_000_000);
    expect(days.length).toBe(401);
    expect(new Set(days.slice(1, -1).map(({ released }) => released))).toEqual(new Set([250_000]));
    // A trailing day comes round a slice late each time.
    expect(play([...rules.slice(0, 3), { max: 250_000, per: 'day' }], 100_000_000).days.length).toBe(403);
    expect(() => play([{ max: 10, per: 'second' }], 1e10)).toThrow('more than 10 years');
  });

  test('says what it cannot reckon with', () => {
    const rules = [{ max: 100, per: 'minute', of: 'tokens' }];
    expect(play(rules, 1).warnings).toMatchObject([{ field: 'cost', code: 'not_applied' }]);
    expect(() => play(rules, 1, { cost: [{ name: 'tokens', value: '101' }] })).toThrow('never allows more than 100');
    expect(() => play(rules, 1, { shared_limit: 'other' })).toThrow(NAME);
    expect(() => play([{ max: 0, per: 'day' }], 1)).toThrow('rules[0].max');
  });
});
