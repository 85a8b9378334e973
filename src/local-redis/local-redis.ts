import { chmodSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { RowgateError } from '../plugin/errors';
import { claimFolder } from './ownership';
import { findProgram } from './program';
import { SOCKET_NAME, spawnServer, stopOrphan, type ServerProcess } from './server-process';
import { shortPathTo } from './short-path';

/** Keeps a Redis that cannot start, on a full disk for instance, from being tried in a tight loop. */
const RESTART_DELAY_MS = 500;

export interface LocalRedis {
  connection: { path: string };
  close(): Promise<void>;
}

/**
 * Runs a Redis that belongs to this process and keeps its data in `folder`. It has no password and no TCP port:
 * the folder's mode is what keeps other users out.
 */
export async function startLocalRedis(folder: string, log: Logger): Promise<LocalRedis> {
  const program = findProgram();
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);

  const short = shortPathTo(folder);
  const undo: Array<() => void | Promise<void>> = [() => short.remove()];
  async function close(): Promise<void> {
    for (const step of undo.splice(0).reverse()) await step();
  }

  try {
    const claim = await claimFolder(short.path);
    if ('ownerPid' in claim) {
      throw new RowgateError(
        'data_dir_in_use',
        `Another rowgate (process ${claim.ownerPid}) is using the data folder ${dirname(folder)}. ` +
          'Stop it, name another folder with --data-dir, or give both the same --redis-url.',
      );
    }
    undo.push(() => claim.release());
    await stopOrphan(short.path, log);
    undo.push(await keepRunning(() => spawnServer(program, short.path, log), log));
  } catch (error) {
    await close();
    throw error;
  }
  return { connection: { path: join(short.path, SOCKET_NAME) }, close };
}

/** Starts a server, and another whenever it dies, until the function that this resolves to is called. */
async function keepRunning(spawn: () => ServerProcess, log: Logger): Promise<() => Promise<void>> {
  let server = spawn();
  let isWanted = true;
  // Also runs on an uncaught error and on process.exit, which skip the orderly close.
  const stop = () => server.stop();
  process.on('exit', stop);

  async function restartWhenDead(): Promise<void> {
    for (await server.exited; isWanted; await server.exited) {
      log.warn("rowgate's own Redis has stopped; starting it again");
      await sleep(RESTART_DELAY_MS);
      if (!isWanted) return;
      try {
        server = spawn();
        await server.ready;
      } catch (error) {
        if (isWanted) log.error((error as Error).message);
      }
    }
  }

  await server.ready;
  const watching = restartWhenDead();
  return async () => {
    isWanted = false;
    stop();
    await watching;
    process.off('exit', stop);
  };
}
