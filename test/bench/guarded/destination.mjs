// A guard behind a network's jitter, and the record of what it answered.
import { Agent, createServer, request as send } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { between, GUARDS, listen } from './guards.mjs';

export const JITTER_MS = 20;

/** `calls` gets {at, member, isAccepted, amount} for each call. `at` counts from the first, which `begun` awaits. */
export async function startDestination(guardName, limit) {
  const guard = await GUARDS[guardName](limit);
  // A kept connection that nginx closes as it reloads would lose a call.
  const agent = new Agent({ keepAlive: guardName !== 'nginx' });
  const forward = (path) =>
    new Promise((resolve, reject) => {
      send({ host: '127.0.0.1', port: guard.port, path, agent }, resolve).on('error', reject).end();
    });
  const calls = [];
  let [firstAt, begin] = [];
  const begun = new Promise((resolve) => (begin = resolve));

  const server = createServer(async (request, response) => {
    await sleep(between(0, JITTER_MS));
    const sentAt = performance.now();
    firstAt ??= sentAt;
    begin();
    const reply = await forward(request.url);
    const { 'bench-tokens': amount = 1, ...headers } = reply.headers;
    for (const name of ['connection', 'keep-alive', 'transfer-encoding']) delete headers[name];
    const isAccepted = reply.statusCode === 200;
    calls.push({ at: sentAt - firstAt, member: request.url.slice(1), isAccepted, amount: Number(amount) });
    const body = await buffer(reply);
    response.writeHead(reply.statusCode, headers).end(body);
  });
  return { origin: `http://127.0.0.1:${await listen(server)}`, calls, begun, setMax: guard.setMax };
}
