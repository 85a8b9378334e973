// Limiters at 25 a second that each make a real HTTP call, measured at the destination, which is this process.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { info, recorder, ROWS_EACH } from '../measure.mjs';
import { FULL_RATE, times } from '../pacers.mjs';
import { spawnNode, startServe } from '../serve.mjs';

const PEER = fileURLToPath(new URL('../peer-sender.mjs', import.meta.url));

export const cases = [1, 20, 40, 100, 200].flatMap((count) =>
  ['rowgate', 'bullmq'].map((contender) => ({ label: `${count} x ${contender}`, count, contender })),
);

async function sendThroughServer(url, origin, count) {
  const { call, pausedChain } = await startServe(url);
  const chains = [];
  for (let index = 0; index < count; index++) {
    chains.push(await pausedChain(FULL_RATE, `${origin}/${index}`));
    await call('POST', `${chains[index].sheet}/rows`, { rows: times(ROWS_EACH, (n) => ({ n })), run_after_add: 'all' });
  }
  for (const { limiter } of chains) await call('POST', `${limiter}/resume`);
}

export async function run({ url, redis, count, contender }) {
  const { onCall, figures } = recorder(count);
  const server = createServer((request, response) => {
    if (request.url !== '/') onCall(Number(request.url.slice(1)));
    request.resume().on('end', () => response.end('{"ok":true}'));
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  // A destination that has never served a call is slow with its first, which is no fault of the sender.
  for (let call = 0; call < 200; call++) await (await fetch(origin, { method: 'POST', body: '{}' })).text();

  if (contender === 'rowgate') await sendThroughServer(url, origin, count);
  else spawnNode([PEER, contender, url, origin, String(count)]);
  return { ...(await figures()), connections: (await info(redis, 'connected_clients')) - 1 };
}
