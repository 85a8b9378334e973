import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { Redis } from 'ioredis';
import { onCleanup, tempDir } from './cleanup';
import { until } from './wait';

/** The Redis that all tests share. Never flush, fill or stop it: use `startRedis` for that. */
export const redisUrl = (): string => process.env.TEST_REDIS_URL!;

export const freshNamespace = (): string => `test-${randomUUID().slice(0, 13)}`;

/** The shared Redis with an unused namespace, in the shape that the library and the server take. */
export const freshStore = () => ({ connection: redisUrl(), namespace: freshNamespace() });

/** A client that is closed at cleanup. It reconnects quietly, because tests kill servers on purpose. */
export function redisClient(url = redisUrl()): Redis {
  const client = new Redis(url).on('error', () => {});
  onCleanup(() => client.disconnect());
  return client;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/**
 * A private Redis on loopback, killed at cleanup. It keeps nothing on disk unless `args` has `--appendonly yes`.
 * After `kill`, `start` brings it back on the same port with the same folder.
 */
export async function startRedis(args: string[] = []) {
  const program = process.env.TEST_REDIS_SERVER ?? 'redis-server';
  const port = await freePort();
  const dir = tempDir();
  let child: ChildProcess;
  const isRunning = () => child.pid !== undefined && child.exitCode === null && child.signalCode === null;

  async function start() {
    let output = '';
    child = spawn(program, ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', ...args], { cwd: dir });
    child.on('error', (error) => (output += error.message));
    for (const stream of [child.stdout!, child.stderr!]) stream.on('data', (chunk) => (output += chunk));
    await until(() => /ready to accept connections/i.test(output) || !isRunning(), `${program} to start`);
    if (!isRunning()) throw new Error(`${program} did not start. \`npm test\` installs it.\n${output}`);
  }

  async function kill(signal: NodeJS.Signals = 'SIGKILL') {
    if (!isRunning()) return;
    child.kill(signal);
    await once(child, 'exit');
  }

  onCleanup(kill);
  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    dir,
    start,
    kill,
    restart: () => kill().then(start),
    /** For signals that do not end it: SIGSTOP and SIGCONT. */
    signal: (signal: NodeJS.Signals) => child.kill(signal),
  };
}

export type TestRedis = Awaited<ReturnType<typeof startRedis>>;
