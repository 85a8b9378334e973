/** Conditions that take long to judge must leave the process free to release rows meanwhile. */
import { fold } from '../../src/plugin/conditions';
import { slug } from '../../src/plugin/slug';
import { limiterStep, range, startTestServer } from '../support/server';
import { picked } from './support';

/** Each value nearly matches all along the text, and only the last is found. */
const TEXT = `${'ab'.repeat(120_000)}z`;
const VALUES = [...range(299).map((n) => `a${n}ab`), 'bz'];
const CONDITION = { variable: '{{input.text}}', operator: 'contains', values: VALUES };
const GROUPS = [{ conditions: [CONDITION, CONDITION] }];

function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** The largest share of a task's CPU time that went by with no timer able to fire. A slow machine does not change it. */
async function longestStretchOf(task: () => Promise<unknown>): Promise<number> {
  const times = [cpuTime()];
  const timer = setInterval(() => times.push(cpuTime()), 1);
  await task().finally(() => clearInterval(timer));
  times.push(cpuTime());
  return Math.max(...times.slice(1).map((time, index) => time - times[index])) / (times.at(-1)! - times[0]);
}

async function sheetWithLongRow(steps: any[] = []) {
  const sheet = await (await startTestServer()).api.build({ columns: ['n', 'text'], steps });
  return { sheet, rowIds: await sheet.addRows([{ n: 'long', text: TEXT }], 'none') };
}

test.each(['all rows', 'row_ids'])('filters over %s are judged in slices', async (among) => {
  const { sheet, rowIds } = await sheetWithLongRow();
  const selector = { filters: [CONDITION, CONDITION], row_ids: among === 'row_ids' ? rowIds : undefined };
  const listing = async () => expect(await picked(sheet, selector)).toEqual(['long']);
  expect(await longestStretchOf(listing)).toBeLessThan(0.4);
});

test.each([
  ['a filter step', { action_id: 'filter', inputs: { path_conditions: GROUPS } }],
  ['run_if', { action_id: 'filter', inputs: { path_conditions: [] }, run_if: { conditions: GROUPS } }],
  ["a limiter's exclude", limiterStep({ requests: '1', per: 'second', exclude: GROUPS })],
  ["a throttle's exclude", { action_id: 'throttle', inputs: { limit: '1', window: '1min', exclude: GROUPS } }],
])('%s is judged in slices', async (_, step) => {
  const { sheet } = await sheetWithLongRow([step]);
  async function running() {
    await sheet.post('/run-all');
    const [{ cells }] = await sheet.finished();
    expect(cells[sheet.steps[0].id]).toMatchObject({ status: 'complete' });
  }
  expect(await longestStretchOf(running)).toBeLessThan(0.4);
});

test('a long run of accents is broken up before it is sorted, and a short text is left as Unicode has it', () => {
  const accents = (count: number) => `x${'\u0301\u0316'.repeat(count)}`;
  for (const read of [fold, slug]) {
    expect(read(accents(2000))).not.toMatch(/\u0316{31}/);
    expect(read(accents(40))).toBe(accents(40).normalize());
  }
});
