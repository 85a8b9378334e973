import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { matching, withStatus } from '../../src/engine/labels';
import type { Row } from '../../src/engine/model';
import { baselineOf, deletion } from '../../src/engine/store/records';
import { CELL_STATUSES, ROW_STATUSES } from '../../src/engine/views';
import { Store } from '../../src/store/store';
import { when } from '../support/problems';
import { redisClient, startRedis } from '../support/redis';
import { N_COLUMN, range, startTestServer } from '../support/server';
import { idleContext } from './support';
import { HEAVY_TEST_MS } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

const STEPS = ['a', 'b', 'c'];
const BLOCK_ROWS = 16_384;

/** Rows of any statuses, on both sides of the edges of blocks, and with some blocks empty. */
async function scatteredRows() {
  const { context, workflows, newSheet } = idleContext();
  const sheet = await newSheet();
  const seqs = [1, BLOCK_ROWS - 70, 2 * BLOCK_ROWS - 1, 9 * BLOCK_ROWS].flatMap((first) => range(150, first));
  const cell = fc.record({ status: fc.constantFrom(...CELL_STATUSES.filter((status) => status !== 'queued')) });
  const cells = fc.record(Object.fromEntries(STEPS.map((id) => [id, cell])), { requiredKeys: [] });
  const rows = fc
    .sample(fc.record({ status: fc.constantFrom(...ROW_STATUSES), cells }), { seed: 1, numRuns: seqs.length })
    .map((row, index) => ({ ...row, id: randomUUID(), seq: seqs[index], createdAtMs: 0, inputs: {} }) as Row);
  await context.rows.add(
    sheet,
    rows.map((row) => [row]),
  );
  return { context, workflows, sheet, rows };
}

test('pages and walks in both directions give what filtering by hand gives', async () => {
  const { context, sheet, rows } = await scatteredRows();
  const statuses = fc.subarray([...CELL_STATUSES], { minLength: 1 });
  const filter = fc.record(
    { action_instance_id: fc.constantFrom(...STEPS), is: statuses, is_not: statuses },
    { requiredKeys: ['action_instance_id'] },
  );
  const query = [fc.array(filter, { maxLength: 3 }), fc.nat(400), fc.integer({ min: 1, max: 200 })] as const;

  await fc.assert(
    fc.asyncProperty(...query, async (filters, offset, count) => {
      const passes = (row: Row) =>
        filters.every(({ action_instance_id: id, is, is_not = [] }) => {
          const status = row.cells[id]?.status ?? (row.status === 'running' && 'queued');
          return (is?.includes(status) ?? true) && !is_not.includes(status);
        });
      const expected = rows.filter(passes).map(({ seq }) => seq);
      const page = await context.rows.page(sheet, offset, count, matching(filters));
      expect(page.total).toBe(expected.length);
      expect(page.rows.map(({ value }) => value.seq)).toEqual(expected.slice(offset, offset + count));

      for (const from of ['first', 'last'] as const) {
        const walked = [];
        for await (const part of context.rows.scan(sheet, from, matching(filters))) walked.push(...part);
        expect(walked.map(({ value }) => value.seq)).toEqual(from === 'first' ? expected : expected.toReversed());
      }
    }),
    { seed: 2, numRuns: 100 },
  );
});

test('rows that are added together are indexed to the very row, across the edge of a block', async () => {
  const { context, newSheet } = idleContext();
  const sheet = await newSheet();
  const group = (status: Row['status'], seqs: number[]) =>
    seqs.map((seq): Row => ({ id: randomUUID(), seq, createdAtMs: 0, inputs: {}, cells: {}, status }));
  const [running, pending] = [range(203, BLOCK_ROWS - 131), range(65, BLOCK_ROWS + 72)];
  await context.rows.add(sheet, [group('running', running), group('pending', pending)]);

  expect(await context.rows.counts(sheet)).toEqual({ running: 203, pending: 65 });
  for (const [status, seqs] of [
    ['running', running],
    ['pending', pending],
  ] as const) {
    const { rows } = await context.rows.page(sheet, 0, 300, [withStatus(status)]);
    expect(rows.map(({ value }) => value.seq)).toEqual(seqs);
  }
});

test.each(['rows', 'workflow'])('deleting the %s leaves nothing of the index', async (what) => {
  const { context, workflows, sheet } = await scatteredRows();
  const { rows, store } = context;
  if (what === 'workflow') await workflows.remove(sheet);
  else await rows.update(sheet, rows.scan(sheet, 'last'), (row) => deletion(sheet, row.value, baselineOf(row), {}));

  expect(await redisClient().keys(`${store.prefix}sheet:*`)).toEqual([]);
});

test('a page takes Redis as few commands when every row has gone its own way through the chain', async () => {
  const { url } = await startRedis();
  const redis = redisClient(url);
  const { api, close } = await startTestServer(new Store({ connection: url }, 'workflows'));
  const steps = range(10).map((place) => ({
    action_id: 'filter',
    inputs: { path_conditions: when('.n', 'is not empty') },
    run_if: { conditions: when('.bits', 'contains', `[${place}]`) },
  }));
  const sheet = await api.build({ columns: [N_COLUMN, 'bits'], steps });
  const bitsOf = (n: number) => range(10).flatMap((place) => (n & (1 << place) ? `[${place}]` : []));
  await sheet.addRows(range(1024).map((n) => ({ n, bits: bitsOf(n).join('') })));
  await sheet.finished();

  await redis.config('RESETSTAT');
  const status_filters = ['filter_1', 'filter_2'].map((id) => ({ action_instance_id: id, is: ['complete'] }));
  const page = await sheet.post('/rows/list', { status_filters, page_no: 3 });
  const commands = Number(/total_commands_processed:(\d+)/.exec(await redis.info('stats'))![1]);
  await close();

  expect(page.rows.map((row: any) => row.inputs.n)).toEqual(range(20, 40).map((n) => n * 4 + 3));
  // About 40 are the page's. The rest leaves room for the server's own polling.
  expect(commands).toBeLessThan(300);
});
