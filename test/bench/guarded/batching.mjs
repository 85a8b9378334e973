// A chain that imports numbered rows into an API behind express-rate-limit, with the API's exact number typed.
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { startServe } from '../serve.mjs';
import { JITTER_MS } from './destination.mjs';
import { between, listen } from './guards.mjs';

const ROWS_PER_REQUEST = 1000;
const POLL_MS = 100;

/** One row in a hundred is bad, at a place that differs from one hundred to the next. */
export const isBad = (n) => n % 100 === (Math.floor(n / 100) * 37 + 11) % 100;

/** Each takes a call's rows, and gives the reply's status and body, and the rows that it has stored. */
export const ANSWERS = {
  rowByRow(rows) {
    const stored = rows.filter(({ n }) => !isBad(n));
    const errors = rows.filter(({ n }) => isBad(n)).map(({ n }) => ({ n, message: 'bad address' }));
    return { status: 200, body: { results: stored.map(({ n }) => ({ n, id: `c${n}` })), errors }, stored };
  },
  allOrNothing(rows) {
    if (!rows.some(({ n }) => isBad(n))) return ANSWERS.rowByRow(rows);
    return { status: 422, body: { message: 'bad address' }, stored: [] };
  },
};

async function startApi(max, answer) {
  const api = { acceptedAt: [], refused: 0, timesStored: new Map() };
  const handler = (_, response) => {
    api.refused++;
    response.sendStatus(429);
  };
  const app = express().use(
    (_request, _response, next) => setTimeout(next, between(0, JITTER_MS)),
    rateLimit({ windowMs: 1000, limit: max, handler }),
    express.json({ limit: '4mb' }),
    (request, response) => {
      api.acceptedAt.push(performance.now());
      const { status, body, stored } = answer(request.body.inputs);
      for (const { n } of stored) api.timesStored.set(n, (api.timesStored.get(n) ?? 0) + 1);
      response.status(status).json(body);
    },
  );
  return Object.assign(api, { origin: `http://127.0.0.1:${await listen(app)}` });
}

function callInputs(size) {
  const item = { n: '{{input.n}}', properties: { email: 'person{{input.n}}@example.com' } };
  if (!size) return { body: null, body_json: { inputs: [item] } };
  return {
    ...{ body: null, body_json: { inputs: '{{batch.items}}' }, batch_size: String(size), batch_item: item },
    ...{ batch_results: 'results', batch_errors: 'errors' },
    ...{ batch_row_id: '{{input.n}}', batch_result_id: 'n', batch_error_id: 'n' },
  };
}

/** Lets the rows go once all of them wait. With no `size`, each has a call of its own. */
export async function startImport({ url, max, size, rowCount, answer }) {
  const [api, { pid, call, pausedChain }] = await Promise.all([startApi(max, answer), startServe(url)]);
  const { sheet, limiter } = await pausedChain({ inputs: { requests: String(max), per: 'second' } }, api.origin);
  await call('PATCH', `${sheet}/actions/http_api_call_1`, { inputs: callInputs(size) });
  for (let first = 0; first < rowCount; first += ROWS_PER_REQUEST) {
    const rows = Array.from({ length: Math.min(rowCount - first, ROWS_PER_REQUEST) }, (_, n) => ({ n: first + n }));
    await call('POST', `${sheet}/rows`, { rows, run_after_add: 'all' });
  }
  while ((await call('GET', `${limiter}/limiter`)).waiting < rowCount) await sleep(POLL_MS);
  await call('POST', `${limiter}/resume`);

  async function untilDone() {
    while ((await call('GET', `${sheet}/summary`)).rows.running > 0) await sleep(POLL_MS);
  }

  /** Sets each row's end in the sheet against what the API has stored. */
  async function mistakes() {
    let [wrong, notOnce] = [rowCount, 0];
    for (let page_no = 1; (page_no - 1) * 200 < rowCount; page_no++) {
      const { rows } = await call('POST', `${sheet}/rows/list`, { page_no, page_size: 200 });
      for (const { inputs, cells } of rows) {
        const { status, outputs, error } = cells.http_api_call_1;
        const n = Number(inputs.n);
        if (isBad(n) ? error?.includes('bad address') : status === 'complete' && outputs.id === `c${n}`) wrong--;
        if (!isBad(n) && api.timesStored.get(n) !== 1) notOnce++;
      }
    }
    return { 'rows with a wrong result': wrong, 'good rows not stored once': notOnce };
  }

  return { api, pid, untilDone, mistakes, pause: () => call('POST', `${limiter}/pause`) };
}

/** Calls a second, from the first to the last of those that came between two times. */
export function callRate(times, from, to) {
  const inside = times.filter((at) => at >= from && at < to);
  return inside.length < 2 ? 0 : (1000 * (inside.length - 1)) / (inside.at(-1) - inside[0]);
}
