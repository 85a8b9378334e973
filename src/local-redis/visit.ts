import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { hasOwner } from './claims';
import type { LocalRedis } from './local-redis';
import { SOCKET_NAME } from './server-process';
import { shortPathTo } from './short-path';

/**
 * The Redis of a folder that another process has open, or undefined if none has. A visitor lays no claim and writes
 * nothing there, so it starts no Redis, keeps none running, and keeps no other process out.
 */
export async function visitLocalRedis(folder: string): Promise<LocalRedis | undefined> {
  const files = await readdir(folder).catch((error: NodeJS.ErrnoException) =>
    error.code === 'ENOENT' ? [] : Promise.reject(error),
  );
  const short = shortPathTo(folder);
  const close = () => Promise.resolve(short.remove());
  if (await hasOwner(short.path, files)) return { connection: { path: join(short.path, SOCKET_NAME) }, close };
  await close();
  return undefined;
}
