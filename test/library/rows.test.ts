import { redisClient, freshStore } from '../support/redis';
import { FASTEST, openLimiter, recordingLimiter, refusalOf, rowsNamed } from '../support/library';
import { smallestGapMs } from '../support/pace';
import { range } from '../support/server';

const HOURLY = { requests: '1', per: 'hour' };
const NOT_CONFIGURED = { code: 'not_configured', message: expect.stringContaining('"crm"') };

/** With no `onRelease`, so that rows stay where they are. */
async function configured(store = freshStore()) {
  const limiter = openLimiter(store);
  await limiter.configure('crm', { inputs: HOURLY });
  return limiter;
}

describe('configure', () => {
  test('merges bodies, cleans them, and says what is missing and what was dropped', async () => {
    const limiter = openLimiter();

    expect(await limiter.configure('crm', { inputs: { requests: 100 } })).toEqual({
      inputs: { per: 'minute' },
      missing_inputs: ['requests'],
      warnings: [{ field: 'requests', code: 'unknown_field', message: expect.stringContaining('"100"') }],
    });
    await limiter.configure('crm', { inputs: { requests: ' 100 ' } });
    expect(await limiter.configure('crm', { inputs: { per: 'Hour' } })).toEqual({
      inputs: { requests: '100', per: 'hour' },
      missing_inputs: [],
      warnings: [],
    });
  });

  test('judges the merged result, and a refused body changes nothing', async () => {
    const limiter = openLimiter();
    await limiter.configure('crm', { inputs: { requests: '100' } });

    await expect(limiter.configure('crm', { inputs: { per: 'second', daily_limit: '5' } })).rejects.toMatchObject({
      errors: [{ field: 'requests', code: 'rate_too_high' }],
    });
    expect((await limiter.configure('crm', {})).inputs).toEqual({ requests: '100', per: 'minute' });
  });

  test('loses no change when instances configure at the same time', async () => {
    const store = freshStore();
    const changes = [{ requests: '5' }, { per: 'hour' }, { daily_limit: '9' }, { max_in_flight: '2' }];
    await Promise.all(changes.map((inputs) => openLimiter(store).configure('crm', { inputs })));

    expect((await openLimiter(store).configure('crm', {})).inputs).toEqual(Object.assign({}, ...changes));
  });
});

describe('submit', () => {
  test('hands each row to onRelease once, in order and at the pace', async () => {
    const { limiter, calls, rowIds, idle } = await recordingLimiter(FASTEST);
    const ids = range(15).map((n) => `r${n}`);

    expect(await limiter.submit('crm', rowsNamed(...ids))).toEqual({ added: 15, duplicates: 0 });
    expect(await idle()).toMatchObject({ released: 15, next_release_at: null, drains_at: null });
    expect(rowIds()).toEqual(ids);
    expect(smallestGapMs(calls.map((call) => call.released_at))).toBeGreaterThanOrEqual(40);
    expect(new Set(calls.map((call) => call.deliveryId)).size).toBe(15);
    expect(calls[0]).toMatchObject({ limiterId: 'crm', key: undefined, data: undefined, attempt: 1 });
  });

  test('gives back ids, keys and data exactly as they came', async () => {
    const values = [null, false, 0, '', [], {}, 2 ** 53 - 1, 0.1 + 0.2, 'é😀\u0000\ud800', { a: [{ b: null }] }];
    const rows = values.map((data, n) => ({ rowId: `${n}:{é} "\u0000`, key: `${n}:😀*`, data }));
    const { limiter, calls, idle } = await recordingLimiter(FASTEST);
    await limiter.configure('7:{a} b', { inputs: FASTEST });
    await limiter.submit('7:{a} b', rows);
    await idle('7:{a} b');

    expect(calls.map(({ rowId, key, data }) => ({ rowId, key, data }))).toEqual(rows);
  });

  test('counts a waiting row as a duplicate, in any lane and within one call', async () => {
    const limiter = await configured();
    await limiter.submit('crm', [{ rowId: 'a' }, { rowId: 'b', key: 'x' }]);
    const again = [{ rowId: 'a', key: 'x' }, { rowId: 'b' }, ...rowsNamed('c', 'c')];

    expect(await limiter.submit('crm', again)).toEqual({ added: 1, duplicates: 3 });
    expect(await limiter.status('crm')).toMatchObject({ waiting: 3 });
  });

  test('counts a row in flight as a duplicate, and forgets it once it has finished', async () => {
    const answers: unknown[] = [];
    const onRelease = async () => answers.push(await limiter.submit('crm', rowsNamed('a')));
    const { limiter, calls, idle } = await recordingLimiter(FASTEST, { onRelease });
    for (let round = 0; round < 2; round++) {
      expect(await limiter.submit('crm', rowsNamed('a'))).toEqual({ added: 1, duplicates: 0 });
      await idle();
    }

    expect(answers).toEqual(Array(2).fill({ added: 0, duplicates: 1 }));
    expect(calls[1].deliveryId).not.toBe(calls[0].deliveryId);
  });

  test('keeps the order of a batch that is stored in several parts', async () => {
    const limiter = await configured();
    const data = 'x'.repeat(5000);
    await limiter.submit(
      'crm',
      range(1300, 1).map((n) => ({ rowId: String(n), data })),
    );

    for (const n of [1, 250, 251, 501, 1300]) expect((await limiter.position('crm', String(n)))?.position).toBe(n);
  });

  test('throws not_configured until requests is set', async () => {
    const limiter = openLimiter();
    await expect(limiter.submit('crm', [])).rejects.toMatchObject(NOT_CONFIGURED);
    await limiter.configure('crm', { inputs: { per: 'hour' } });
    await expect(limiter.submit('crm', rowsNamed('a'))).rejects.toMatchObject(NOT_CONFIGURED);
  });

  test.each([
    ['rowId', {}],
    ['rowId', { rowId: 7 }],
    ['rowId', { rowId: 'x'.repeat(513) }],
    ['key', { rowId: 'b', key: 'x'.repeat(513) }],
    ['key', { rowId: 'b', key: { id: 1 } }],
    ['data', { rowId: 'b', data: 1n }],
    ['data', { rowId: 'b', data: 'x'.repeat(256 * 1024) }],
    ['email', { rowId: 'b', email: 'a@example.com' }],
    ['rows', null],
  ])('names a bad %s and stores none of the batch (case %#)', async (field, row) => {
    const limiter = await configured();
    const submitted = limiter.submit('crm', [{ rowId: 'a' }, row as never]);

    await expect(submitted).rejects.toEqual(refusalOf(field));
    await expect(submitted).rejects.toThrow('rows[1]');
    expect(await limiter.status('crm')).toMatchObject({ waiting: 0 });
  });
});

