import type { RowView } from '../../src/engine/views';
import type { Sheet, StepSpec } from '../support/api';
import { startDestination, type Script } from '../support/destination';
import { freshStore, redisClient } from '../support/redis';
import { Store } from '../../src/store/store';
import { callStep, limiterStep, startTestServer } from '../support/server';
import { until } from '../support/wait';

/** A server, and a look at the keys that it keeps for a sheet. */
export async function startWatchedServer() {
  const store = new Store(freshStore(), 'workflows');
  const redis = redisClient();
  const keysOf = (sheet: Sheet, pattern = '*') => redis.keys(`${store.prefix}sheet:${sheet.id}:${pattern}`);
  return { ...(await startTestServer(store)), store, redis, keysOf };
}

export const valuesOf = (rows: RowView[], name = 'n') => rows.map(({ inputs }) => inputs[name]);

/** The `n` of each row that a selector picks. */
export const picked = async (sheet: Sheet, selector: object = {}) =>
  valuesOf((await sheet.post('/rows/list', { page_size: 200, ...selector })).rows);

export const filter = (variable: string, operator: string, ...values: unknown[]) => ({
  filters: [{ variable, operator, values }],
});

interface Mailing {
  script?: Script;
  before?: StepSpec[];
  limiter?: object;
  call?: object;
  isUnique?: boolean;
}

/** Sends each row's `to` and `text` through a limiter. The destination refuses the text "typo". */
export async function startMailing({ script, before = [], limiter, call, isUnique = true }: Mailing = {}) {
  const refuseTypos: Script = ({ json }) => ({ status: json.text === 'typo' ? 422 : 200 });
  const [server, destination] = await Promise.all([
    startWatchedServer(),
    startDestination(script ?? refuseTypos, { keepsConnections: false }),
  ]);
  const body = ['to', 'text'].map((name) => ({ name, value: `{{input.${name}}}` }));
  const sheet = await server.api.build({
    columns: [{ name: 'to', type: 'string', unique: isUnique }, 'text', 'group'],
    steps: [
      ...before,
      limiterStep({ requests: '25', per: 'second', ...limiter }),
      callStep(destination.url, call ?? { body }),
    ],
  });
  const gate = sheet.step('rate_limiter_1');
  const waiting = (count: number) =>
    until(async () => (await gate.get('/limiter')).waiting === count, `${count} rows to wait`);
  return {
    ...server,
    sheet,
    destination,
    gate,
    waiting,
    /** Pauses the limiter, and adds rows that then wait at it. */
    async hold(rows: object[]) {
      await gate.post('/pause');
      const ids = await sheet.addRows(rows);
      await waiting(rows.length);
      return ids;
    },
    edit: (rowId: string, inputs: object) => sheet.request('PATCH', `/rows/${rowId}`, { inputs }),
    /** When all rows are through: what has arrived, in order. */
    async arrived() {
      await sheet.finished();
      return destination.calls.map(({ json }) => `${json.to} ${json.text}`);
    },
  };
}

/** From texts such as "ann hello". */
export const letters = (...lines: string[]) =>
  lines.map((line) => line.split(' ')).map(([to, text = 'hi', group]) => ({ to, text, group }));
