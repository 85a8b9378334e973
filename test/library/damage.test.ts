import { OwnedLimiter } from '../../src/gate/limiter/owned-limiter';
import { overdueMsOf } from '../../src/gate/limiter/recovery';
import { LimiterTurns } from '../../src/gate/limiter/turn';
import { Store } from '../../src/store/store';
import { FASTEST, openLimiter, recordingLimiter } from '../support/library';
import { freshStore, redisClient } from '../support/redis';
import { range } from '../support/server';
import { useLease } from '../support/timings';
import { until } from '../support/wait';

const rows = (name: string, count: number, more = {}) => range(count).map((n) => ({ rowId: name + n, ...more }));

async function twoLimiters() {
  const errors: string[] = [];
  const store = new Store({ ...freshStore(), onError: ({ message }) => errors.push(message) }, 'library');
  const recording = await recordingLimiter(FASTEST, {}, store);
  const { limiter } = recording;
  const redis = redisClient();
  await limiter.configure('other', { inputs: FASTEST });
  await limiter.pause('other');
  await limiter.submit('other', rows('other', 5, { data: 1 }));
  const [lineKey] = await redis.keys(`${store.prefix}limiter:*:line:`);
  await limiter.submit('crm', rows('crm', 20));
  const idsOf = (name: string) => recording.rowIds().filter((rowId) => rowId.startsWith(name));
  return { ...recording, errors, redis, lineKey, idsOf };
}

test('a limiter whose line is deleted is reported once, costs no other a row, and takes its rows again', async () => {
  const { limiter, redis, lineKey, errors, idle, idsOf } = await twoLimiters();
  await redis.del(lineKey);
  await limiter.resume('other');
  await Promise.all([idle(), idle('other')]);

  expect(idsOf('crm')).toEqual(rows('crm', 20).map(({ rowId }) => rowId));
  expect(errors).toEqual([expect.stringContaining('other has lost 5 waiting rows')]);
  expect(await limiter.submit('other', rows('other', 5, { data: 1 }))).toEqual({ added: 5, duplicates: 0 });
  await until(() => idsOf('other').length === 5, 'its rows');
});

test('an error inside a turn loses no row of any limiter', async () => {
  const { limiter, redis, lineKey, errors, idle, idsOf } = await twoLimiters();
  const rowsKey = lineKey.replace('line:', 'rows');
  await redis.multi().rename(rowsKey, `${rowsKey}-aside`).set(rowsKey, 'not a hash').exec();
  await limiter.resume('other');
  await idle();
  await until(() => errors.length > 0, 'the report');
  expect(errors).toEqual([expect.stringMatching(/WRONGTYPE.*limiters\.lua:\d+/)]);
  await redis.rename(`${rowsKey}-aside`, rowsKey);
  await idle('other');

  expect([idsOf('crm').length, idsOf('other').length]).toEqual([20, 5]);
});

test('flights that an older snapshot brings back are sent again, and the lane drains', async () => {
  useLease(900);
  const store = new Store(freshStore(), 'library');
  const redis = redisClient();
  let snapshot: [string, Buffer][] | undefined;
  const onRelease = async () => {
    if (snapshot) return;
    const keys = (await redis.keys(`${store.prefix}*`)).filter((key) => !key.includes(':queues:'));
    snapshot = await Promise.all(keys.map(async (key) => [key, await redis.dumpBuffer(key)] as [string, Buffer]));
  };
  const { limiter, idle, rowIds } = await recordingLimiter({ ...FASTEST, max_in_flight: '1' }, { onRelease }, store);
  await limiter.submit('crm', rows('', 3));
  await idle();
  await redis.multi(snapshot!.map(([key, value]) => ['restore', key, 0, value, 'REPLACE'])).exec();
  await idle();

  expect(rowIds()).toEqual(['0', '1', '2', '0', '1', '2']);
});

test("a dead process's flight in a damaged limiter holds up no other limiter", async () => {
  useLease(600);
  const options = { ...freshStore(), onError: () => {} };
  const [dying, living] = [new Store(options, 'library'), new Store(options, 'library')];
  const [setUp, redis] = [openLimiter({}, dying), redisClient()];
  const owned = ['crm', 'damaged'].map((id) => new OwnedLimiter(id, () => {}));
  for (const { id } of owned) {
    await setUp.configure(id, { inputs: FASTEST });
    await setUp.submit(id, rows(id, 2, { key: id }));
  }
  const turns = new LimiterTurns(dying);
  const take = () => turns.take(owned.map((one) => one.request(false)));
  const { answers, now } = await take();
  owned.forEach((one, index) => one.read(answers[index] as never, now));
  expect((await take()).releases).toHaveLength(2);
  await redis.set((await redis.keys(`${dying.prefix}limiter:*:line:damaged`))[0], 'not a line');
  const silentFrom = Date.now();
  await until(() => Date.now() - silentFrom > overdueMsOf(600), 'the owner to be overdue');
  const { idle, rowIds } = await recordingLimiter(FASTEST, {}, living);
  await redis.zadd(`${dying.prefix}due:limiters`, 0, 'crm');
  await idle();

  expect(rowIds()).toEqual(['crm0', 'crm1']);
});
