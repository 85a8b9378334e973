import { setSecret } from '../http/support';
import { bearerOf, startProvider } from '../oauth/support';
import { expectAtMost } from '../support/arrivals';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { startDestination } from '../support/destination';
import { until } from '../support/wait';
import { SHAPES } from './shapes';
import { batchChain, batchStep, echo, FASTEST, keyOf, numbersIn } from './support';

const statuses = (cells) => cells.map(({ status }) => status);
const withTexts = (...texts: unknown[]) => texts.map((text, n) => ({ n, text }));

test('rows go in order, up to the size, and each gets its own result', async () => {
  const { run, batches, sheet, calls } = await batchChain();
  const cells = await run(numberedRows(10));

  expect(batches()).toEqual([range(4), range(4, 4), [8, 9]]);
  expect(cells.map(({ outputs }) => outputs.id)).toEqual(range(10).map((n) => `id-${n}`));
  expect(new Set(calls.map(keyOf)).size).toBe(3);
  const times = (await sheet.finished()).map((row) => JSON.stringify(row.cells.rate_limiter_1.outputs));
  expect(new Set(times).size).toBe(3);
});

test.each(SHAPES)('%s', async (_, inputs, status, body, fates) => {
  const { run, calls } = await batchChain({
    columns: ['n'],
    inputs,
    script: (_, index) => (index === 0 ? { status, body } : { body: { responses: [{ id: 0, again: true }] } }),
  });
  const cells = await run([{ n: 'a' }, { n: 'b' }, { n: 'c' }]);
  const fateOf = ({ status, error, outputs }) =>
    error?.startsWith('outcome_unknown') ? 'unknown' : outputs?.again ? 'again' : status;
  expect(cells.map(fateOf).join(' ')).toBe(fates);
  expect(calls.slice(1).map(numbersIn)).toEqual(fates.includes('again') ? [['c']] : []);
});

test('a batch ends before a row with another address, or with a name that it has', async () => {
  const byPath = await batchChain({ inputs: (url) => ({ endpoint: `${url}/{{input.text}}` }) });
  await byPath.run(withTexts('a', 'a', 'b', 'a', 'a'));
  expect(byPath.calls.map((call) => `${call.url} ${numbersIn(call)}`)).toEqual(['/a 0,1', '/b 2', '/a 3,4']);

  const byName = await batchChain({ inputs: { batch_row_id: '{{input.text}}' } });
  expect(statuses(await byName.run(withTexts('a', 'b', 'A', 'c')))).toEqual(Array(4).fill('complete'));
  expect(byName.batches()).toEqual([
    [0, 1],
    [2, 3],
  ]);
});

test('a row that is skipped, or has no item, leaves the others their call', async () => {
  const batch_item = { n: '{{input.n}}', at: '{{batch.index}}', amount: '{{input.text | number}}' };
  const { run, sheet, calls } = await batchChain({ inputs: { batch_item } });
  const condition = { variable: '{{input.text}}', operator: 'is not', values: ['skip'] };
  await sheet.steps[1].patch('', { run_if: { conditions: [{ conditions: [condition] }] } });
  const cells = await run(withTexts('skip', '1', 'many', '2'));

  expect(statuses(cells)).toEqual(['condition_not_met', 'complete', 'failed', 'complete']);
  expect(calls.map(({ json }) => json)).toEqual([
    [
      { n: 1, at: 0, amount: 1 },
      { n: 3, at: 1, amount: 2 },
    ],
  ]);
});

test('row text stays text', async () => {
  const texts = ['"},{"n":99', '{{batch.items}}', '{{secret.X}}', { isLosslessNumber: true, value: '1],[2' }];
  const { run, calls } = await batchChain({
    columns: [N_COLUMN, { name: 'text', type: 'json' }],
    inputs: { batch_item: '{{input.text}}', body_json: { list: '{{batch.items}}', mode: 'add' } },
    script: () => ({ status: 202 }),
  });
  await run(withTexts(...texts));
  expect(calls.map(({ json }) => json)).toEqual([{ list: texts, mode: 'add' }]);
});

