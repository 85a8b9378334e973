/** What can happen around a migration: a kill, a process of the old version, a process of another area. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pino from 'pino';
import { createThrottle } from '../../src';
import { openEngine } from '../../src/engine/engine';
import { onCleanup } from '../support/cleanup';
import { openLimiter } from '../support/library';
import { spawnCli } from '../support/process';
import { startProxy } from '../support/proxy';
import { fixtureOf, RELEASES, restore, type Restored } from './fixtures/restore';
import { THROTTLE } from './fixtures/views';

type Area = 'library' | 'workflows';

const AREAS: Area[] = ['library', 'workflows'];
/** What Redis answers to each piece of a migration but the last. */
const UNFINISHED = /"result":"more"/;

/** Starts an instance that is cut off and closed after one piece of the migration. Gives whether more are left. */
async function migrateOnePiece({ options, redis, keyOf }: Restored, area: Area) {
  const proxy = await startProxy(options.connection);
  const through = { ...options, connection: proxy.url };
  void proxy.loseReply(UNFINISHED, 'cut');
  if (area === 'library') {
    const limiter = openLimiter({ ...through, onError() {} });
    await limiter.status('waiting').catch(() => {});
    await limiter.close();
  } else {
    const engine = await openEngine({ ...through, log: pino({ level: 'silent' }) });
    await engine.workflows.list().catch(() => {});
    await engine.close();
  }
  return (await redis.exists(keyOf(area, 'migration'))) === 1;
}

test('a server is killed half way, and the next one finishes', async () => {
  const { fixture, options, redis, keyOf, views } = await restore('format-1');
  const proxy = await startProxy(options.connection);
  let pieces = 0;
  const halfWay = proxy.loseReply({ test: (reply) => UNFINISHED.test(reply) && ++pieces === 3 }, 'silent');
  const server = spawnCli(['serve', '--port', '0', '--redis-url', proxy.url, '--namespace', options.namespace]);
  await halfWay;
  await server.stop('SIGKILL');
  expect(await redis.exists(keyOf('workflows', 'migration'))).toBe(1);

  expect(await views.workflows()).toMatchObject(fixture.seen.workflows);
});

test.each(AREAS)('the area %s comes through whole if a new process has to go on after every piece', async (area) => {
  const restored = await restore('format-1');
  let cuts = 0;
  while (await migrateOnePiece(restored, area)) cuts++;

  expect(cuts).toBeGreaterThan(2);
  expect(await restored.views[area]()).toMatchObject(restored.fixture.seen[area]);
});

test.each([
  ['library', 'workflows'],
  ['workflows', 'library'],
] as const)('migrating the area %s leaves the area %s and a stopped run as they are', async (area, other) => {
  const { stored, views } = await restore('format-1');
  const others = () => Promise.all([stored(other), stored('run')]);
  const before = await others();
  await views[area]();

  expect(await others()).toEqual(before);
});

test.each([1, 2, 4, 9, Infinity])('the release of format 2 has done %d pieces of its own migration', async (pieces) => {
  const { fixture, views, releasedOperation } = await restore('format-1');
  const { send } = releasedOperation('workflows', 'migration.advance', fixtureOf('format-2'));
  let done = 0;
  while (done < pieces && !(await send()).result) done++;
  expect(done).toBeGreaterThanOrEqual(Math.min(pieces, 9));

  expect(await views.workflows()).toMatchObject(fixture.seen.workflows);
  await expect(send()).rejects.toThrow(/Upgrade rowgate/);
});

test('a limiter with more lanes than one piece takes is counted whole', async () => {
  const { fixture, releasedOperation, views } = await restore('format-2');
  const rowIds = Array.from({ length: 1500 }, (_, index) => `row ${index}`);
  await releasedOperation('library', 'limiter.submit').send({ id: 'paused', rowIds, lanes: rowIds, data: false });

  expect((await views.library()).paused.status.waiting).toBe(fixture.seen.library.paused.status.waiting + 1500);
});

