/** Redis keeps what a failed script has written, so no number from a reply, a row or a setting may make one fail. */
import fc from 'fast-check';
import { createSharedLimit, createThrottle, RetryLater } from '../../src';
import { errorOf, openLimit } from '../callers/support';
import { closeScope, onCleanup, openScope } from '../support/cleanup';
import { drivenGate, ID } from '../support/driven-gate';
import { freshStore } from '../support/redis';
import { HEAVY_TEST_MS } from '../support/wait';
import { simulation, START, type Reply } from './simulation';

jest.setTimeout(HEAVY_TEST_MS);

const DAY_MS = 86_400_000;
const LONG_ID = Number('1234567890123456789');
const amount = fc.constantFrom(0, Number.MIN_VALUE, 1e-9, 0.1, 1, 2 ** 31, 2 ** 53, LONG_ID, Number.MAX_VALUE);
const waitMs = fc.constantFrom(0, 0.5, 1, DAY_MS);
const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const settings = fc.record({
  per_key: fc.boolean(),
  max_in_flight: optional(fc.constantFrom(1, 999_999_999)),
  rules: fc.tuple(
    fc.constantFrom({ max: 1, per: '100ms' }, { max: 2000, per: 'second' }, { max: 999_999_999_999, per: '31d' }),
    fc.record({
      max: fc.constantFrom(1, 1000, 999_999_999_999),
      per: fc.constantFrom('100ms', 'hour', '31d'),
      of: fc.constant('tokens'),
      read_from: fc.constant('id'),
    }),
  ),
});
const replies: fc.Arbitrary<Reply[]> = fc.array(
  fc.record({
    verdict: fc.constantFrom('ok', 'ok', 'refused', 'down', 'rejected'),
    holdMs: optional(waitMs),
    usedUp: optional(fc.record({ forMs: waitMs, isWholeSeconds: fc.boolean() })),
    costs: optional(fc.record({ tokens: amount })),
    afterMs: fc.constantFrom(0, 50),
  }),
  { minLength: 3, maxLength: 8 },
);
const rows = fc.array(fc.record({ key: fc.constantFrom('', 'x'), cost: optional(fc.record({ tokens: amount })) }), {
  minLength: 2,
  maxLength: 5,
});

test('no script fails, and the counts stay true, whatever a shared limit is told', async () => {
  const property = fc.asyncProperty(settings, settings, replies, rows, async (first, second, replies, rows) => {
    const sim = await simulation(first, () => replies.shift());
    await sim.add('member', rows);
    for (const next of [second, first]) {
      await sim.run(300);
      await Promise.all([sim.status(), sim.library.status('member'), sim.library.position('member', '1')]);
      await sim.configure(next);
    }
    await sim.run(300);

    expect(sim.faults).toEqual([]);
    const { waiting, in_flight } = await sim.library.status('member');
    const ended = sim.calls.filter(
      ({ at, reply }) => (reply.verdict ?? 'ok') === 'ok' && at + (reply.afterMs ?? 0) < 900,
    );
    expect(waiting + in_flight + ended.length + sim.failed.length).toBe(rows.length);
  });
  await fc.assert(property.beforeEach(openScope).afterEach(closeScope), { seed: 18, numRuns: 25 });
});

test("an id that is read as a key's cost fills one window, and no more", async () => {
  const rules = [{ max: 1000, per: 'minute', of: 'tokens', read_from: 'id' }];
  const replies = [{ costs: { tokens: LONG_ID } }];
  const sim = await simulation({ rules, per_key: true }, () => replies.shift());
  await sim.add('a', [{ key: 'x' }, { key: 'x' }]);
  await sim.run(120_000);

  expect(sim.faults).toEqual([]);
  expect(sim.times()).toEqual([0, 60_075]);
});

test.each([
  { requests: '1', per: 'day', daily_limit: '999999999', max_in_flight: '999999999' },
  { requests: '2160000', per: 'day', daily_limit: '1' },
])('a limiter with %j takes the longest hold', async (inputs) => {
  const gate = await drivenGate(inputs, START);
  gate.keepInFlight();
  await gate.add(2, 'x');
  await gate.settle();
  gate.land(gate.released[0], { how: 'again', report: { verdict: 'refused', holdMs: DAY_MS, step: '' } });
  await gate.settle();

  expect(await gate.limiter.status(ID)).toMatchObject({
    waiting: 2,
    held_until: new Date(START + DAY_MS).toISOString(),
  });
});

test.each([NaN, -1, Infinity, Number.MAX_VALUE, LONG_ID])(
  'callers can state %d as a cost and as a wait',
  async (value) => {
    const [store, errors] = [freshStore(), [] as Error[]];
    const rules = [{ max: 1000, per: '100ms', of: 'tokens', read_from: 'id' }];
    const limit = createSharedLimit({
      ...store,
      name: 'api',
      settings: { rules, per_key: true },
      onError: (e) => errors.push(e),
    });
    onCleanup(() => limit.close({ timeoutMs: 0 }));
    await limit.schedule(() => ({ id: value }), { key: 'cost' });
    void errorOf(limit.schedule(() => Promise.reject(new RetryLater(value)), { key: 'wait' }));

    expect((await errorOf(limit.schedule(() => {}, { cost: { tokens: value } }))).code).toMatch(
      /^(invalid|cost_too_high)/,
    );
    await openLimit(undefined, store).untilStatus({ waiting: 1, in_flight: 0 });
    expect(await limit.schedule(() => 'went', { key: 'cost' })).toBe('went');
    expect(errors).toEqual([]);
  },
);

test('a throttle takes its largest settings', async () => {
  const throttle = createThrottle({ ...freshStore(), limit: 999_999_999, window: '366d' });
  onCleanup(throttle.close);

  expect(await throttle.check(['a', 'a'])).toEqual([true, true]);
});