test('a body is cut to 4 MiB, and a reply may be larger than that of one row', async () => {
  const text = 'x'.repeat(200_000);
  const { run, calls } = await batchChain({
    inputs: { batch_item: Array(7).fill('{{input.text}}'), pick_outputs: [{ name: 'id', value: 'id' }] },
    script: ({ json }) => ({ body: json.map((item) => ({ id: 1, item })) }),
  });
  expect(statuses(await run(withTexts(text, text, text)))).toEqual(Array(3).fill('complete'));
  expect(calls.map(({ json }) => json.length).sort()).toEqual([1, 2]);
});

test('a refused batch is halved in order until the bad row is alone, and each row is counted once', async () => {
  const { run, batches, status } = await batchChain({
    limiter: { daily_limit: '6', timezone: 'UTC', max_in_flight: '1' },
    script: (call) => (numbersIn(call).includes(1) ? { status: 422, body: { message: 'bad' } } : echo(call)),
  });
  const cells = await run(numberedRows(6));

  expect(batches()).toEqual([range(4), [0, 1], [0], [1], [2, 3], [4, 5]]);
  expect(statuses(cells)).toEqual(range(6).map((n) => (n === 1 ? 'failed' : 'complete')));
  expect(await status()).toMatchObject({ released: 6, paused: false });
});

test('ten lone rows in a row pause the limiter, but rows that fail inside an accepted call do not', async () => {
  const refused = await batchChain({ script: () => ({ status: 400 }) });
  await refused.start(numberedRows(40));
  await until(async () => (await refused.status()).paused, 'a pause');
  expect(refused.batches().filter(({ length }) => length === 1).length).toBeGreaterThanOrEqual(10);

  const accepted = await batchChain({ script: ({ json }) => ({ body: json.map(() => ({ error: 'bad' })) }) });
  expect(statuses(await accepted.run(numberedRows(44)))).toEqual(Array(44).fill('failed'));
  expect((await accepted.status()).paused).toBe(false);
});

test('a batch that may have arrived goes again whole under its key, and takes no new row', async () => {
  const chain = await batchChain({
    script: async (call, index) => {
      if (index > 0) return echo(call);
      await chain.sheet.steps[0].post('/pause');
      return { status: 503 };
    },
  });
  await chain.start(numberedRows(2));
  await chain.received(1);
  await until(async () => (await chain.status()).waiting === 2, 'the batch to return');
  await chain.sheet.addRows(numberedRows(1, 2));
  await until(async () => (await chain.status()).waiting === 3, 'the new row');
  await chain.sheet.steps[0].post('/resume');
  await chain.cells();

  expect(chain.batches()).toEqual([[0, 1], [0, 1], [2]]);
  expect(keyOf(chain.calls[1])).toBe(keyOf(chain.calls[0]));
});

describe.each([
  ['an edit of the item', (sheet) => sheet.steps[1].configure({ batch_item: { n: '{{input.n}}', more: 1 } })],
  ['a stop', (sheet) => sheet.post('/stop').then(() => sheet.post('/run-all'))],
])('after %s, a batch that may have arrived', (_, change) => {
  test.each([false, true])('goes again only if it is safe to repeat (%s)', async (safe_to_repeat) => {
    const chain = await batchChain({
      inputs: { safe_to_repeat },
      script: (call, index) =>
        index > 0 ? echo(call) : chain.sheet.steps[0].post('/pause').then(() => ({ status: 503 })),
    });
    await chain.start(numberedRows(2));
    await chain.received(1);
    await until(async () => (await chain.status()).waiting === 2, 'the batch to return');
    await change(chain.sheet);
    await chain.sheet.steps[0].post('/resume');

    const ends = (await chain.cells()).map(({ status, error }) => error?.split(':')[0] ?? status);
    expect(ends).toEqual(Array(2).fill(safe_to_repeat ? 'complete' : 'outcome_unknown'));
    expect(chain.calls.length > 1).toBe(safe_to_repeat);
  });
});

test('a row that is refused inside a 200 holds the lane, and goes again under a new key', async () => {
  const refusal = { body: [{ status: 429, headers: { 'Retry-After': 0.3 } }] };
  const { run, calls } = await batchChain({ script: (call, index) => (index === 0 ? refusal : echo(call)) });
  expect(statuses(await run(numberedRows(1)))).toEqual(['complete']);
  expect(calls[1].atMs - calls[0].earliestMs).toBeGreaterThanOrEqual(300);
  expect(keyOf(calls[1])).not.toBe(keyOf(calls[0]));
});

