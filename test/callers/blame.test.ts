/** Callers are blamed by the same rule as rows. The waits are short, and only order and counts are judged. */
import { RetryLater } from '../../src';
import { range } from '../support/server';
import { until } from '../support/wait';
import { errorOf, openLimit, perSecond } from './support';

const ONE_AT_A_TIME = perSecond(200, { max_in_flight: 1 });

function recorded(limit: ReturnType<typeof openLimit>, calls: string[], waitMs: (count: number) => number) {
  return (name: string, key?: string) =>
    limit.schedule(
      () => {
        calls.push(name);
        if (name.startsWith('bad')) throw new RetryLater(waitMs(calls.filter((one) => one.startsWith('bad')).length));
        return name;
      },
      { key },
    );
}

test('a call that is always refused is passed after three refusals, and then holds only itself', async () => {
  const [limit, calls] = [openLimit(ONE_AT_A_TIME), [] as string[]];
  const call = recorded(limit, calls, (count) => (count < 4 ? 10 : 3_600_000));
  const bad = errorOf(call('bad'));
  await Promise.all(range(4).map((n) => call(`good ${n}`)));

  expect(calls).toEqual(['bad', 'bad', 'bad', 'good 0', 'bad', 'good 1', 'good 2', 'good 3']);
  expect(await limit.status()).toMatchObject({ held_until: null, learned_share: 1, waiting: 1 });
  await limit.resume();
  await until(() => calls.length === 9, 'a resume to end its hold');
  await limit.close();
  expect((await bad).code).toBe('closed');
});

test('a call that is alone keeps its stated waits, and gets its twentieth refusal', async () => {
  const [limit, calls] = [openLimit(perSecond(200)), [] as string[]];

  expect(await errorOf(recorded(limit, calls, () => 0)('bad'))).toBeInstanceOf(RetryLater);
  expect(calls).toHaveLength(20);
});

test('a key whose calls are all refused comes to hold only itself', async () => {
  const [limit, calls] = [openLimit(ONE_AT_A_TIME), [] as string[]];
  const call = recorded(limit, calls, (count) => (count <= 8 ? 10 : 3_600_000));
  for (const n of range(30)) void errorOf(call(`bad ${n}`, 'broken'));
  await Promise.all(range(30).map((n) => call(`good ${n}`, 'healthy')));

  expect(calls.filter((name) => name.startsWith('bad')).length).toBeLessThanOrEqual(9);
  expect(await limit.status()).toMatchObject({ held_until: null, waiting: 30 });
});

test('under rules for each key and for all, the keys of a caller take turns at the ceiling', async () => {
  const rules = [
    { max: 20, per: 'second' },
    { max: 100, per: 'second', per_key: true },
  ];
  const limit = openLimit({ rules });
  await limit.schedule(() => {});
  const keys: number[] = [];
  await Promise.all(
    range(6).flatMap((key) => range(3).map(() => limit.schedule(() => keys.push(key), { key: `${key}` }))),
  );

  // A key may be one round ahead, as the first to ask goes before the others stand in line.
  for (const round of [1, 2]) expect(new Set(keys.slice(0, round * 6 + 2)).size).toBe(6);
  expect(keys.slice(0, 13).filter((key) => key === 5).length).toBeGreaterThanOrEqual(2);
});

test("a suspect does not wait for another key's rule", async () => {
  const rules = [{ max: 1, per: 'day', per_key: true, max_by_key: { a: 8_640_000 } }];
  const [limit, calls] = [openLimit({ rules }), [] as string[]];
  const call = recorded(limit, calls, () => 10);
  await call('good', 'b');
  void errorOf(call('good tomorrow', 'b'));
  void errorOf(call('bad', 'a'));

  await until(() => calls.length > 4, 'the fourth try');
  expect(calls.slice(0, 5)).toEqual(['good', 'bad', 'bad', 'bad', 'bad']);
});
