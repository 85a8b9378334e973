import { digestOf } from '../../src/engine/adding/digest';
import { Store } from '../../src/store/store';
import { freshStore, redisClient } from '../support/redis';
import { N_COLUMN, startTestServer } from '../support/server';

test("a reply that format 2 kept is still given, for the rest of its day, and a deleted workflow's is deleted", async () => {
  // The scan must not take this prefix for a pattern.
  const options = { ...freshStore(), connection: `${freshStore().connection}?keyPrefix=[a]*:` };
  const [store, redis] = [new Store(options, 'workflows'), redisClient()];
  const first = await startTestServer(store);
  const { id } = await first.api.build({ columns: [N_COLUMN], steps: [] });
  await first.close();
  const body = { rows: [{ n: 1 }] };
  const reply = JSON.stringify({ request: digestOf(body), outcome: { rowIds: ['kept'], rejected: [], queued: 0 } });
  const oldKeys = [id, 'deleted'].map((sheet) => `${store.prefix}sheet:${sheet}:reply:${digestOf('k')}`);
  for (const key of oldKeys) await redis.set(key, reply, 'PX', 3_600_000);
  await redis.set(`${store.prefix}format`, 2);

  const { api } = await startTestServer(new Store(options, 'workflows'));
  const again = await api.sheet(id).request('POST', '/rows', body, { 'Idempotency-Key': 'k' });
  expect(again.body.data.row_ids).toEqual(['kept']);
  expect(await redis.exists(...oldKeys, `${store.prefix}sheet:deleted:replies`)).toBe(0);
  expect((await redis.pttl(`${store.prefix}sheet:${id}:replies`)) / 3_600_000).toBeCloseTo(1, 1);
});
