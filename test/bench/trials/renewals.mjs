// What renewing an OAuth token costs of the rate, measured at the destination, which is this process.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gapsOf, WARM_UP_MS } from '../measure.mjs';
import { FULL_RATE, GAP_MS } from '../pacers.mjs';
import { startServe } from '../serve.mjs';

const TOKEN_REPLY_MS = 300;

export const cases = [{ label: 'one token' }, { label: 'tokens of 4 s', lifeSeconds: 4 }];

export async function run({ url, lifeSeconds, isShort }) {
  const windowMs = isShort ? 6000 : 30_000;
  const arrivals = [];
  /** By token, which is its number. The refresh token that comes with it has the same. */
  const issuedAt = [];
  let refused = 0;
  const server = createServer(async (request, response) => {
    const now = performance.now();
    const body = await text(request);
    if (request.url === '/token') {
      if (new URLSearchParams(body).get('refresh_token') !== `refresh-${issuedAt.length}`) throw new Error('Reused.');
      const number = issuedAt.push(now);
      await sleep(TOKEN_REPLY_MS);
      const token = { access_token: `access-${number}`, refresh_token: `refresh-${number}`, expires_in: lifeSeconds };
      return response.end(JSON.stringify(token));
    }
    const ageMs = now - issuedAt[request.headers.authorization.split('-')[1] - 1];
    const isLive = ageMs < (lifeSeconds ?? Infinity) * 1000;
    if (isLive) arrivals.push(now);
    else refused++;
    response.writeHead(isLive ? 200 : 401).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;

  process.env.ROWGATE_SECRET_SEED = 'refresh-0';
  const { call, pausedChain, addBacklog } = await startServe(url);
  const { sheet, limiter } = await pausedChain(FULL_RATE, `${origin}/rows`);
  const oauth = { token_url: `${origin}/token`, client_id: 'bench', refresh_token: '{{secret.SEED}}' };
  await call('PATCH', `${sheet}/actions/http_api_call_1`, { inputs: { oauth } });
  await addBacklog(sheet, (2 * (WARM_UP_MS + windowMs)) / GAP_MS);
  await call('POST', `${limiter}/resume`);
  await sleep(WARM_UP_MS);
  const from = performance.now();
  await sleep(windowMs);

  const measured = arrivals.filter((at) => at >= from);
  return {
    'rate used, %': (100 * GAP_MS * (measured.length - 1)) / (measured.at(-1) - measured[0]),
    'longest gap, ms': Math.max(...gapsOf(measured)),
    renewals: issuedAt.filter((at) => at >= from).length,
    '401s': refused,
  };
}
