import { chmodSync, existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Logger } from 'pino';
import { RowgateError } from '../plugin/errors';
import { Claim, exclusively, type Rival } from './claims';
import { findProgram } from './program';
import { SOCKET_NAME } from './server-process';
import { shortPathTo } from './short-path';
import { Supervisor } from './supervisor';

/** A `guest` works beside any process, a `host` beside guests, and one that is `alone` starts only in a free folder. */
export type Role = 'guest' | 'host' | 'alone';

export interface LocalRedis {
  connection: { path: string };
  close(): Promise<void>;
}

const keepsOut = (rival: Rival, role: Role) => role === 'alone' || (role === 'host' && rival.label !== 'guest');

/**
 * Runs a Redis that keeps its data in `folder`, or joins the one that runs there. It stops with the last process that
 * uses it. It has no password and no TCP port: the folder's mode is what keeps other users out.
 */
export async function startLocalRedis(folder: string, log: Logger, role: Role = 'alone'): Promise<LocalRedis> {
  const program = findProgram();
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);

  const short = shortPathTo(folder);
  const supervisor = new Supervisor(program, short.path, log);
  let claim: Claim | undefined;
  // An uncaught error and process.exit skip the orderly close, and leave no time to ask who else is alive.
  const onExit = () => (!existsSync(folder) || claim?.otherFiles().length === 0) && supervisor.signalStop();

  async function enter(): Promise<void> {
    const own = await Claim.lay(short.path, 'owner', role);
    try {
      const rivals = await own.rivals();
      const rival = rivals.find((other) => keepsOut(other, role));
      if (rival) throw inUse(dirname(folder), rival);
      claim = own;
      await supervisor.start({ isFirst: rivals.length === 0 });
    } catch (error) {
      own.release();
      claim = undefined;
      throw error;
    }
  }

  async function leave(): Promise<void> {
    try {
      await supervisor.stopWatching();
      await exclusively(short.path, async () => {
        if ((await claim?.rivals())?.length === 0) await supervisor.stop();
        // Within the lock, or two that leave together could each leave Redis to the other.
        claim?.release();
      });
    } catch (error) {
      // The folder may have been deleted, and nobody could find this Redis again.
      supervisor.signalStop();
      log.warn((error as Error).message);
    } finally {
      supervisor.letGo();
      cleanUp();
    }
  }

  function cleanUp(): void {
    process.off('exit', onExit);
    short.remove();
  }

  process.on('exit', onExit);
  await exclusively(short.path, enter).catch((error: unknown) => {
    cleanUp();
    throw error;
  });
  let leaving: Promise<void> | undefined;
  return { connection: { path: join(short.path, SOCKET_NAME) }, close: () => (leaving ??= leave()) };
}

function inUse(dataDir: string, { pid }: Rival): RowgateError {
  return new RowgateError(
    'data_dir_in_use',
    `Another rowgate (process ${pid}) is using the data folder ${dataDir}. ` +
      'Let it finish, or stop it first. Another folder would not know which rows were sent from this one, ' +
      'and would send them again.',
  );
}