test('a later call takes a slot for each row', async () => {
  const { run, calls } = await batchChain({
    inputs: { batch_size: '12' },
    after: (url) => [callStep(`${url}/later`)],
    script: (call) => (call.url === '/later' ? {} : echo(call)),
  });
  await run(numberedRows(12));
  const later = calls.filter(({ url }) => url === '/later');
  expect(later).toHaveLength(12);
  expectAtMost(later, 6, 200);
});

test("a batch costs the sum of its rows' costs, and is cut to fit", async () => {
  const { api, sheet, run, batches } = await batchChain();
  await api.put('/shared-limits/model', { rules: [{ max: 30, per: '1s', of: 'tokens' }] });
  await sheet.steps[0].configure({ shared_limit: 'model', cost: [{ name: 'tokens', value: '10' }] });
  expect(statuses(await run(numberedRows(4)))).toEqual(Array(4).fill('complete'));
  expect(batches().flat()).toEqual(range(4));
  expect([2, 3]).toContain(batches()[0].length);
});

test('each result can be not ready', async () => {
  const isPending = { variable: '{{reply.body.state}}', operator: 'is', values: ['pending'] };
  const { run, batches } = await batchChain({
    inputs: { reply_rules: [{ if: [{ conditions: [isPending] }], then: 'not_ready' }] },
    script: (call, index) =>
      index > 0 ? echo(call) : { body: [{ id: 'id-0' }, { state: 'pending', headers: { 'retry-after': '0.05' } }] },
  });
  expect((await run(numberedRows(2))).map(({ outputs }) => outputs.id)).toEqual(['id-0', 'id-1']);
  expect(batches()).toEqual([[0, 1], [1]]);
});

test('a batch whose OAuth token is refused goes again with a new one', async () => {
  setSecret('CLIENT', 'the-client-secret');
  const { oauth, issued } = await startProvider();
  const { run, batches, calls } = await batchChain({
    inputs: { oauth },
    script: (call, index) => (index === 1 ? { status: 401 } : echo(call)),
    limiter: { max_in_flight: '1' },
  });
  expect(statuses(await run(numberedRows(6)))).toEqual(Array(6).fill('complete'));
  expect(batches()).toEqual([range(4), [4, 5], [4, 5]]);
  expect(calls.map(bearerOf)).toEqual([0, 0, 1].map((index) => issued[index].access_token));
});

test.each([
  ['no limiter', [], true],
  ['a step between', [limiterStep(FASTEST), { action_id: 'delay_step', inputs: { time: '1' } }], true],
  ['a rate by the day', [limiterStep({ requests: '50', per: 'day' })], true],
  ['a daily limit too', [limiterStep({ requests: '50', per: 'day', daily_limit: '500', timezone: 'UTC' })], false],
])('batch_needs_limiter, with %s', async (_, before, hasProblem) => {
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: [N_COLUMN], steps: [...before, batchStep('https://api.example.com')] });
  const { problems } = await sheet.steps.at(-1).get('');
  expect(problems.map(({ code }) => code)).toEqual(hasProblem ? ['batch_needs_limiter'] : []);
});

test('with no limiter, each row is a batch of one, just as its preview shows', async () => {
  const [{ api }, { url, calls }] = await Promise.all([startTestServer(), startDestination(echo)]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [batchStep(url)] });
  await sheet.addRows(numberedRows(2));
  const rows = await sheet.finished();
  const preview = await sheet.steps[0].post('/preview', { row_id: rows[1].row_id });

  expect(rows.map(({ cells }) => cells.http_api_call_1.outputs.id)).toEqual(['id-0', 'id-1']);
  expect(preview.body).toBe('[{"n":1}]');
  expect(keyOf(calls.find(({ body }) => body === preview.body)!)).toBe(preview.headers['Idempotency-Key']);
});

test.each([
  [false, ['outcome_unknown', 'outcome_unknown']],
  [true, ['complete', 'Failed']],
])('a batch that may have arrived is halved only if it is safe to repeat (%s)', async (safe_to_repeat, ends) => {
  const { run } = await batchChain({
    inputs: { safe_to_repeat },
    script: (call, index) =>
      index === 0 ? { status: 503 } : numbersIn(call).includes(1) ? { status: 400 } : echo(call),
  });
  expect((await run(numberedRows(2))).map(({ status, error }) => error?.split(':')[0] ?? status)).toEqual(ends);
});
