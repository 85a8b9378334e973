// Members that share one typed limit, each with its number of rows in `backlogs`. Member n calls `${origin}/n`.
// A sender sets its members up, and gives {start, stop}.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Bottleneck from 'bottleneck';
import { Redis } from 'ioredis';
import { CLI } from '../build.mjs';
import { times } from '../pacers.mjs';
import { spawnNode, startServe, tempFolder } from '../serve.mjs';
import { MEAN_TOKENS } from './guards.mjs';

const PEER_CALLS_AT_ONCE = 16;
const PEER_RETRY_MS = 1000;

let serving;

export const SENDERS = {
  /** The last member is a `rowgate run`, and the others are workflows of one `rowgate serve`. */
  async rowgate({ url, name, origin, backlogs, typed }) {
    const members = backlogs.length;
    const { call, pausedChain, addBacklog } = await (serving ??= startServe(url));
    const [limit, inputs] = [`/shared-limits/${name}`, { shared_limit: name }];
    const tokens = typed.of && { of: typed.of, read_from: 'usage.total_tokens' };
    await call('PUT', limit, { rules: [{ max: typed.max, per: `${typed.seconds}s`, ...tokens }] });
    await call('POST', `${limit}/pause`);
    for (let member = 1; member < members; member++) {
      const { sheet, limiter } = await pausedChain({ inputs }, `${origin}/${member}`, 'GET');
      await addBacklog(sheet, backlogs[member - 1]);
      await call('POST', `${limiter}/resume`);
    }

    const [workflowPath, rowsPath] = ['workflow.json', 'rows.csv'].map((file) => join(tempFolder(), file));
    const steps = [
      { action_id: 'rate_limiter', inputs },
      { action_id: 'http_api_call', inputs: { method: 'GET', endpoint: `${origin}/${members}` } },
    ];
    writeFileSync(workflowPath, JSON.stringify({ name, steps }));
    writeFileSync(rowsPath, ['n', ...times(backlogs.at(-1), String)].join('\n'));
    const run = spawnNode([CLI, 'run', workflowPath, rowsPath, '--redis-url', url]);
    while ((await call('GET', limit)).status.members.filter((one) => one.waiting).length < members) {
      if (run.exitCode !== null) throw new Error(`rowgate run ended with the code ${run.exitCode}.`);
      await sleep(100);
    }
    return {
      start: () => call('POST', `${limit}/resume`),
      stop: () => call('POST', `${limit}/pause`).then(() => run.kill()),
    };
  },

  /** No shared limit: one workflow, with the number typed into its `rate_limiter`. */
  async plain({ url, origin, backlogs: [rows], typed }) {
    const { call, pausedChain, addBacklog } = await (serving ??= startServe(url));
    const inputs = { requests: String(typed.max), per: { 1: 'second', 60: 'minute' }[typed.seconds] };
    const { sheet, limiter } = await pausedChain({ inputs }, `${origin}/1`, 'GET');
    // `rows` is for half of the slots, and this workflow takes them all.
    await addBacklog(sheet, 2 * rows);
    return { start: () => call('POST', `${limiter}/resume`), stop: () => call('POST', `${limiter}/pause`) };
  },

  /** One workflow with a lane for each customer. Customer n has the rows of member n, and the rate `plans[n]`. */
  async keyed({ url, name, origin, backlogs, typed: { max, seconds, usualPlan, plans } }) {
    const { call, pausedChain } = await (serving ??= startServe(url));
    const per = `${seconds}s`;
    const rules = [
      { max, per },
      { max: usualPlan, per, per_key: true, max_by_key: plans },
    ];
    await call('PUT', `/shared-limits/${name}`, { rules });
    const inputs = { shared_limit: name, key: '{{input.n}}' };
    const { sheet, limiter } = await pausedChain({ inputs }, `${origin}/{{input.n}}`, 'GET');
    for (const [index, count] of backlogs.entries()) {
      await call('POST', `${sheet}/rows`, { rows: times(count, () => ({ n: index + 1 })), run_after_add: 'all' });
    }
    return { start: () => call('POST', `${limiter}/resume`), stop: () => call('POST', `${limiter}/pause`) };
  },

  /** At its best: one limit on Redis for all members, evenly paced. It cannot read a cost, so it is told the mean. */
  async bottleneck({ url, name, origin, backlogs, typed }) {
    const cost = typed.of ? MEAN_TOKENS : 1;
    const minTime = Math.ceil((typed.seconds * 1000 * cost) / typed.max);
    const limiters = backlogs.map(() => {
      const connection = new Bottleneck.IORedisConnection({ client: new Redis(url) });
      return new Bottleneck({ id: name, connection, minTime });
    });
    await Promise.all(limiters.map((limiter) => limiter.ready()));

    let isStopped = false;
    async function keepCalling(limiter, member) {
      while (!isStopped) {
        const reply = await limiter.schedule(() => fetch(`${origin}/${member}`));
        await reply.arrayBuffer();
        if (reply.status === 429) await sleep(reply.headers.get('retry-after') * 1000 || PEER_RETRY_MS);
      }
    }
    return {
      start: () =>
        limiters.map((limiter, index) =>
          times(Math.min(PEER_CALLS_AT_ONCE, backlogs[index]), () => keepCalling(limiter, index + 1)),
        ),
      stop: () => (isStopped = true),
    };
  },
};
