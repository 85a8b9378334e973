/** Format 1 kept a run in a namespace of its own. */
import { createHash } from 'node:crypto';
import { Cluster } from 'ioredis';
import { placeOf } from '../../src/cli/run/place';
import { formatStateOf, moveFormerRun } from '../../src/store/migrations/runs-from-format-1';
import { onCleanup } from '../support/cleanup';
import { redisClient, startCluster } from '../support/redis';
import { fixtureOf, restore } from './fixtures/restore';
import { dump, NAMESPACE, type Command } from './fixtures/views';

const fixture = fixtureOf('format-1');
const PLACE = placeOf(NAMESPACE, 'Stopped', createHash('sha256').update(fixture.runFiles['rows.csv']).digest('hex'));
const [FROM, TO] = [`rowgate:{${NAMESPACE}.${PLACE.area}}:workflows:`, `rowgate:{${NAMESPACE}}:${PLACE.area}:`];
const RUN = fixture.commands.filter(([, key]) => key.startsWith(FROM));
const MOVED = RUN.map(([name, key, ...args]) => [name, key.replace(FROM, TO), ...args]);
/** It makes the earlier version say to upgrade. */
const LEFT = [['SET', `${FROM}format`, '2']];

test('a move that was cut off is finished by the next, and a later one changes nothing', async () => {
  const { options, redis } = await restore('format-1');
  const allowed = [
    `~${FROM}*`,
    ...['format', 'migration', 'nothing', 'workflows', 'limiter*'].map((key) => `~${TO}${key}`),
  ];
  await redis.acl('SETUSER', 'half', 'on', 'nopass', '+@all', ...allowed);
  await expect(moveFormerRun(options.connection.replace('//', '//half:x@'), PLACE)).rejects.toThrow('NOPERM');
  expect(await redis.keys(`${TO}limiter*`)).not.toEqual([]);
  expect(await formatStateOf(options.connection, PLACE)).toBe('old');

  for (let times = 0; times < 2; times++) {
    await moveFormerRun(options.connection, PLACE);
    expect(await dump(redis, `${TO}*`)).toEqual(MOVED);
    expect(await dump(redis, `${FROM}*`)).toEqual(LEFT);
  }
});

test('it moves between the nodes of a Cluster, and a key that expires still does', async () => {
  const nodes = await startCluster();
  const cluster = new Cluster([{ host: '127.0.0.1', port: nodes[0].port }]);
  onCleanup(() => cluster.disconnect());
  for (const [name, key, ...args] of RUN)
    await cluster.call(name, key, ...args.map((arg) => Buffer.from(arg, 'latin1')));
  await cluster.expire(`${FROM}limiters`, 600);
  const stored = async (prefix: string): Promise<Command[]> =>
    (await Promise.all(nodes.map(({ url }) => dump(redisClient(url), `${prefix}*`)))).flat();

  await moveFormerRun(cluster, PLACE);
  expect(await stored(TO)).toEqual(MOVED);
  expect(await stored(FROM)).toEqual(LEFT);
  expect(await cluster.ttl(`${TO}limiters`)).toBeGreaterThan(500);
  expect(await cluster.ttl(`${TO}workflows`)).toBe(-1);
});
