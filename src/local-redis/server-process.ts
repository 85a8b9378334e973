import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { Logger } from 'pino';
import { RowgateError } from '../plugin/errors';
import { isListening, ONE_ATTEMPT, ping, POLL_MS } from './probe';

export const SOCKET_NAME = 'redis.sock';
const LOG_NAME = 'redis.log';
const LOG_LINES_SHOWN = 5;

/** Paths are relative to the process's folder, so neither its depth nor its spelling reaches Redis. */
const SETTINGS = {
  port: '0',
  unixsocket: SOCKET_NAME,
  unixsocketperm: '600',
  appendonly: 'yes',
  appendfsync: 'always',
  save: '',
  'maxmemory-policy': 'noeviction',
  loglevel: 'warning',
};

export interface ServerProcess {
  /** Resolves when Redis has loaded its data. Rejects, with the end of its log, if it exits first. */
  ready: Promise<void>;
  exited: Promise<unknown>;
  /** Asks Redis to write out its data and exit. */
  stop: () => void;
  isRunning: () => boolean;
  /** Lets this process end before Redis does. */
  letGo: () => void;
}

/** Starts Redis in `folder`, whose path must be short enough for a socket. */
export function spawnServer(program: string, folder: string, log: Logger): ServerProcess {
  const socketPath = join(folder, SOCKET_NAME);
  const logPath = join(folder, LOG_NAME);
  const logFile = openSync(logPath, 'w', 0o600);
  const args = Object.entries(SETTINGS).flatMap(([name, value]) => [`--${name}`, value]);
  // Detached, because Ctrl-C reaches the whole process group and Redis has to outlive the calls in flight.
  const child = spawn(program, args, { cwd: folder, detached: true, stdio: ['ignore', logFile, logFile] });
  closeSync(logFile);

  let ending: string | undefined;
  const exited = once(child, 'exit').then(
    ([code, signal]) => (ending = `exit ${String(signal ?? code)}`),
    (error: Error) => (ending = error.message),
  );

  async function waitUntilReady(): Promise<void> {
    while (ending === undefined) {
      const client = new Redis({ path: socketPath, ...ONE_ATTEMPT });
      try {
        return await ping(client, log);
      } catch {
        await sleep(POLL_MS);
      } finally {
        client.disconnect();
      }
    }
    const lastLines = readFileSync(logPath, 'utf8').trim().split('\n').slice(-LOG_LINES_SHOWN).join('\n');
    throw new RowgateError('store_unavailable', `${program} did not start (${ending}). It said:\n${lastLines}`);
  }

  return {
    ready: waitUntilReady(),
    exited,
    stop: () => void child.kill('SIGTERM'),
    isRunning: () => ending === undefined,
    letGo: () => child.unref(),
  };
}

/**
 * Shuts down a Redis that another process started.
 * It is found by its socket, never by a pid, which another program may have by now.
 */
export async function shutDown(folder: string): Promise<void> {
  const path = join(folder, SOCKET_NAME);
  if (!(await isListening(path))) return;
  const client = new Redis({ path, ...ONE_ATTEMPT }).on('error', () => {});
  // A shutdown that works has no reply: Redis writes out its data, and the connection closes.
  const outcome = await client.shutdown().catch((error: Error) => error.message);
  client.disconnect();
  if (await isListening(path)) {
    throw new RowgateError(
      'store_unavailable',
      `The Redis that another rowgate started at ${path} does not shut down (${outcome}). End it, then start again.`,
    );
  }
}
