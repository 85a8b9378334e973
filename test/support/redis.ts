import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { onCleanup, tempDir } from './cleanup';
import { until } from './wait';

/** `npm run test:valkey` names another. */
export const REDIS_PROGRAM = process.env.TEST_REDIS_SERVER ?? 'redis-server';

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

/** Records the scripts with `text` in an argument, by connection and on Redis's clock. Use it on a Redis of the test's own. */
export async function watchScripts(url: string, text: string) {
  const client = redisClient(url);
  const monitor = await client.monitor();
  onCleanup(() => monitor.disconnect());
  const scripts: { atMs: number; connection: string }[] = [];
  const echoes = new Set<string>();
  monitor.on('monitor', (seconds: string, [command, ...args]: string[], connection: string) => {
    if (command === 'echo') echoes.add(args[0]);
    if (command === 'evalsha' && args.some((arg) => arg.includes(text)))
      scripts.push({ atMs: Number(seconds) * 1000, connection });
  });
  /** Gives all that have run by now. */
  return async () => {
    const mark = await client.echo(randomUUID());
    await until(() => echoes.has(mark), 'the monitor to catch up');
    return scripts;
  };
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
  const port = await freePort();
  const dir = tempDir();
  let child: ChildProcess;
  const isRunning = () => child.pid !== undefined && child.exitCode === null && child.signalCode === null;

  async function start() {
    let output = '';
    child = spawn(REDIS_PROGRAM, ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', ...args], { cwd: dir });
    child.on('error', (error) => (output += error.message));
    for (const stream of [child.stdout!, child.stderr!]) stream.on('data', (chunk) => (output += chunk));
    await until(() => /ready to accept connections/i.test(output) || !isRunning(), `${REDIS_PROGRAM} to start`);
    if (!isRunning()) throw new Error(`${REDIS_PROGRAM} did not start. \`npm test\` installs it.\n${output}`);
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

/** Ways in which a Redis stays up and refuses writes, by its error's code. Each gives the function that ends it. */
export const REFUSE_WRITES = {
  async NOREPLICAS(redis: TestRedis) {
    const client = redisClient(redis.url);
    await client.config('SET', 'min-replicas-to-write', 1);
    return () => client.config('SET', 'min-replicas-to-write', 0);
  },
  /** A snapshot fails, as on a full disk, because a folder is in its file's place. */
  async MISCONF(redis: TestRedis) {
    const [client, path] = [redisClient(redis.url), join(redis.dir, 'dump.rdb')];
    rmSync(path, { force: true });
    mkdirSync(path);
    await client.config('SET', 'save', '3600 1000000');
    await client.bgsave('SCHEDULE');
    await until(async () => (await client.info('persistence')).includes('bgsave_status:err'), 'the snapshot to fail');
    return () => client.config('SET', 'save', '').then(() => rmSync(path, { recursive: true }));
  },
  async READONLY(redis: TestRedis) {
    // A primary that never answers, so that the data stays.
    const primary = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
    onCleanup(() => void primary.close());
    await once(primary, 'listening');
    const client = redisClient(redis.url);
    await client.replicaof('127.0.0.1', (primary.address() as AddressInfo).port);
    return () => client.replicaof('NO', 'ONE');
  },
};

/** A real three-node Redis Cluster on loopback, with every slot served. */
export async function startCluster(): Promise<TestRedis[]> {
  const slotRanges = [
    [0, 5460],
    [5461, 10922],
    [10923, 16383],
  ];
  const nodes: TestRedis[] = [];
  const clients: Redis[] = [];
  for (const [first, last] of slotRanges) {
    const busPort = await freePort();
    const node = await startRedis(['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`]);
    const client = redisClient(node.url);
    await client.call('CLUSTER', 'ADDSLOTSRANGE', first, last);
    for (const earlier of clients) await earlier.call('CLUSTER', 'MEET', '127.0.0.1', node.port, busPort);
    nodes.push(node);
    clients.push(client);
  }
  for (const client of clients) {
    await until(async () => (await client.cluster('INFO')).includes('cluster_state:ok'), 'the cluster to form');
  }
  return nodes;
}
