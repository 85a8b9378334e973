// What a server with no work asks of Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { redisWorkOver, WARM_UP_MS } from '../measure.mjs';
import { startServe } from '../serve.mjs';

export const cases = [{ label: 'an idle server' }];

export async function run({ url, redis, isShort, askedMs }) {
  await startServe(url);
  await sleep(WARM_UP_MS);
  const { ms, scripts, commands } = await redisWorkOver(redis, askedMs ?? (isShort ? 3000 : 10_000));
  return { 'commands a second': (1000 * commands) / ms, 'scripts a second': (1000 * scripts) / ms };
}
