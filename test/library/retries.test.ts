import { stat } from 'node:fs/promises';
import { GiveUp, RetryLater, type GivenUpRow, type ReleasedRow } from '../../src/index';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { freeze, until } from '../support/wait';

const START = Date.parse('2030-01-07T12:00:00Z');
const broken = new Error('The CRM is broken.');
const failing = (id: string) => (row: ReleasedRow) => (row.rowId === id ? Promise.reject(broken) : undefined);

/** On a clock that stands still until the test moves it. */
async function onStillClock(onRelease: (row: ReleasedRow) => unknown) {
  const clock = await injectedClock(START);
  const recording = await recordingLimiter(FASTEST, { onRelease, maxAttempts: 2 }, clock.store());
  const landed = async (count: number) => {
    await recording.received(count);
    return until(async () => {
      const status = await recording.limiter.status('crm');
      return status.in_flight === 0 && status;
    }, 'the row to land');
  };
  return { ...recording, clock, landed };
}

test('a rejected row returns to the front for a new slot, with the same released_at and deliveryId', async () => {
  const { limiter, calls, clock, landed } = await onStillClock(failing('a'));
  await limiter.submit('crm', [{ rowId: 'a', data: { n: 1 } }, { rowId: 'b' }]);
  await landed(1);

  const nextSlot = new Date(START + 40).toISOString();
  expect(await limiter.position('crm', 'a')).toEqual({
    position: 1,
    expected_release_at: nextSlot,
    waiting_for: 'gap',
  });
  await clock.set(nextSlot);
  expect(await landed(2)).toMatchObject({ released: 1, waiting: 1 });
  const same = {
    rowId: 'a',
    data: { n: 1 },
    released_at: new Date(START).toISOString(),
    deliveryId: calls[0].deliveryId,
  };
  expect(calls).toMatchObject([1, 2].map((attempt) => ({ ...same, attempt })));
});

test.each([
  [undefined, [1, 2, 3]],
  [1, [1]],
])('with maxAttempts %s, attempts %j are made and then onGiveUp has the row', async (maxAttempts, attempts) => {
  const givenUp: GivenUpRow[] = [];
  const onRelease = () => {
    throw broken;
  };
  const options = { onRelease, maxAttempts, onGiveUp: (row: GivenUpRow) => givenUp.push(row) };
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, options);
  await limiter.submit('crm', [{ rowId: 'a', key: 'x', data: 7 }]);

  expect(await idle()).toMatchObject({ given_up: 0 });
  expect(calls.map((call) => call.attempt)).toEqual(attempts);
  expect(givenUp).toMatchObject([{ rowId: 'a', key: 'x', data: 7, deliveryId: calls[0].deliveryId, error: broken }]);
});

test('with no onGiveUp a row is kept until it is submitted again or cancelled, and holds up no other', async () => {
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, { onRelease: failing('a'), maxAttempts: 1 });
  await limiter.submit('crm', rowsNamed('a', 'b'));
  expect(await idle()).toMatchObject({ given_up: 1, released: 2 });
  expect(await limiter.position('crm', 'a')).toBeNull();

  expect(await limiter.submit('crm', [{ rowId: 'a', data: 'mended' }])).toEqual({ added: 1, duplicates: 0 });
  expect(await idle()).toMatchObject({ given_up: 1 });
  expect(calls[2]).toMatchObject({ rowId: 'a', data: 'mended', attempt: 1 });

  expect(await limiter.cancel('crm', ['a'])).toEqual({ cancelled: 1 });
  expect(await limiter.status('crm')).toMatchObject({ given_up: 0 });
});

test('a row that is kept with no onGiveUp is not kept in silence', async () => {
  const emitWarning = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onCleanup(() => emitWarning.mockRestore());
  const { limiter, idle } = await recordingLimiter(FASTEST, {
    onRelease: () => Promise.reject(broken),
    maxAttempts: 1,
  });
  await limiter.configure('mail', { inputs: FASTEST });
  await limiter.submit('mail', rowsNamed('a', 'b'));
  await idle('mail');

  expect(emitWarning.mock.calls.filter(([text]) => /"mail".*onGiveUp/.test(String(text)))).toHaveLength(1);
});

test('if onGiveUp fails, onError hears of it and the row is kept, even if onError fails too', async () => {
  const noTable = new Error('No table.');
  const onError = jest.fn(() => Promise.reject(new Error('No log.')));
  const options = { onRelease: failing('a'), maxAttempts: 1, onGiveUp: () => Promise.reject(noTable), onError };
  const { limiter, idle } = await recordingLimiter(FASTEST, options);
  await limiter.submit('crm', rowsNamed('a', 'b'));

  expect(await idle()).toMatchObject({ given_up: 1, released: 2 });
  expect(onError.mock.calls).toEqual([[noTable]]);
});

test('a row that is cancelled in flight is not tried again', async () => {
  const onRelease = () => limiter.cancel('crm', ['a']).then(() => Promise.reject(broken));
  const { limiter, rowIds, idle } = await recordingLimiter(FASTEST, { onRelease });
  await limiter.submit('crm', rowsNamed('a'));

  expect(await idle()).toMatchObject({ given_up: 0 });
  expect(rowIds()).toEqual(['a']);
});

