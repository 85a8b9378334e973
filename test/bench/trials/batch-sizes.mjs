// How large a batch can be at 25 calls a second before the server falls behind, and whether a backlog costs it memory.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { ANSWERS, startImport } from '../guarded/batching.mjs';
import { WARM_UP_MS, WINDOW_MS } from '../measure.mjs';

const MAX = 25;

export const cases = [
  ...[25, 50, 100, 200, 400].map((size) => ({ label: `${size} rows a call`, size })),
  { label: '100 rows a call, 5 times the backlog', size: 100, backlogs: 5 },
];

const residentMiB = (pid) => execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' }) / 1024;

export async function run({ url, size, backlogs = 1, isShort }) {
  const [warmUpMs, windowMs] = isShort ? [0, 1000] : [WARM_UP_MS, WINDOW_MS];
  const rowCount = Math.ceil((backlogs * size * MAX * (warmUpMs + windowMs + 500)) / 1000);
  const { api, pid } = await startImport({ url, max: MAX, size, rowCount, answer: ANSWERS.rowByRow });
  await sleep(warmUpMs);
  const before = { at: performance.now(), calls: api.acceptedAt.length, rows: api.timesStored.size };
  await sleep(windowMs);
  const seconds = (performance.now() - before.at) / 1000;
  return {
    'calls used, %': (100 * (api.acceptedAt.length - before.calls)) / seconds / MAX,
    'rows stored a second': (api.timesStored.size - before.rows) / seconds,
    '429s': api.refused,
    backlog: rowCount,
    "server's memory, MiB": residentMiB(pid),
  };
}
