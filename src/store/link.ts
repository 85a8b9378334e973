import { toError } from '../plugin/errors';
import { replyTimeout } from '../timing/timers';
import type { Client } from './connection';
import { explainRedisError, isSlotMoving, refusesWrites, unavailable } from './redis-errors';
import type { Script } from './script';

/** One connection on which a script answers or fails promptly, and is never sent twice. */
export class Link {
  private connecting?: Promise<void>;
  private isClosed = false;
  private wasReady = false;
  private readonly loaded = new Set<Script>();

  /** `onOutage` hears of each failure to connect, and of each script that Redis refuses to let write. */
  constructor(
    private readonly client: Client,
    private readonly timeoutMs: number,
    private readonly onOutage: (error: Error) => void,
  ) {
    client.on('ready', () => {
      this.wasReady = true;
      this.loaded.clear();
    });
    client.on('error', (error: Error) => {
      if (!this.isClosed) onOutage(unavailable(causeOf(error)));
    });
  }

  /** Calls `listener` each time that the connection is back. The Redis behind it may then hold older data. */
  onReconnect(listener: () => void): void {
    const listen = () => this.client.on('ready', listener);
    if (this.wasReady) listen();
    else this.client.once('ready', listen);
  }

  async run(script: Script, key: string, args: string[]): Promise<string[]> {
    if (this.isClosed) throw unavailable('this instance has been closed.');
    if (this.client.status !== 'ready') await this.untilReady();
    try {
      return (await this.inTime(this.evaluate(script, key, args))) as string[];
    } catch (error) {
      const cause = Object.assign(toError(error), { message: script.locate(toError(error).message) });
      const explained = explainRedisError(cause);
      if (refusesWrites(cause) || isSlotMoving(cause)) this.onOutage(explained);
      throw explained;
    }
  }

  close(): void {
    this.isClosed = true;
    this.client.disconnect();
  }

  /** The first call sends the source, so that calls made together keep their order. */
  private async evaluate(script: Script, key: string, args: string[]): Promise<unknown> {
    if (this.loaded.has(script)) {
      try {
        return await this.client.evalsha(script.sha, 1, key, ...args);
      } catch (error) {
        if (!toError(error).message.startsWith('NOSCRIPT')) throw error;
      }
    }
    this.loaded.add(script);
    return this.client.eval(script.source, 1, key, ...args);
  }

  private untilReady(): Promise<void> {
    return (this.connecting ??= new Promise<void>((resolve, reject) => {
      const settle = (error?: Error) => {
        clearTimeout(timer);
        this.client.off('ready', settle).off('error', settle);
        this.connecting = undefined;
        if (error) reject(unavailable(causeOf(error)));
        else resolve();
      };
      const timer = setTimeout(settle, this.timeoutMs, new Error(`no connection within ${this.timeoutMs} ms.`));
      this.client.on('ready', settle).on('error', settle);
    }));
  }

  private inTime<T>(reply: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const giveUp = () => {
        reject(new Error(`no reply within ${this.timeoutMs} ms.`));
        if (!this.isClosed && this.client.status === 'ready') this.client.disconnect(true);
      };
      reply.finally(replyTimeout(this.timeoutMs, giveUp)).then(resolve, reject);
    });
  }
}

/** A failure to reach each of several addresses comes with a code and no message. */
function causeOf(error: NodeJS.ErrnoException): string {
  return error.message || (error.code ?? error.name);
}
