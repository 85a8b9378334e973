import { RowgateError } from '../../plugin/errors';
import { connect, keyPrefixOf, type Connection } from '../../store/connection';

/**
 * Keeps a second process off a run, where both would store the file's rows and so send each one twice.
 * The lock is a subscription: Redis ends it with the connection, so a killed process leaves nothing to wait out.
 * Resolves to the function that lets go.
 */
export async function lockRun(connection: Connection, namespace: string): Promise<() => void> {
  const [subscriber, counter] = [connect(connection, true), connect(connection, true)];
  for (const client of [subscriber, counter]) client.on('error', () => {});
  try {
    // Channels are shared by all the databases of a Redis, unlike the run's keys.
    const database = ('db' in subscriber.options && subscriber.options.db) || 0;
    const channel = `${keyPrefixOf(connection)}rowgate:{${namespace}}:owner:${database}`;
    await subscriber.subscribe(channel);
    const [, subscribers] = (await counter.pubsub('NUMSUB', channel)) as [string, number];
    if (subscribers > 1) {
      throw new RowgateError('run_in_use', 'Another rowgate is working on this run. Let it finish, or stop it first.');
    }
    return () => subscriber.disconnect();
  } catch (error) {
    subscriber.disconnect();
    throw error;
  } finally {
    counter.disconnect();
  }
}