const FORMAT_2 = join(__dirname, '../../src/store/migrations/to-2/00-format-2.lua');

test('a limiter whose rows all wait in paused lanes shows as paused, with more lanes than a status reads', async () => {
  const { releasedOperation, views, redis, keyOf } = await restore('format-2');
  const rowIds = Array.from({ length: 1500 }, (_, index) => `${index}`);
  await releasedOperation('library', 'limiter.submit').send({ id: 'given-up', rowIds, lanes: rowIds, data: false });
  // As format 2 stored them: every other lane is paused, and the rest have sent their rows.
  const pauseLanes = `
    local store, records = { prefix = ARGV[1] }, { open = function(key, codec) return { key = key, codec = codec } end }
    local format2 = (function() ${readFileSync(FORMAT_2, 'utf8')} end)()
    local all = format2.limiters()
    local limiter = all.codec.unpack(redis.call('HGET', all.key, 'given-up'))
    local keyed = format2.keyedLanes(limiter)
    for _, key in ipairs(redis.call('HKEYS', keyed.key)) do
      local lane = keyed.codec.unpack(redis.call('HGET', keyed.key, key))
      if key % 2 == 0 then
        lane.rare = { pausedReason = 'A dead token.', resumes = 0 }
      else
        lane.waiting = 0
        redis.call('DEL', format2.limiterKey(limiter, 'line:' .. key))
        redis.call('HDEL', format2.limiterKey(limiter, 'rows'), key)
      end
      redis.call('HSET', keyed.key, key, keyed.codec.pack(lane))
    end
    limiter.waiting, limiter.rare.pausedLanes = 750, 750
    redis.call('HSET', all.key, 'given-up', all.codec.pack(limiter))`;
  await redis.eval(pauseLanes, 0, keyOf('library', ''));

  expect((await views.library())['given-up'].status).toMatchObject({ waiting: 750, paused_lanes: 750, paused: true });
});

test('a throttle migrates nothing, so the old limiters beside it keep working', async () => {
  const { options, redis, keyOf } = await restore('format-1');
  const throttle = createThrottle({ ...options, ...THROTTLE });
  onCleanup(throttle.close);

  expect(await throttle.check(['new'])).toEqual([true]);
  expect(await redis.get(keyOf('library', 'format'))).toBe('1');
});

test.each(RELEASES.flatMap((release) => AREAS.map((area) => [area, release] as const)))(
  'in the area %s, the scripts of %s say to upgrade and write nothing, from the first piece on',
  async (area, release) => {
    const restored = await restore(release);
    const { fixture, redis, stored, views } = restored;
    const operations = fixture.operations.filter(({ key }) => key === restored.keyOf(area, 'format'));
    const send = ({ script, key, args }: (typeof operations)[number]) =>
      redis.eval(fixture.scripts[script], 1, key, ...args);
    async function expectAllRefused() {
      const before = await stored();
      for (const operation of operations) await expect(send(operation)).rejects.toThrow(/Upgrade rowgate/);
      expect(await stored()).toEqual(before);
    }
    expect(`${await send(operations.find(({ args }) => args[0] === 'limiter.status')!)}`).toContain('"waiting"');

    expect(await migrateOnePiece(restored, area)).toBe(true);
    await expectAllRefused();
    await views[area]();
    await expectAllRefused();
  },
);

test('the library refuses a newer format, and leaves it alone', async () => {
  const { options, redis, keyOf, stored } = await restore('format-1');
  await redis.set(keyOf('library', 'format'), 4);
  const before = await stored();
  const throttle = createThrottle({ ...options, ...THROTTLE });
  onCleanup(throttle.close);

  const refusal = { code: 'format_too_new', message: expect.stringMatching(/version 4.*Upgrade rowgate/) };
  await expect(openLimiter(options).submit('waiting', [{ rowId: 'z' }])).rejects.toMatchObject(refusal);
  await expect(throttle.check(['new'])).rejects.toMatchObject(refusal);
  expect(await stored()).toEqual(before);
});
