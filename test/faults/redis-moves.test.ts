/** The data moves to another Redis while rows are accepted and sent: under Sentinel, and within a Cluster. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import type { RateLimiter } from '../../src';
import { onCleanup, tempDir } from '../support/cleanup';
import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { spawnProgram } from '../support/process';
import { freePort, REDIS_PROGRAM, redisClient, startCluster, startRedis } from '../support/redis';
import { numberedRows, range } from '../support/server';
import { until } from '../support/wait';
import { chainTo, expectOnceEach, FAULT_TIMEOUT_MS, fleet, health, paced } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

describe('a planned fail-over under Sentinel', () => {
  async function startSentinel() {
    const [old, next] = await Promise.all(range(2).map(() => startRedis(['--repl-diskless-sync-delay', '0'])));
    const primary = redisClient(old.url);
    const replica = redisClient(next.url);
    await replica.replicaof('127.0.0.1', old.port);
    await until(async () => (await primary.info('replication')).includes('state=online'), 'the replica');

    const [port, path] = [await freePort(), join(tempDir(), 'sentinel.conf')];
    writeFileSync(path, `bind 127.0.0.1\nport ${port}\nsentinel monitor main 127.0.0.1 ${old.port} 1\n`);
    const { output } = spawnProgram(REDIS_PROGRAM, [path, '--sentinel']);
    await until(() => output.stdout.includes('+slave'), 'Sentinel to find the replica');
    const sentinel = redisClient(`redis://127.0.0.1:${port}`);
    return {
      primary,
      options: { name: 'main', sentinels: [{ host: '127.0.0.1', port }] },
      async failOver() {
        // A replica that has just come online gets no writes for up to a second, and Sentinel would promote it even so.
        const offsetOf = async (client: Redis) => Number(/master_repl_offset:(\d+)/.exec(await client.info())[1]);
        const written = await offsetOf(primary);
        await until(async () => (await offsetOf(replica)) >= written, 'the replica to catch up');
        await until(() => sentinel.call('SENTINEL', 'FAILOVER', 'main').catch(() => false), 'the fail-over to start');
        await until(() => output.stdout.includes('+switch-master'), 'the new primary');
        // Sentinel has written to its subscribers by the time that it answers.
        await sentinel.ping();
      },
    };
  }

  /** Adds the row, and tries again while Redis is away. */
  const accept = (limiter: RateLimiter, name: string) =>
    until(() => limiter.submit('crm', rowsNamed(name)).catch(() => false), `${name} to be accepted`);

  test('loses no row that is accepted once the new primary is announced', async () => {
    const { options, failOver } = await startSentinel();
    const client = new Redis({ ...options, lazyConnect: true });
    onCleanup(() => client.disconnect());
    const connections = { options, client, undetected: { ...options, failoverDetector: false } };
    const instances = await Promise.all(
      Object.entries(connections).map(async ([namespace, connection]) => {
        const { limiter } = await recordingLimiter(FASTEST, { connection, namespace, onError() {} });
        await limiter.pause('crm');
        return { namespace, limiter };
      }),
    );
    const acceptAll = async (names: number[]) => {
      for (const name of names) for (const { limiter } of instances) await accept(limiter, `${name}`);
    };

    await acceptAll(range(5));
    await failOver();
    await acceptAll(range(20, 5));

    const waiting = instances.map(async ({ namespace }) => {
      const { limiter } = await recordingLimiter(FASTEST, { connection: options, namespace });
      return [namespace, (await limiter.status('crm')).waiting];
    });
    expect(Object.fromEntries(await Promise.all(waiting))).toEqual({ options: 25, client: 25, undetected: 5 });
  });

  test("loses and repeats no row of a steady stream, after the manual's CLIENT PAUSE", async () => {
    const { primary, options, failOver } = await startSentinel();
    const crm = await recordingLimiter(FASTEST, { connection: options, onError() {} });
    const names = range(40).map(String);
    const stream = (async () => {
      for (const [index, name] of names.entries()) {
        await accept(crm.limiter, name);
        await crm.received(index - 3);
      }
    })();

    await crm.received(5);
    await primary.call('CLIENT', 'PAUSE', 5000, 'WRITE');
    await failOver();
    await stream;
    await crm.idle();
    expect(crm.rowIds()).toEqual(names);
  });
});

test('a Cluster slot on the move is an outage: results are kept, and every row is sent once', async () => {
  const nodes = await startCluster();
  const servers = fleet(nodes[0].url);
  const server = await servers.start();
  const open: (() => void)[] = [];
  const chain = await chainTo(server.api, [paced()], () => new Promise<void>((answer) => open.push(answer)));
  await chain.add(40);
  await chain.received(5);

  const clients = nodes.map(({ url }) => redisClient(url));
  const slot = await clients[0].cluster('KEYSLOT', servers.namespace);
  const counts = await Promise.all(clients.map((client) => client.cluster('COUNTKEYSINSLOT', slot)));
  const [from, to] = [counts.findIndex(Boolean), counts.indexOf(0)];
  const [source, target] = [clients[from], clients[to]];
  const [sourceId, targetId] = [await source.cluster('MYID'), await target.cluster('MYID')];
  await target.cluster('SETSLOT', slot, 'IMPORTING', sourceId);
  await source.cluster('SETSLOT', slot, 'MIGRATING', targetId);
  chain.replyWith(() => {});
  for (const answer of open) answer();

  // Key by key, so that scripts come while either node has the key that they are sent by.
  const nextKey = async () => (await source.cluster('GETKEYSINSLOT', slot, 1))[0];
  for (let key = await nextKey(); key; key = await nextKey()) {
    expect(await health(server.url)).toBe(503);
    await source.call('MIGRATE', '127.0.0.1', nodes[to].port, key, 0, 5000);
  }
  const refused = await chain.sheet.request('POST', '/rows', { rows: numberedRows(1, 40), run_after_add: 'all' });
  expect(refused.status).toBe(503);
  for (const client of new Set([target, source, ...clients])) await client.cluster('SETSLOT', slot, 'NODE', targetId);

  await until(async () => (await health(server.url)) === 200, 'the end of the outage');
  await chain.add(5, 40);
  expect(await chain.expectComplete()).toHaveLength(45);
  expectOnceEach(chain.calls, 45);
  const errors = server.output.stderr.split('\n').filter((line) => line.includes('"level":50'));
  expect(errors).toEqual([expect.stringContaining('Cluster slot')]);
  // A new run needs the job queue's connections too.
  const later = await chainTo(server.api, [paced()]);
  await later.add(2);
  await later.expectComplete();
});