test('position counts within a lane, and is null for a row that is not waiting', async () => {
  const { limiter, received } = await recordingLimiter(HOURLY, { onRelease: () => new Promise(() => {}) });
  await limiter.submit('crm', [...rowsNamed('a', 'b', 'c'), { rowId: 'd', key: 'x' }, { rowId: 'e', key: 'x' }]);
  await received(2);
  const positions = await Promise.all([...'abcdez'].map((rowId) => limiter.position('crm', rowId)));

  expect(positions.map((found) => found && found.position)).toEqual([null, 1, 2, null, 1, null]);
  expect(await limiter.position('unknown', 'a')).toBeNull();
});

test('cancel counts the waiting rows that it took out, and they can be submitted again', async () => {
  const limiter = await configured();
  await limiter.submit('crm', [...rowsNamed('a', 'b'), { rowId: 'c', key: 'x', data: 1 }]);

  expect(await limiter.cancel('crm', ['a', 'a', 'c', 'unknown'])).toEqual({ cancelled: 2 });
  expect(await limiter.submit('crm', rowsNamed('a', 'b', 'c'))).toEqual({ added: 2, duplicates: 1 });
  expect(await limiter.position('crm', 'a')).toMatchObject({ position: 2 });
  await expect(limiter.cancel('crm', 'a' as never)).rejects.toEqual(refusalOf('rowIds'));
});

test('pause stops releases for every instance, and resume starts them', async () => {
  const store = freshStore();
  const { limiter, rowIds, idle } = await recordingLimiter(FASTEST, store);
  await limiter.configure('control', { inputs: FASTEST });
  const other = openLimiter(store);

  expect(await other.pause('crm')).toMatchObject({ paused: true, paused_reason: null });
  await limiter.submit('crm', rowsNamed('a'));
  await limiter.submit('control', rowsNamed('x', 'y'));
  await idle('control');
  expect(await other.resume('crm')).toMatchObject({ paused: false });
  await idle();
  expect(rowIds()).toEqual(['x', 'y', 'a']);
});

test('remove deletes the rows and the settings, and leaves the id free', async () => {
  const store = freshStore();
  const limiter = await configured(store);
  await limiter.submit(
    'crm',
    range(1500).map((n) => ({ rowId: `r${n}`, key: `k${n % 700}` })),
  );

  expect(await limiter.remove('crm')).toEqual({ cancelled: 1500 });
  expect(await redisClient().keys(`*${store.namespace}*:library:limiter*`)).toEqual([]);
  for (const call of [limiter.status, limiter.pause, limiter.resume]) {
    await expect(call('crm')).rejects.toMatchObject(NOT_CONFIGURED);
  }
  expect(await limiter.remove('crm')).toEqual({ cancelled: 0 });
  expect(await limiter.configure('crm', {})).toMatchObject({ missing_inputs: ['requests'] });
  expect(await limiter.status('crm')).toMatchObject({ waiting: 0, released: 0 });
});
