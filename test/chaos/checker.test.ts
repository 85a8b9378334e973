import { range } from '../support/server';
import { check, LEAVE_MS, SAVE_MS, type Fault, type LoggedCall, type Run } from './checker';

const call = (n: number, atMs: number, rest: Partial<LoggedCall> = {}): LoggedCall => ({
  ...{ lane: 0, n, key: `key-${n}`, process: 'a', status: 200 },
  ...{ earliestMs: atMs - 2, atMs, answeredAtMs: atMs + 50, ...rest },
});
/** 100 rows at 25 a second. */
const even = () => range(100).map((n) => call(n, n * 40));
const ceilings = [{ name: 'one lane', lanes: [0], allowed: 26, windowMs: 1000 }];
const judge = (calls: LoggedCall[], faults: Fault[] = [], rest: Partial<Run> = {}) =>
  check({ rowCounts: [100], ceilings, stops: [], failed: [], calls, faults, ...rest });
const kill = (atMs: number, process = 'a'): Fault => ({ kind: 'kill', processes: [process], fromMs: atMs, toMs: atMs });

test('an even log passes', () => {
  expect(judge(even())).toEqual({ problems: [], repeats: 0, fullest: [25], longestStallMs: 40, takeOversMs: [] });
});

test('one call too many in a second passes, and two are a burst', () => {
  const withEarly = (count: number) => even().map((old) => (old.n >= 100 - count ? call(old.n, 1500) : old));
  expect(judge(withEarly(1))).toMatchObject({ problems: [], fullest: [26] });
  expect(judge(withEarly(2)).problems).toEqual([expect.stringMatching(/^burst: 27 calls.*lane 0/)]);
});

test('a bunch after a stall is a burst, and no pass either if the destination was not reading meanwhile', () => {
  const bunched = (rest: object) => even().map((old) => (old.n >= 25 && old.n < 50 ? call(old.n, 1990, rest) : old));
  expect(judge(bunched({})).problems).toEqual([expect.stringMatching(/^burst/)]);
  expect(judge(bunched({ earliestMs: 990 })).problems).toEqual([expect.stringMatching(/^blind/)]);
});

test('a destination that stops reading for a tenth of a second can still tell', () => {
  const late = even().map((old) => (old.n >= 25 && old.n < 28 ? call(old.n, 1100, { earliestMs: 998 }) : old));
  expect(judge(late).problems).toEqual([]);
});

test('a row that never came, or was only refused, is lost', () => {
  const others = even().filter(({ n }) => n !== 7);
  const problems = ['lost: row 7 of lane 0 was never accepted'];
  expect(judge(others).problems).toEqual(problems);
  expect(judge([...others, call(7, 280, { status: 429 })]).problems).toEqual(problems);
});

test('a repeat passes only if a fault hit its process while the call was in flight', () => {
  const calls = [...even(), call(50, 9000)];
  const problems = [expect.stringMatching(/^repeat: row 50/)];
  expect(judge(calls, [kill(2010)])).toMatchObject({ problems: [], repeats: 1 });
  for (const faults of [[], [kill(2010, 'b')], [kill(1900)], [kill(2051 + SAVE_MS)]]) {
    expect(judge(calls, faults).problems).toEqual(problems);
  }
});

test('a call that got a 502 took effect: its row must fail as unknown, and only a fault excuses a repeat', () => {
  const calls = even().map((old) => (old.n === 50 ? { ...old, status: 502 } : old));
  const failed = [{ lane: 0, n: 50, error: 'outcome_unknown: the destination answered HTTP 502.' }];
  expect(judge(calls, [], { failed }).problems).toEqual([]);
  expect(judge(calls).problems).toEqual([expect.stringMatching(/^untrue: row 50/)]);
  expect(judge(even(), [], { failed }).problems).toEqual([expect.stringMatching(/^untrue: row 50/)]);
  expect(judge([...calls, call(50, 9000)]).problems).toEqual([expect.stringMatching(/^repeat: row 50/)]);
  expect(judge([...calls, call(50, 9000)], [kill(2010)]).problems).toEqual([]);
});

