/** The work of a chaos run: one workflow for each lane, and the ceilings that its calls must keep. */
import { paced, PER_SECOND } from '../faults/rig';
import type { Api } from '../support/api';
import { callStep, limiterStep, N_COLUMN, range } from '../support/server';
import type { Ceiling } from './checker';

const LARGE_EVERY = 200;
const LARGE_TEXT = 'x'.repeat(250_000);

const rowsOf = (count: number) => range(count).map((n) => ({ n, text: (n + 1) % LARGE_EVERY ? '' : LARGE_TEXT }));

const callTo = (url: string) =>
  callStep(url, {
    headers: [{ name: 'x-process', value: '{{secret.PROCESS}}' }],
    body: ['n', 'text'].map((name) => ({ name, value: `{{input.${name}}}` })),
  });

const BATCH_SIZE = 4;
const BATCHES_A_SECOND = 5;

const batchTo = (url: string) =>
  callStep(url, {
    headers: [{ name: 'x-process', value: '{{secret.PROCESS}}' }],
    body: [{ name: 'rows', value: '{{batch.items}}' }],
    batch_size: `${BATCH_SIZE}`,
    batch_item: { n: '{{input.n}}' },
    batch_results: 'results',
  });

/** The first rule sets the pace, and the second stops it for a quarter of the time. */
const SHARED_RULES = [
  { max: 40, seconds: 1 },
  { max: 120, seconds: 4 },
];
/** Fewer than the rules allow, because refusals slow a shared limit down. */
const SHARED_ROWS_A_SECOND = 24;

/**
 * The lanes of the limiters come first, then those of the members, and last one that sends batches. Its rows are not
 * among `rows`. All have rows for about the same time.
 */
export async function startWorkflows(api: Api, url: string, options: Record<'rows' | 'limiters' | 'members', number>) {
  const { rows, limiters, members } = options;
  const seconds = rows / (limiters * PER_SECOND + SHARED_ROWS_A_SECOND);
  const lanes = [
    ...range(limiters).map(() => ({ limiter: paced(), rowCount: Math.ceil(seconds * PER_SECOND) })),
    ...range(members).map(() => ({
      limiter: limiterStep({ shared_limit: 'account' }),
      rowCount: Math.ceil((seconds * SHARED_ROWS_A_SECOND) / members),
    })),
    {
      limiter: paced({ requests: `${BATCHES_A_SECOND}` }),
      rowCount: Math.ceil(seconds * BATCHES_A_SECOND * BATCH_SIZE),
    },
  ];
  const batchLane = lanes.length - 1;
  const ceilings: Ceiling[] = [
    { name: 'batches', lanes: [batchLane], allowed: BATCHES_A_SECOND + 1, windowMs: 1000 },
    ...range(limiters).map((lane) => ({ name: 'one lane', lanes: [lane], allowed: PER_SECOND + 1, windowMs: 1000 })),
    ...SHARED_RULES.map(({ max, seconds }) => ({
      name: 'the shared limit',
      lanes: range(members, limiters),
      // What is promised under faults: one call or 2% more.
      allowed: max + Math.max(1, Math.floor(max * 0.02)),
      windowMs: seconds * 1000,
    })),
  ];

  await api.put('/shared-limits/account', {
    rules: SHARED_RULES.map(({ max, seconds }) => ({ max, per: `${seconds}s` })),
  });
  const sheetIds: string[] = [];
  for (const [lane, { limiter, rowCount }] of lanes.entries()) {
    const call = (lane === batchLane ? batchTo : callTo)(`${url}/${lane}`);
    const sheet = await api.build({ columns: [N_COLUMN, 'text'], steps: [limiter, call] });
    await sheet.addRows(rowsOf(rowCount), 'none');
    sheetIds.push(sheet.id);
  }
  for (const id of sheetIds) await api.sheet(id).post('/run-all');
  return { sheetIds, ceilings, batchLane, rowCounts: lanes.map(({ rowCount }) => rowCount) };
}
