/**
 * How processes that use one folder know of each other. A claim is a listening socket in the folder, which the kernel
 * ends with its process, so neither kill -9 nor a reused pid can leave a false one.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isListening } from './probe';

/** Every user of the folder is an `owner`, because that is the name that earlier versions look for. */
type Kind = 'owner' | 'lock';

export interface Rival {
  pid: string;
  label: string;
}

export class Claim {
  private readonly name: string;
  private readonly server = createServer((socket) => socket.destroy()).unref();

  private constructor(
    private readonly folder: string,
    private readonly kind: Kind,
    label: string,
  ) {
    this.name = `${kind}-${process.pid}-${label}_${randomBytes(3).toString('hex')}.sock`;
  }

  static async lay(folder: string, kind: Kind, label = ''): Promise<Claim> {
    const claim = new Claim(folder, kind, label);
    await once(claim.server.listen(join(folder, claim.name)), 'listening');
    return claim;
  }

  /** The other claims of this kind, also those that killed processes have left. */
  otherFiles(): string[] {
    return readdirSync(this.folder).filter((file) => file !== this.name && file.startsWith(`${this.kind}-`));
  }

  /** The other live claims of this kind. If there is none, the dead ones are cleared away. */
  async rivals(): Promise<Rival[]> {
    const files = this.otherFiles();
    const isAlive = await Promise.all(files.map((file) => isListening(join(this.folder, file))));
    const live = files.filter((_, index) => isAlive[index]);
    if (live.length === 0) for (const file of files) rmSync(join(this.folder, file), { force: true });
    return live.map((file) => {
      const [, pid = '', label = ''] = file.split(/[-_]/);
      return { pid, label };
    });
  }

  release(): void {
    this.server.close();
  }
}

/** Whether one of a folder's files is the claim of a live process that uses it. */
export async function hasOwner(folder: string, files: string[]): Promise<boolean> {
  const claims = files.filter((file) => file.startsWith('owner-'));
  return (await Promise.all(claims.map((file) => isListening(join(folder, file))))).includes(true);
}

/**
 * Runs `work` while no other process does so in this folder. Each lays its claim before it looks for others, so two
 * can never both win. Both can lose, which is why a loser tries again after a random time.
 */
export async function exclusively<T>(folder: string, work: () => Promise<T>): Promise<T> {
  for (;;) {
    const lock = await Claim.lay(folder, 'lock');
    try {
      if ((await lock.rivals()).length === 0) return await work();
    } finally {
      lock.release();
    }
    await sleep(randomInt(10, 100));
  }
}
