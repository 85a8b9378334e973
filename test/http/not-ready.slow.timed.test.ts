import { Store } from '../../src/store/store';
import { startDestination } from '../support/destination';
import { freshStore } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { FASTEST, GAP_MS, WHILE_PENDING } from './support';

const JOBS = 200;
const OTHERS = 200;

test('200 jobs of 1 to 25 s all end complete across a restart, while other rows keep the pace', async () => {
  const readyAt = new Map<number, number>();
  const starts = await startDestination(({ json: { n }, atMs }) => {
    readyAt.set(n, atMs + (n < JOBS ? 1000 * (1 + (n % 25)) : 0));
    return { body: { job: n } };
  });
  const asks = await startDestination(({ json: { n }, atMs }) => ({
    body: { state: atMs < readyAt.get(n)! ? 'pending' : 'done', n },
  }));
  const place = freshStore();
  const first = await startTestServer(new Store(place, 'workflows'));
  const ask = { ...WHILE_PENDING, poll_every: '8s', body: [{ name: 'n', value: '{{http_api_call_1.job}}' }] };
  const steps = [limiterStep(FASTEST), callStep(starts.url), callStep(asks.url, ask)];
  const built = await first.api.build({ columns: [N_COLUMN], steps });
  await built.addRows(numberedRows(JOBS + OTHERS));

  await starts.received(JOBS, 60_000);
  const cells = (await built.rows()).map((row) => row.cells.http_api_call_2);
  expect(cells.filter(({ waiting_for }) => waiting_for === 'not_ready').length).toBeGreaterThan(0);
  await first.close();
  const [startsBefore, asksBefore] = [starts.calls.length, asks.calls.length];
  const sheet = (await startTestServer(new Store(place, 'workflows'))).api.sheet(built.id);
  await starts.received(JOBS + OTHERS, 60_000);
  await until(async () => (await sheet.get('/summary')).rows.running === 0, 'the jobs to end', 60_000);

  const all = range(JOBS + OTHERS);
  const outputs = (await sheet.rows()).map((row) => row.cells.http_api_call_2.outputs);
  expect(outputs).toEqual(all.map((n) => ({ state: 'done', n })));
  expect(starts.calls.map(({ json }) => json.n).sort((a, b) => a - b)).toEqual(all);
  expect(new Set(asks.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(asks.calls.length);

  // Each slot has one asking, whether of a new row or of an old one. While new rows wait, the slots follow at the gap.
  const lastStartMs = starts.times().at(-1)!;
  const times = asks.times().filter((atMs, index) => index >= asksBefore && atMs <= lastStartMs);
  const gaps = times.slice(1).map((atMs, index) => atMs - times[index]);
  expect(times.length).toBeGreaterThan(JOBS + OTHERS - startsBefore);
  expect(gaps.sort((a, b) => a - b)[gaps.length >> 1]).toBeLessThan(GAP_MS * 1.5);
  expect((times.at(-1)! - times[0]) / gaps.length).toBeGreaterThan(GAP_MS * 0.95);
}, 150_000);
