import { createHash, timingSafeEqual } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasCode, RowgateError } from '../../plugin/errors';
import type { TextProgram, Store } from '../../store/store';
import { within } from '../../timing/timers';
import type { Timings } from '../../timing/timings';
import { CALLER_FILES } from '../lua-files';
import type { LimitRecord } from '../shared/shared-limits';
import { Callers, type AGAIN } from './callers';
import { closed } from './errors';
import type { Attempt } from './attempt';
import type { CheckedOptions } from './options';
import { SILENT_MS } from './waiting';

/** It does not say which part is wrong, and repeats none. */
export const noSuchProxy = () =>
  new RowgateError('not_found', 'No shared limit has this proxy_url. It changes whenever upstream does.');

const digest = (token: string) => createHash('sha256').update(token).digest();

interface Known {
  rev: string;
  token: Buffer;
  upstream: URL;
}

async function findsRedisAway(reading: Promise<unknown>): Promise<boolean> {
  if (!(await within(SILENT_MS, reading))) return true;
  return reading.then(
    () => false,
    (error: unknown) => hasCode(error, 'store_unavailable'),
  );
}

export interface ProxiedLimit {
  upstream: URL;
  timings: Timings;
  run<Result>(options: CheckedOptions, send: (attempt: Attempt) => Promise<Result | typeof AGAIN>): Promise<Result>;
}

/** The shared limits that have an `upstream`, as the proxy draws on them. */
export class ProxiedLimits {
  private readonly known = new Map<string, Known>();
  private readonly callers = new Map<string, Callers>();
  private readonly nextReads = new Map<string, Promise<Known | undefined>>();
  private opened?: TextProgram;
  private isClosed = false;

  constructor(private readonly store: Store) {}

  /** Rejects with `not_found` unless the token is the limit's. */
  async open(name: string, token: string): Promise<ProxiedLimit> {
    const sent = digest(token);
    const fits = (known?: Known): known is Known => known !== undefined && timingSafeEqual(known.token, sent);
    const check = (known?: Known) => {
      if (fits(known)) return known;
      throw noSuchProxy();
    };
    // With Redis away, a request with the last known token waits like any other. It is checked again at its slot.
    const [last, reading] = [this.known.get(name), this.read(name)];
    const { upstream } = fits(last) && (await findsRedisAway(reading)) ? last : check(await reading);

    const run: ProxiedLimit['run'] = (options, send) =>
      this.callersOf(name).run(options, async (attempt) => {
        try {
          const known = this.known.get(name);
          check(known?.rev === attempt.limit.rev ? known : await this.read(name));
        } catch (error) {
          attempt.giveBack();
          throw error;
        }
        return send(attempt);
      });
    return { upstream, run, timings: this.store.timings };
  }

  async close(timeoutMs: number): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.callers.values()].map((callers) => callers.close(timeoutMs)));
  }

  /** On a connection of its own, so that a turn never queues behind a large batch of rows. */
  private get program(): TextProgram {
    if (this.isClosed) throw closed();
    return (this.opened ??= this.store.textProgram(CALLER_FILES, this.store.openLink()));
  }

  private callersOf(name: string): Callers {
    const { program } = this;
    const callers = this.callers.get(name) ?? new Callers(this.store, { name, kind: 'proxy', program });
    this.callers.set(name, callers);
    return callers;
  }

  /** Requests that arrive together share one read. With one each, thousands would keep Redis busy past its time-out. */
  private read(name: string): Promise<Known | undefined> {
    let reading = this.nextReads.get(name);
    reading ??= nextTurn().then(() => {
      this.nextReads.delete(name);
      return this.readNow(name);
    });
    this.nextReads.set(name, reading);
    return reading;
  }

  private async readNow(name: string): Promise<Known | undefined> {
    const { result } = await this.program<{ rev?: string; stored?: string }>('shared.read', { name });
    const { rev = '', stored } = result;
    const { settings, proxyToken } = stored === undefined ? {} : (JSON.parse(stored) as LimitRecord);
    if (!proxyToken) return void this.known.delete(name);
    const known = { rev, token: digest(proxyToken), upstream: new URL(settings!.upstream!) };
    this.known.set(name, known);
    return known;
  }
}