test('a thawed process may finish a call that it had begun, but not repeat one from before the freeze', () => {
  const freeze: Fault = { kind: 'freeze', processes: ['b'], fromMs: 1900, toMs: 9000 };
  const atThaw = (n: number) => judge([...even(), call(n, 9005, { process: 'b' })], [freeze]).problems;
  expect(atThaw(50)).toEqual([]);
  expect(atThaw(10)).toEqual([expect.stringMatching(/^repeat: row 10/)]);
});

test('a repeat must keep its Idempotency-Key', () => {
  const calls = [...even(), call(50, 9000, { key: 'other' })];
  expect(judge(calls, [kill(2010)]).problems).toEqual([expect.stringMatching(/^key: row 50/)]);
});

test('a take-over is the stall from a killed process to the next', () => {
  const calls = even().map((old) => (old.n < 50 ? old : call(old.n, old.atMs + 4000, { process: 'b' })));
  expect(judge(calls, [kill(1970)])).toMatchObject({ longestStallMs: 4040, takeOversMs: [4040] });
});

test('lanes that each keep their own pace can break a ceiling that they share', () => {
  const calls = [...even(), ...even().map((old) => call(old.n, old.atMs + 20, { lane: 1 }))];
  const under = (allowed: number) =>
    judge(calls, [], { rowCounts: [100, 100], ceilings: [{ name: 'both', lanes: [0, 1], allowed, windowMs: 2000 }] });
  expect(under(100).problems).toEqual([]);
  expect(under(99).problems).toEqual([expect.stringMatching(/^burst: 100 calls.*both/)]);
});

test('a restore excuses the calls that Redis forgot, in a long window only, and no others', () => {
  const restore = (fromMs: number, toMs: number): Fault[] => [{ kind: 'restore', processes: ['a'], fromMs, toMs }];
  const long = { ceilings: [{ name: 'long', lanes: [0], allowed: 60, windowMs: 5000 }] };
  expect(judge(even(), restore(400, 2000), long).problems).toEqual([]);
  for (const faults of [restore(1500, 2000), restore(400, 3000)]) {
    expect(judge(even(), faults, long).problems).toEqual([expect.stringMatching(/^burst/)]);
  }
  const doubled = even().map((old) => call(old.n, old.atMs / 2));
  expect(judge(doubled, restore(400, 1600)).problems).toEqual([expect.stringMatching(/^burst/)]);
});

test('after a stop, only a call that had started may come: at once, or when its process thaws', () => {
  const stopped = (ms: number, faults?: Fault[]) =>
    judge(even(), faults, { stops: [{ lane: 0, fromMs: 2020 - ms, toMs: 2020 }] }).problems;
  const freeze = (fromMs: number): Fault[] => [{ kind: 'freeze', processes: ['a'], fromMs, toMs: 1990 }];
  expect(stopped(LEAVE_MS)).toEqual([]);
  expect(stopped(LEAVE_MS + 40)).toEqual([expect.stringMatching(/^stop: row 50/)]);
  expect(stopped(1000, freeze(1000))).toEqual([]);
  expect(stopped(1000, freeze(1500))).not.toEqual([]);
});

test('a batch is one call, and its row may change its key only while it has not taken effect', () => {
  const batched = range(100).map((n) => call(n, Math.floor(n / 4) * 40, { place: n % 4 }));
  const problemsWith = (status: number) =>
    judge([call(0, -40, { key: 'other', status }), ...batched], [kill(-20)], { batchLane: 0 }).problems;
  expect(problemsWith(429)).toEqual([]);
  expect(problemsWith(200)).toEqual(['key: row 0 of lane 0 changed its Idempotency-Key']);
});