test('after releaseTimeoutMs the signal aborts and the attempt has failed, whether or not the handler listens', async () => {
  const onGiveUp = jest.fn();
  const options = { onRelease: () => new Promise(() => {}), releaseTimeoutMs: 50, maxAttempts: 2, onGiveUp };
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, options);
  await limiter.submit('crm', rowsNamed('a'));
  await idle();

  expect(calls.map(({ attempt, signal }) => [attempt, signal.reason.code])).toEqual([
    [1, 'release_timeout'],
    [2, 'release_timeout'],
  ]);
  expect(onGiveUp.mock.calls).toMatchObject([[{ error: { code: 'release_timeout' } }]]);
});

describe('RetryLater', () => {
  const refusing = (ms?: number) => (row: ReleasedRow) => (row.key ? undefined : Promise.reject(new RetryLater(ms)));
  const heldMs = (status: { held_until: string | null }, from = START) => Date.parse(status.held_until!) - from;

  test('holds its own lane for the time given, and the row then goes first', async () => {
    const { limiter, rowIds, clock, landed } = await onStillClock(refusing(5000));
    await limiter.submit('crm', rowsNamed('a', 'b'));
    expect(heldMs(await landed(1))).toBe(5000);
    expect(await limiter.position('crm', 'b')).toMatchObject({ position: 2, waiting_for: 'hold' });

    await clock.set(START + 4999);
    await limiter.submit('crm', [{ rowId: 'other', key: 'x' }]);
    await landed(2);
    await clock.set(START + 5000);
    await landed(3);
    expect(rowIds()).toEqual(['a', 'other', 'a']);
  });

  test('spends no attempt', async () => {
    const onRelease = () => (calls.length <= 5 ? Promise.reject(new RetryLater(0)) : undefined);
    const { limiter, calls, idle } = await recordingLimiter(FASTEST, { onRelease, maxAttempts: 1 });
    await limiter.submit('crm', rowsNamed('a'));

    expect(await idle()).toMatchObject({ given_up: 0, released: 1 });
    expect(calls.map((call) => call.attempt)).toEqual(Array(6).fill(1));
  });

  test.each([
    [1500.2, 1501],
    [Infinity, 86_400_000],
    [NaN, 160],
    [-1, 160],
  ])('with %s holds for %d ms', async (ms, expectedMs) => {
    const { limiter, landed } = await onStillClock(refusing(ms));
    await limiter.submit('crm', rowsNamed('a'));

    expect(heldMs(await landed(1))).toBe(expectedMs);
  });

  test('with no time backs off, doubling, until a success', async () => {
    const isRefused = [true, true, true, false, true];
    const onRelease = () => (isRefused.shift() ? Promise.reject(new RetryLater()) : undefined);
    const { limiter, clock, landed } = await onStillClock(onRelease);
    await limiter.submit('crm', rowsNamed('a', 'b'));
    let now = START;
    for (const [index, backoffMs] of [160, 320, 640].entries()) {
      expect(heldMs(await landed(index + 1), now)).toBe(backoffMs);
      await clock.set((now += backoffMs));
    }
    await landed(4);
    await clock.set((now += 40));

    // That success was the second row's, which was let past. The first now backs off alone, from the start again.
    expect((await landed(5)).held_until).toBeNull();
    expect((await limiter.position('crm', 'a'))!.expected_release_at).toBe(new Date(now + 160).toISOString());
  });
});

test('a row that is cancelled in flight and submitted again is not lost when its attempt fails', async () => {
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, {
    async onRelease({ attempt }) {
      if (attempt > 1) return;
      await limiter.cancel('crm', ['a']);
      await limiter.submit('crm', rowsNamed('a'));
      throw broken;
    },
  });
  await limiter.submit('crm', rowsNamed('a'));

  await idle();
  expect(calls.map((call) => call.attempt)).toEqual([1, 2]);
});

test('an answer that came while the process stood still past the time-out still counts', async () => {
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, {
    releaseTimeoutMs: 100,
    onRelease() {
      const answer = stat(__filename);
      freeze(150);
      return answer;
    },
  });
  await limiter.submit('crm', rowsNamed('a'));

  expect(await idle()).toMatchObject({ given_up: 0 });
  expect(calls).toHaveLength(1);
});

test("a removed limiter's row cannot hold a new limiter of the same id", async () => {
  const { limiter, rowIds, received } = await recordingLimiter(FASTEST, {
    async onRelease({ rowId }) {
      if (rowId !== 'old') return;
      await limiter.remove('crm');
      await limiter.configure('crm', { inputs: FASTEST });
      await limiter.submit('crm', rowsNamed('a', 'b', 'c', 'd'));
      throw new RetryLater(3_600_000);
    },
  });
  await limiter.submit('crm', rowsNamed('old'));

  await received(5);
  expect(rowIds()).toEqual(['old', 'a', 'b', 'c', 'd']);
});

test("any row's success ends the back-off", async () => {
  const { limiter, clock, landed } = await onStillClock(
    ({ rowId }) => rowId === 'good' || Promise.reject(new RetryLater()),
  );
  await limiter.submit('crm', rowsNamed('a', 'good', 'b'));
  await landed(1);
  await limiter.cancel('crm', ['a']);
  await clock.set(START + 1000);
  await landed(2);
  await clock.set(START + 1040);

  expect((await landed(3)).held_until).toBe(new Date(START + 1040 + 160).toISOString());
});

test('GiveUp spends all attempts at once, and onGiveUp gets its cause', async () => {
  const cause = new Error('422');
  const errors: unknown[] = [];
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, {
    onRelease: () => Promise.reject(new GiveUp(cause)),
    onGiveUp: ({ error }) => errors.push(error),
  });
  await limiter.submit('crm', rowsNamed('a'));

  expect(await idle()).toMatchObject({ given_up: 0 });
  expect([calls.length, errors]).toEqual([1, [cause]]);
});
