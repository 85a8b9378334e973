import type { ReleasedRow } from '../../src/index';
import { FASTEST, openLimiter } from '../support/library';
import { smallestGapMs } from '../support/pace';
import { range } from '../support/server';
import { until } from '../support/wait';

test('a process with 120 busy limiters keeps the order and the gap of each, and lands every row', async () => {
  const calls: ReleasedRow[] = [];
  const limiter = openLimiter({ onRelease: (row) => calls.push(row) });
  const ids = range(120).map(String);
  const rowIds = range(30).map(String);
  // Half of them have a key, and a third a cap on flights, which must not wait for a deferred landing.
  await Promise.all(
    ids.map((id) => limiter.configure(id, { inputs: { ...FASTEST, max_in_flight: +id % 3 ? null : '1' } })),
  );
  await Promise.all(
    ids.map((id) =>
      limiter.submit(
        id,
        rowIds.map((rowId) => ({ rowId, key: +id % 2 ? 'k' : '' })),
      ),
    ),
  );

  for (const id of ids) {
    await until(async () => {
      const { released, in_flight } = await limiter.status(id);
      return released === rowIds.length && in_flight === 0;
    }, `limiter ${id} to finish`);
    const own = calls.filter((call) => call.limiterId === id);
    expect(own.map((call) => call.rowId)).toEqual(rowIds);
    expect(smallestGapMs(own.map((call) => call.released_at))).toBeGreaterThanOrEqual(40);
  }
});

test('the longest ids and keys, in characters of three bytes, come back whole', async () => {
  const calls: ReleasedRow[] = [];
  const limiter = openLimiter({
    onRelease: (row) => (calls.push(row) === 1 ? Promise.reject(new Error('once')) : null),
  });
  const [limiterId, rowId, key] = ['限', '行', '鍵'].map((character) => `\0:${character.repeat(510)}`);
  await limiter.configure(limiterId, { inputs: FASTEST });
  await limiter.submit(limiterId, [{ rowId, key }]);

  await until(() => calls.length === 2, 'the retry');
  expect(calls).toMatchObject([1, 2].map((attempt) => ({ limiterId, rowId, key, attempt })));
});
