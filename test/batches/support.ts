import { startDestination, type Call, type Script } from '../support/destination';
import { limiterStep, N_COLUMN, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';

export const FASTEST = { requests: '25', per: 'second' };

/** Sends a list of `{n}`, and reads a result for each by position. */
export const batchStep = (endpoint: string, inputs: object = {}) => ({
  action_id: 'http_api_call',
  inputs: { method: 'POST', endpoint, batch_size: '4', batch_item: { n: '{{input.n}}' }, ...inputs },
});

export const numbersIn = (call: Call): number[] => call.json.map(({ n }) => n);
export const keyOf = (call: Call) => call.headers['idempotency-key'];
export const echo = (call: Call) => ({ body: numbersIn(call).map((n) => ({ id: `id-${n}` })) });

interface Setup {
  script?: Script;
  inputs?: object | ((url: string) => object);
  limiter?: object;
  columns?: unknown[];
  after?: (url: string) => object[];
}

/** A limiter and a batching call. `run` lets no row go until all wait, so that the batches are the same each time. */
export async function batchChain({ script = echo, inputs, limiter, columns = [N_COLUMN, 'text'], after }: Setup = {}) {
  useTimings({ retryWaitsMs: [10, 10], backoffStartMs: 10, unknownBackoffMs: 10 });
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination(script)]);
  const { url, calls } = destination;
  const call = batchStep(url, typeof inputs === 'function' ? inputs(url) : inputs);
  const sheet = await api.build({
    columns,
    steps: [limiterStep({ ...FASTEST, ...limiter }), call, ...(after?.(url) ?? [])],
  });
  const start = (rows: object[]) => startTogether(sheet, rows);
  const cells = async () => (await sheet.finished()).map((row) => row.cells.http_api_call_1);
  return {
    ...destination,
    api,
    sheet,
    start,
    cells,
    run: (rows: object[]) => start(rows).then(cells),
    status: () => sheet.steps[0].get('/limiter'),
    batches: () => calls.map(numbersIn),
  };
}

export async function startTogether(sheet, rows: object[]) {
  const [limiter] = sheet.steps;
  await limiter.post('/pause');
  await sheet.addRows(rows);
  await until(async () => (await limiter.get('/limiter')).waiting === rows.length, 'all rows to wait');
  await limiter.post('/resume');
}
