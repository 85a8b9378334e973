import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Logger } from 'pino';

export const POLL_MS = 20;
const ANSWER_TIMEOUT_MS = 5000;

/** Options for a client that reports a fault at once instead of reconnecting. */
export const ONE_ATTEMPT = {
  lazyConnect: true,
  enableReadyCheck: false,
  retryStrategy: null,
  connectTimeout: ANSWER_TIMEOUT_MS,
  commandTimeout: ANSWER_TIMEOUT_MS,
  disconnectTimeout: 0,
} as const;

/** Connects a `ONE_ATTEMPT` client and waits for as long as Redis is loading its data. Rejects with the first cause. */
export async function ping(client: Redis, log: Logger): Promise<void> {
  // ioredis rejects commands with "Connection is closed" and tells the reason only to this listener.
  const fault = new Promise<never>((_, reject) => client.on('error', reject));
  const isLoading = () =>
    Promise.race([fault, client.ping()]).then(
      () => false,
      (error: Error) => error.message.startsWith('LOADING') || Promise.reject(error),
    );
  if (!(await isLoading())) return;
  log.info('Waiting for Redis to load its data');
  while (await isLoading()) await sleep(POLL_MS);
}

/** Whether a process holds this Unix socket. One that was killed leaves a file that refuses connections. */
export async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // The queue of a stopped process can fill up; it is alive all the same.
    return (error as NodeJS.ErrnoException).code === 'EAGAIN';
  } finally {
    socket.destroy();
  }
}
