import { Store } from '../../src/store/store';
import { startDestination } from '../support/destination';
import { recordingLimiter, FASTEST, rowsNamed } from '../support/library';
import { startProxy } from '../support/proxy';
import { redisClient, REFUSE_WRITES, startRedis } from '../support/redis';
import { callStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { useLease, useTimings } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, expectOnceEach, FAULT_TIMEOUT_MS, fleet, health, paced } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

const REFUSALS = Object.entries(REFUSE_WRITES);

test.each(REFUSALS)('%s is an outage: 503, one log line, and results are saved afterwards', async (code, refuse) => {
  const redis = await startRedis();
  const server = await fleet(redis.url).start();
  const open: (() => void)[] = [];
  const chain = await chainTo(server.api, [paced()], () => new Promise<void>((answer) => open.push(answer)));
  await chain.add(20);
  await chain.received(5);

  const mend = await refuse(redis);
  chain.replyWith(() => {});
  for (const answer of open) answer();
  expect(await health(server.url)).toBe(503);
  const refused = await chain.sheet.request('POST', '/rows', { rows: numberedRows(1, 20), run_after_add: 'all' });
  expect(refused.status).toBe(503);
  // By now every part of the process has been refused, and more than once.
  const client = redisClient(redis.url);
  const refusals = async () =>
    Number(new RegExp(`errorstat_${code}:count=(\\d+)`).exec(await client.info('errorstats'))?.[1]);
  await until(async () => (await refusals()) >= 20, 'twenty refusals');
  await mend();

  await until(async () => (await health(server.url)) === 200, 'the end of the outage');
  expect(await chain.expectComplete()).toHaveLength(20);
  expectOnceEach(chain.calls, 20);
  const lines = server.output.stderr.split('\n').filter((line) => line.includes('"level":50') || line.includes(code));
  expect(lines).toEqual([expect.stringContaining('"level":40')]);
});

test.each(REFUSALS)(
  'under %s the library says so once, stores nothing, and goes on afterwards',
  async (code, refuse) => {
    useLease(1000);
    const redis = await startRedis();
    const errors: string[] = [];
    const options = { connection: redis.url, onError: ({ message }: Error) => errors.push(message) };
    const { limiter, received, rowIds, idle } = await recordingLimiter(FASTEST, options);
    const names = range(10).map(String);
    await limiter.submit('crm', rowsNamed(...names));
    await received(2);

    const mend = await refuse(redis);
    await expect(limiter.submit('crm', rowsNamed('refused'))).rejects.toMatchObject({ code: 'store_unavailable' });
    await mend();

    await received(10);
    await idle();
    expect(rowIds()).toEqual(names);
    expect(errors).toEqual([expect.stringContaining(code)]);
  },
);

test('after a fail-over it leaves the old primary, and goes on once the address leads to the new one', async () => {
  const [old, next] = await Promise.all(range(2).map(() => startRedis(['--repl-diskless-sync-delay', '0'])));
  const [oldClient, nextClient] = [redisClient(old.url), redisClient(next.url)];
  await nextClient.replicaof('127.0.0.1', old.port);
  const address = await startProxy(old.url);
  const server = await fleet(address.url).start();
  await until(async () => (await oldClient.info('replication')).includes('state=online'), 'the replica');
  const chain = await chainTo(server.api, [paced()], () => ({ delayMs: 100 }));
  await chain.add(40);
  await chain.received(5);

  await oldClient.call('FAILOVER');
  await until(async () => (await health(server.url)) === 503, '/healthz to fail');
  address.pointAt(next.url);

  await chain.received(40);
  await chain.expectComplete();
  expectOnceEach(chain.calls, 40);
  // A new run needs the job queue's connections too.
  const later = await chainTo(server.api, [paced()]);
  await later.add(2);
  await later.expectComplete();
});

test('a stop while the disk is full is not called clean if a result is lost', async () => {
  useTimings({ saveAtCloseMs: 100 });
  const redis = await startRedis();
  const server = await startTestServer(new Store({ connection: redis.url }, 'workflows'));
  let isFull = false;
  const destination = await startDestination(async () => {
    await REFUSE_WRITES.MISCONF(redis);
    isFull = true;
  });
  const sheet = await server.api.build({ columns: [N_COLUMN], steps: [paced(), callStep(destination.url)] });
  await sheet.addRows(numberedRows(1));
  await until(() => isFull, 'the disk to be full');
  expect(await server.close()).toBe(false);
  expect(server.logs).toContainEqual(
    expect.objectContaining({ rows: 1, msg: expect.stringContaining('did not save') }),
  );
});
