import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isListening } from './probe';

const CLAIM_NAME = /^owner-(\d+)-\w+\.sock$/;
const ATTEMPTS = 5;

export type Claim = { release(): void } | { ownerPid: string };

/**
 * Makes this process the one owner of a folder, or tells who is.
 *
 * A claim is a listening socket, which the kernel ends with its process, so neither kill -9 nor a reused pid can
 * leave a false one. Each process lays its own claim before it looks for others, so two can never both win.
 * Both can lose, which is why a loser tries again.
 */
export async function claimFolder(folder: string): Promise<Claim> {
  for (let attempt = 1; ; attempt++) {
    const name = `owner-${process.pid}-${randomBytes(4).toString('hex')}.sock`;
    const server = createServer((socket) => socket.destroy()).unref();
    await once(server.listen(join(folder, name)), 'listening');
    const rivals = readdirSync(folder).filter((file) => file !== name && CLAIM_NAME.test(file));
    const isAlive = await Promise.all(rivals.map((file) => isListening(join(folder, file))));
    const ownerPid = rivals.find((_, index) => isAlive[index])?.match(CLAIM_NAME)?.[1];
    if (ownerPid === undefined) {
      for (const file of rivals) rmSync(join(folder, file), { force: true });
      return { release: () => void server.close() };
    }
    server.close();
    if (attempt === ATTEMPTS) return { ownerPid };
    await sleep(randomInt(10, 100));
  }
}
