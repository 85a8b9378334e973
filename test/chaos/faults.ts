/** Three `rowgate serve` processes, each behind a proxy to one Redis, and the faults that can befall them. */
import { setTimeout as sleep } from 'node:timers/promises';
import { DURABLE } from '../faults/rig';
import { epochMs } from '../support/arrivals';
import { spawnServe } from '../support/process';
import { startProxy, type RedisProxy } from '../support/proxy';
import { startRedis } from '../support/redis';
import type { Fault } from './checker';

export const PROCESSES = 3;
/** Long enough to see a take-over with no other fault in its way. */
const CALM_MS = 5500;
/** A process is back this long after its connection could be. */
const RECONNECT_MS = 300;

/** One round of faults. Each round is shuffled, so even a short run meets every kind. */
export const ROUND = [
  ...['kill', 'kill', 'freeze', 'freeze', 'redis restart'],
  ...['cut connections', 'lost reply', '429', '500', '500'],
];

export interface Plan {
  kind: string;
  /** Numbers from 0 to 1. */
  target: number;
  size: number;
}

export async function startVictims(refuse: (target: number, status: number, count: number) => void) {
  const redis = await startRedis(DURABLE);
  const faults: Fault[] = [];
  let started = 0;

  async function spawn(proxy: RedisProxy) {
    const name = `process-${started++}`;
    const server = await spawnServe(['--redis-url', proxy.url], { env: { ROWGATE_SECRET_PROCESS: name } });
    return { ...server, name, proxy, thawed: Promise.resolve() };
  }
  const servers = await Promise.all(Array.from({ length: PROCESSES }, async () => spawn(await startProxy(redis.url))));

  async function during(kind: string, hit: typeof servers, afterMs: number, act: () => unknown) {
    const fromMs = epochMs();
    await act();
    faults.push({ kind, processes: hit.map(({ name }) => name), fromMs, toMs: epochMs() + afterMs });
  }

  /** A freeze goes on beside the faults that follow it. The others end before this resolves. */
  async function inflict({ kind, target, size }: Plan) {
    const index = Math.floor(target * PROCESSES);
    const server = servers[index];
    if (kind === '429' || kind === '500') {
      return during(kind, [], 0, () => refuse(target, Number(kind), Math.ceil(size * 4)));
    }
    if (kind === 'redis restart') {
      return during(kind, servers, RECONNECT_MS, async () => {
        await redis.kill();
        await sleep(size * 2000);
        await redis.start();
      });
    }
    await server.thawed;
    if (!server.isRunning()) throw new Error(`${server.name} ended by itself:\n${server.output.stderr.slice(-2000)}`);
    if (kind === 'cut connections') return during(kind, [server], RECONNECT_MS, server.proxy.cut);
    if (kind === 'lost reply') {
      return during(kind, [server], RECONNECT_MS, () => server.proxy.loseReply(/"result"/, 'cut'));
    }
    if (kind === 'freeze') {
      server.thawed = during(kind, [server], 0, async () => {
        server.signal('SIGSTOP');
        await sleep(size ** 2 * 6000);
        server.signal('SIGCONT');
      });
      return;
    }
    await during(kind, [server], 0, () => server.stop('SIGKILL'));
    [servers[index]] = await Promise.all([spawn(server.proxy), size < 0.4 && sleep(CALM_MS)]);
  }

  return { servers, faults, inflict, thawed: () => Promise.all(servers.map((server) => server.thawed)) };
}
