// What one call costs Redis in three everyday cases, with the rows already waiting. The destination is this process.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../guarded/guards.mjs';
import { redisWorkOver, WARM_UP_MS } from '../measure.mjs';
import { FULL_RATE, PACERS, RATE } from '../pacers.mjs';
import { startServe } from '../serve.mjs';

const ANSWER_AFTER_MS = 100;
const LENGTH_MS = 10_000;
const SHORT_LENGTH_MS = 3000;
/** Rows for this long are left over, so that no limiter runs dry while it is measured. */
const SPARE_MS = 4000;

export const cases = [
  { label: 'shared: 3 members of 100 a second', kind: 'shared', count: 3, rate: 100 },
  { label: 'slow: 200 limiters at 1 a second', kind: 'slow', count: 200, rate: 200 },
  { label: 'rows: 20 workflows at 25 a second', kind: 'rows', count: 20, rate: 20 * RATE },
];

async function startWorkflows({ call, pausedChain, addBacklog }, { count, rows, onCall }, settings) {
  const destination = createServer((request, response) => {
    onCall();
    request.resume();
    setTimeout(() => response.end('{"ok":true}'), ANSWER_AFTER_MS);
  });
  const endpoint = `http://127.0.0.1:${await listen(destination)}/`;
  const chains = [];
  while (chains.length < count) chains.push(await pausedChain(settings, endpoint));
  for (const { sheet } of chains) await addBacklog(sheet, rows);
  // Rows that are still on their way into a lane would add to the cost of the calls.
  for (const { limiter } of chains) while ((await call('GET', `${limiter}/limiter`)).waiting < rows) await sleep(50);
  for (const { limiter } of chains) await call('POST', `${limiter}/resume`);
}

const STARTS = {
  async shared(load) {
    const serve = await startServe(load.url);
    await serve.call('PUT', '/shared-limits/bench', { rules: [{ max: load.rate, per: 'second' }] });
    await startWorkflows(serve, load, { inputs: { shared_limit: 'bench' } });
  },
  slow: (load) => PACERS.rowgate({ ...load, rate: { inputs: { requests: '1', per: 'second' } } }),
  rows: async (load) => startWorkflows(await startServe(load.url), load, FULL_RATE),
};

export async function run({ url, redis, kind, count, rate, isShort, askedMs }) {
  const lengthMs = askedMs ?? (isShort ? SHORT_LENGTH_MS : LENGTH_MS);
  const rows = Math.ceil((rate * (WARM_UP_MS + lengthMs + SPARE_MS)) / 1000 / count);
  let calls = 0;
  await STARTS[kind]({ url, count, rate, rows, onCall: () => calls++ });
  await sleep(WARM_UP_MS);
  calls = 0;
  const { ms, cpuMs, scripts, commands } = await redisWorkOver(redis, lengthMs);
  return {
    "Redis's CPU for a call, µs": (1000 * cpuMs) / calls,
    'scripts for a call': scripts / calls,
    'commands for a call': commands / calls,
    'rate used, %': (100 * calls) / ((rate * ms) / 1000),
  };
}
