import type { RowView } from '../../src/engine/views';
import type { Sheet } from '../support/api';
import { freshStore, redisClient } from '../support/redis';
import { Store } from '../../src/store/store';
import { startTestServer } from '../support/server';

/** A server, and a look at the keys that it keeps for a sheet. */
export async function startWatchedServer() {
  const store = new Store(freshStore(), 'workflows');
  const redis = redisClient();
  const keysOf = (sheet: Sheet, pattern = '*') => redis.keys(`${store.prefix}sheet:${sheet.id}:${pattern}`);
  return { ...(await startTestServer(store)), redis, keysOf };
}

export const valuesOf = (rows: RowView[], name = 'n') => rows.map(({ inputs }) => inputs[name]);

/** The `n` of each row that a selector picks. */
export const picked = async (sheet: Sheet, selector: object = {}) =>
  valuesOf((await sheet.post('/rows/list', { page_size: 200, ...selector })).rows);

export const filter = (variable: string, operator: string, ...values: unknown[]) => ({
  filters: [{ variable, operator, values }],
});
