import { Store } from '../../src/store/store';
import { startDestination } from '../support/destination';
import { freshStore, redisClient } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, startTestServer } from '../support/server';
import { until } from '../support/wait';

const READS: Record<string, [string, ...(string | number)[]]> = {
  string: ['GET'],
  hash: ['HGETALL'],
  set: ['SMEMBERS'],
  zset: ['ZRANGE', 0, -1],
  list: ['LRANGE', 0, -1],
  stream: ['XRANGE', '-', '+'],
};

test('nothing of its rows outlives a workflow, wherever they were when it was deleted', async () => {
  const [store, redis] = [new Store(freshStore(), 'workflows'), redisClient()];
  async function keysWith(text: string): Promise<string[]> {
    const found = [];
    for (const key of await redis.keys(`${store.prefix}*`)) {
      const [command, ...args] = READS[await redis.type(key)] ?? READS.string;
      if (`${key} ${await redis.call(command, key, ...args)}`.includes(text)) found.push(key);
    }
    return found;
  }

  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const replies = [{ body: 'private' }, { status: 429, headers: { 'retry-after': '600' }, body: 'private' }];
  const destination = await startDestination(({ json }) => replies[json.n] ?? answered);
  const { api } = await startTestServer(store);
  const sheet = await api.build({
    columns: [N_COLUMN, { name: 'email', type: 'string', unique: true }],
    steps: [limiterStep({ requests: '1', per: 'hour', key: '{{input.email}}' }), callStep(destination.url)],
  });
  const rows = [0, 1, 2, 'private'].map((n) => ({ n, email: `private-${n}` }));
  const body = { rows, run_after_add: 'all', import: { import_id: 'private', total_rows: 4, offset: 0 } };
  const added = await sheet.request('POST', '/rows', body, { 'Idempotency-Key': 'k' });
  expect(added.body.data.rejected[0].errors[0].message).toContain('private');
  await destination.received(3);
  await until(async () => (await sheet.steps[0].get('/limiter')).held_until, 'the hold');
  expect(await keysWith('private')).toContain(`${store.prefix}sheet:${sheet.id}:rows`);

  await api.delete(`/workflows/${sheet.id}`);
  answer();
  await until(async () => !(await redis.exists(`${store.prefix}flights`)), 'the last flight to end');
  expect(await keysWith('private')).toEqual([]);
  expect(await redis.keys(`${store.prefix}sheet:*`)).toEqual([]);
});
