import { Redis, type Cluster, type RedisOptions } from 'ioredis';
import { invalidValue, refusal } from '../plugin/errors';
import { isRecord } from '../plugin/values';
import { isWrongServer, refusesWrites } from './redis-errors';

/** A URL, ioredis options, or an ioredis client or cluster. A client lends its settings only, and is left open. */
export type Connection = string | RedisOptions | Redis | Cluster;
export type Client = Redis | Cluster;

/** Short and constant: after an outage a live process must be back before its leases are given away. */
const RECONNECT_MS = 100;
/** What ioredis takes for: reconnect, and send the command again. */
const AND_RESEND = 2;

/** Not `instanceof`: the caller's ioredis may be another copy than ours. */
const isClient = (connection: Connection): connection is Client => isRecord(connection) && 'duplicate' in connection;

export function checkConnection(connection: Connection): void {
  if (isRecord(connection)) return;
  if (typeof connection === 'string' && /^(rediss?:\/\/|\/)/.test(connection)) return;
  // The value is not quoted, as it may hold a password.
  const rule = 'a redis:// or rediss:// URL, ioredis options, or an ioredis client';
  throw refusal([invalidValue('connection', rule, `another ${typeof connection}`)]);
}

/** A client that never connects. Given a URL itself, ioredis would let its query override the options set here. */
const settingsOf = (url: string): Redis => new Redis(url, { lazyConnect: true });

/** ioredis cannot prefix the keys that scripts build, so the store puts the caller's `keyPrefix` into its own. */
export function keyPrefixOf(connection: Connection): string {
  if (typeof connection === 'string') return keyPrefixOf(settingsOf(connection));
  return (isClient(connection) ? connection.options.keyPrefix : connection.keyPrefix) ?? '';
}

/**
 * A `patient` client queues and resends commands until Redis is back, as BullMQ requires. Any other fails them when
 * the connection drops, because sending a script again after a lost reply would run it twice.
 * Once `isClosed`, neither the client nor a duplicate of it tries to connect again.
 */
export function connect(connection: Connection, patient: boolean, isClosed = () => false): Client {
  const retryStrategy = () => (isClosed() ? null : RECONNECT_MS);
  const shared = { keyPrefix: '', lazyConnect: false, enableOfflineQueue: true, enableAutoPipelining: false };
  const perNode = {
    maxRetriesPerRequest: patient ? null : 0,
    commandTimeout: undefined,
    disconnectTimeout: 100,
    // The check needs INFO, which a user may lack. A Redis that is still loading says so to each command anyway.
    enableReadyCheck: false,
  };
  // A Cluster needs none of this: it finds a new primary by itself.
  const reconnectOnError = patient ? (error: Error) => refusesWrites(error) && AND_RESEND : isWrongServer;
  const options = { ...shared, ...perNode, retryStrategy, reconnectOnError };
  if (typeof connection === 'string') return settingsOf(connection).duplicate(options);
  // After a fail-over under Sentinel, the old primary takes writes for some seconds more, and then loses them. The
  // detector leaves it at once. A client holds `false` whether or not its owner asked for that, so it gets one too.
  const detecting = { failoverDetector: true };
  if (!isClient(connection)) return new Redis({ ...detecting, ...connection, ...options });
  if (!connection.isCluster) return (connection as Redis).duplicate({ ...detecting, ...options });
  const cluster = connection as Cluster;
  return cluster.duplicate([], {
    ...shared,
    scaleReads: 'master',
    clusterRetryStrategy: retryStrategy,
    retryDelayOnFailover: patient ? RECONNECT_MS : 0,
    redisOptions: { ...cluster.options.redisOptions, ...perNode, keyPrefix: '' },
  });
}
