import { join } from 'node:path';
import { Cluster } from 'ioredis';
import { createRateLimiter, createThrottle } from '../../src';
import { onCleanup } from '../support/cleanup';
import { smallestGapMs } from '../support/pace';
import { spawnProgram } from '../support/process';
import { redisClient, startCluster, startRedis, type TestRedis } from '../support/redis';
import { range } from '../support/server';
import { until } from '../support/wait';
import { DURABLE, FAULT_TIMEOUT_MS } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

describe('a process exits by itself after close()', () => {
  async function closeOnceItPrints(url: string, text: string, fault?: () => unknown) {
    const child = spawnProgram(process.execPath, [join(__dirname, 'close-and-exit.cjs'), url]);
    await until(() => child.output.stdout.includes(text), `"${text}"`);
    await fault?.();
    child.stdin.end();
    await until(() => !child.isRunning(), 'the process to exit');
    expect(await child.exited).toMatchObject({ code: 0, stdout: expect.stringMatching(/closed\n$/) });
    expect(child.output.stderr).not.toMatch(/Error/);
  }

  test.each<[string, (redis: TestRedis) => unknown]>([
    ['is well', () => {}],
    ['has died', (redis) => redis.kill()],
    ['hangs', (redis) => redis.signal('SIGSTOP')],
  ])('with rows waiting, when Redis %s', async (_, fault) => {
    const redis = await startRedis(DURABLE);
    await closeOnceItPrints(redis.url, 'released 1', () => fault(redis));
  });

  test('when Redis never answered', async () => {
    const redis = await startRedis();
    await redis.kill();
    await closeOnceItPrints(redis.url, 'failed store_unavailable');
  });
});

test('on a three-node Cluster, namespaces spread over the nodes and each keeps its pace and order', async () => {
  const nodes = await startCluster();
  const connection = new Cluster([{ host: '127.0.0.1', port: nodes[0].port }]);
  onCleanup(() => connection.disconnect());
  const errors: Error[] = [];

  // These names hash to a different node each.
  const runs = ['a', 'b', 'c'].map(async (namespace) => {
    const released: { rowId: string; released_at: string }[] = [];
    const open = () => {
      const onRelease = (row: (typeof released)[number]) => released.push(row);
      const limiter = createRateLimiter({ connection, namespace, onRelease, onError: (error) => errors.push(error) });
      onCleanup(limiter.close);
      return limiter;
    };
    const first = open();
    const rowIds = range(40).map((n) => `${namespace}${n}`);
    await first.configure('crm', { inputs: { requests: '25', per: 'second' } });
    await first.submit(
      'crm',
      rowIds.map((rowId) => ({ rowId })),
    );
    await until(() => released.length >= 10, 'the first releases');
    open();
    await first.close();
    await until(() => released.length >= 40, 'the second instance to release the rest');

    expect(released.map((row) => row.rowId)).toEqual(rowIds);
    expect(smallestGapMs(released.map((row) => row.released_at))).toBeGreaterThanOrEqual(40);
    const throttle = createThrottle({ connection, namespace, limit: 1, window: '1min' });
    onCleanup(throttle.close);
    expect(await throttle.check(['x', 'y', 'x'])).toEqual([true, true, false]);
  });
  await Promise.all(runs);

  expect(errors).toEqual([]);
  for (const node of nodes) expect(await redisClient(node.url).dbsize()).toBeGreaterThan(0);
});
