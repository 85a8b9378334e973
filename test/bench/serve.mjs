import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CLI } from './build.mjs';

const KEY = 'bench-key-of-no-importance';
const ROWS_PER_REQUEST = 1000;

/** Starts Node on a script, and ends it with this process. */
export function spawnNode(args, env = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'ignore'] });
  process.on('exit', () => child.kill('SIGKILL'));
  return child;
}

/** A folder that is removed as this process ends. */
export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'rowgate-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** `rowgate serve` in a process of its own. */
export async function startServe(redisUrl) {
  const child = spawnNode([CLI, 'serve', '--port', '0', '--redis-url', redisUrl], { ROWGATE_API_KEY: KEY });
  const [origin] = /http:\/\/[\d.:]+/.exec(String((await once(child.stdout, 'data'))[0]));

  async function call(method, path, body) {
    const headers = { authorization: `Bearer ${KEY}` };
    const reply = await (
      await fetch(`${origin}/api/v1${path}`, { method, headers, body: JSON.stringify(body) })
    ).json();
    if (reply.status !== 200) throw new Error(`${method} ${path}: ${reply.message}`);
    return reply.data;
  }

  /** A workflow of `rate_limiter` and `http_api_call`, paused. */
  async function pausedChain(rate, endpoint, method = 'POST') {
    const { workflow_id: id } = await call('POST', '/workflows', { name: 'bench' });
    const sheet = `/workflows/${id}/sheets/${id}`;
    const limiter = `${sheet}/actions/rate_limiter_1`;
    await call('POST', `${sheet}/inputs`, [{ name: 'n', type: 'number' }]);
    for (const action_id of ['rate_limiter', 'http_api_call'])
      await call('POST', `${sheet}/actions/add`, { action_id });
    await call('PATCH', limiter, rate);
    const inputs = { method, endpoint, ...(method === 'POST' && { body: [{ name: 'n', value: '{{input.n}}' }] }) };
    await call('PATCH', `${sheet}/actions/http_api_call_1`, { inputs });
    await call('POST', `${limiter}/pause`);
    return { workflow: `/workflows/${id}`, sheet, limiter };
  }

  async function addBacklog(sheet, count) {
    for (let added = 0; added < count; added += ROWS_PER_REQUEST) {
      const rows = Array.from({ length: Math.min(count - added, ROWS_PER_REQUEST) }, (_, n) => ({ n }));
      await call('POST', `${sheet}/rows`, { rows, run_after_add: 'all' });
    }
  }

  return { pid: child.pid, origin, call, pausedChain, addBacklog };
}
