import { join } from 'node:path';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { Cluster, Redis } from 'ioredis';
import type { Logger } from 'pino';
import { startLocalRedis, type Role } from '../local-redis/local-redis';
import { ONE_ATTEMPT, ping } from '../local-redis/probe';
import { RowgateError } from '../plugin/errors';
import type { Connection } from '../store/connection';
import { forbidden, isForbidden } from '../store/redis-errors';
import { inDataDir } from './data-dir';
import type { StoreOptions } from './options';

export interface OpenedRedis {
  connection: Connection;
  /** Stops rowgate's own Redis, so call it after everything that uses the connection has closed. */
  close(): Promise<void>;
}

/** The Redis that the options name, or else rowgate's own. Either is ready for commands when this resolves. */
export async function openRedis(
  { redisUrl, dataDir }: Pick<StoreOptions, 'redisUrl' | 'dataDir'>,
  log: Logger,
  role?: Role,
): Promise<OpenedRedis> {
  if (redisUrl === undefined) return inDataDir(dataDir, (folder) => startLocalRedis(join(folder, 'redis'), log, role));
  const url = parseRedisUrl(redisUrl);
  const client = new Redis(url.href, ONE_ATTEMPT);
  try {
    await ping(client, log);
    // Every script reads the time. Refused there, Redis 7.0 does not say which command the user lacks.
    await client.time();
    return { connection: (await isCluster(client)) ? clusterAround(client) : url.href, close: () => Promise.resolve() };
  } catch (error) {
    if (isForbidden(error as Error)) throw forbidden(error as Error);
    throw new RowgateError(
      'store_unavailable',
      `Cannot use the Redis at ${url.host}: ${(error as Error).message}. ` +
        'Check --redis-url or REDIS_URL, or leave both out and rowgate starts a Redis of its own.',
    );
  } finally {
    client.disconnect();
  }
}

/** Not by INFO, which a user may lack. A Cluster's client cannot do without this command. */
function isCluster(client: Redis): Promise<boolean> {
  return client.cluster('SLOTS').then(
    () => true,
    (error: Error) => (error.name === 'ReplyError' ? false : Promise.reject(error)),
  );
}

/** Never connected itself: the store copies its settings. Every node takes the credentials and TLS of the named one. */
function clusterAround({ options: { host = '', port, username, password, tls, keyPrefix } }: Redis): Cluster {
  const redisOptions = { username, password, tls: tls && acceptingName(host) };
  return new Cluster([{ host, port }], { lazyConnect: true, keyPrefix, redisOptions });
}

/** Nodes are reached by the addresses that they announce. A certificate may be for that, or for the name in the URL. */
function acceptingName(name: string): ConnectionOptions {
  return {
    checkServerIdentity: (address, certificate) =>
      checkServerIdentity(address, certificate) && checkServerIdentity(name, certificate),
  };
}

/** The message never repeats the value: in a malformed URL there is no telling which part is the password. */
function parseRedisUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^rediss?:$/.test(url.protocol) && url.hostname && /^(\/\d*)?$/.test(url.pathname)) return url;
  throw new RowgateError(
    'invalid_value',
    '--redis-url or REDIS_URL must look like redis://host:6379 or rediss://user:password@host:6379/0, ' +
      'with any of % / ? # @ in the password percent-encoded.',
  );
}
