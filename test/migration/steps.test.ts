import { join } from 'node:path';
import { Migration } from '../../src/store/migrations/migration';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { freshStore, redisClient } from '../support/redis';

jest.spyOn(Migration.prototype, 'stepFiles').mockReturnValue([join(__dirname, 'counting-steps.lua')]);

const PIECES = ['first1', 'first2', 'first3', 'second1', 'second2', 'second3'].map((piece) => `${piece} at stamp 3`);

async function area(stamp?: number) {
  const [options, redis] = [freshStore(), redisClient()];
  const prefix = `rowgate:{${options.namespace}}:library:`;
  if (stamp) await redis.set(`${prefix}format`, stamp);
  function open(keepsFormat = false) {
    const store = new Store({ ...options, keepsFormat }, 'library');
    onCleanup(() => store.close());
    return (text: string) => store.program([join(__dirname, 'log.lua')])('log.add', { text });
  }
  return {
    open,
    redis,
    prefix,
    log: () => redis.lrange(`${prefix}log`, 0, -1),
    stamp: () => redis.get(`${prefix}format`),
  };
}

test('an empty area is stamped, and no step runs', async () => {
  const { open, log, stamp } = await area();
  await open()('a');
  expect([await stamp(), await log()]).toEqual(['3', ['a']]);
});

test('operations wait for the steps, which run under the new stamp, and keep their order', async () => {
  const { open, log } = await area(1);
  await Promise.all(['a', 'b', 'c'].map(open()));
  expect(await log()).toEqual([...PIECES, 'a', 'b', 'c']);
});

test('several processes share the steps, and no piece is done twice', async () => {
  const { open, log } = await area(1);
  await Promise.all([open(), open(), open()].map((add) => add('a')));
  expect(await log()).toEqual([...PIECES, 'a', 'a', 'a']);
});

test('a step that fails names its line and keeps operations out, and another process goes on from there', async () => {
  const { open, redis, prefix, log } = await area(1);
  await redis.set(`${prefix}fail-at`, 'second2');
  await expect(open()('a')).rejects.toThrow(/counting-steps\.lua:7: a broken step/);
  expect(await log()).toEqual(PIECES.slice(0, 4));

  await redis.del(`${prefix}fail-at`);
  await open()('b');
  expect(await log()).toEqual([...PIECES, 'b']);
});

test('a store that keeps the format neither migrates nor stamps', async () => {
  const [old, empty] = [await area(1), await area()];
  await expect(old.open(true)('a')).rejects.toMatchObject({ code: 'format_too_old' });
  await empty.open(true)('a');
  expect([await old.stamp(), await old.log(), await empty.stamp()]).toEqual(['1', [], null]);
});
