import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { onCleanup } from './cleanup';

/** After a lost reply the connection is `cut`, or stays open and `silent`, as when a firewall has forgotten it. */
export type Loss = 'cut' | 'silent';

/** Matches the reply to any turn. */
export const TURN = /"answers":/;

/** Matches the reply to a turn that released a row. */
export const RELEASE = /"releases":\[\[/;

/** Matches the reply to a save of rows. */
export const SAVE = /"result":\["made"/;

/** A TCP proxy on loopback in front of a Redis that the test has started. It is closed at cleanup. */
export async function startProxy(redisUrl: string) {
  const clients = new Set<Socket>();
  let trap: { pattern: Pick<RegExp, 'test'>; fate: Loss | 'held'; sprung(passOn: () => void): void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    const redis = connect({ host: '127.0.0.1', port: Number(new URL(redisUrl).port), noDelay: true });
    let isSilent = false;
    const end = () => {
      clients.delete(client);
      client.destroy();
      redis.destroy();
    };
    clients.add(client);
    client.on('error', end).on('close', end).pipe(redis);
    redis.on('error', end).on('close', end);
    redis.on('data', (reply) => {
      if (isSilent) return;
      if (!trap?.pattern.test(reply.toString())) return void client.write(reply);
      if (trap.fate === 'held') {
        client.cork();
        client.write(reply);
      } else isSilent = true;
      if (trap.fate === 'cut') end();
      trap.sprung(() => client.uncork());
      trap = undefined;
    });
  });

  const cut = () => clients.forEach((client) => client.destroy());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close();
    cut();
  });

  return {
    /** New connections go to another Redis and open ones stay, as when a name is given a new address. */
    pointAt: (url: string) => void (redisUrl = url),
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Ends every open connection. New ones are accepted. */
    cut,
    /** Drops the next reply that matches, after Redis has done the work. Resolves once it has. */
    loseReply: (pattern: Pick<RegExp, 'test'>, loss: Loss) =>
      new Promise<unknown>((sprung) => (trap = { pattern, fate: loss, sprung })),
    /** Holds back the next reply that matches, and those behind it. Resolves then, with a function that passes them on. */
    holdReply: (pattern: RegExp) => new Promise<() => void>((sprung) => (trap = { pattern, fate: 'held', sprung })),
  };
}

export type RedisProxy = Awaited<ReturnType<typeof startProxy>>;
