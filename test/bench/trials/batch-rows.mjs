// The rows a second that batches give under one limit, beside the same chain with none.
import { setTimeout as sleep } from 'node:timers/promises';
import { ANSWERS, callRate, startImport } from '../guarded/batching.mjs';
import { WARM_UP_MS, WINDOW_MS } from '../measure.mjs';

const MAX = 10;

export const cases = [{ label: '100 rows a call, 10 calls a second', size: 100 }];

async function rateWithNoBatches(url, windowMs) {
  const rowCount = (2 * MAX * (WARM_UP_MS + windowMs)) / 1000;
  const { api, pause } = await startImport({ url, max: MAX, rowCount, answer: ANSWERS.allOrNothing });
  const from = performance.now() + WARM_UP_MS;
  await sleep(WARM_UP_MS + windowMs);
  await pause();
  return callRate(api.acceptedAt, from, from + windowMs);
}

export async function run({ url, size, isShort }) {
  const rowCount = isShort ? 1000 : 20_000;
  const singly = await rateWithNoBatches(url, isShort ? 1000 : WINDOW_MS);
  const { api, untilDone, mistakes } = await startImport({ url, max: MAX, size, rowCount, answer: ANSWERS.rowByRow });
  await untilDone();
  // The time runs until the last result is saved, and the last call takes up a gap like any other.
  const endAt = Math.max(performance.now(), api.acceptedAt.at(-1) + 1000 / MAX);
  const rate = (1000 * rowCount) / (endAt - api.acceptedAt[0]);
  return {
    'rows a second': rate,
    'with no batches': singly,
    'times as many': rate / singly,
    calls: api.acceptedAt.length,
    '429s': api.refused,
    ...(await mistakes()),
  };
}
