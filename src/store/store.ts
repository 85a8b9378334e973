import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import type { Program } from '../plugin/action';
import { hasCode, refuseIfAny, RowgateError } from '../plugin/errors';
import { checkName } from '../plugin/values';
import { checkConnection, connect, keyPrefixOf, type Client, type Connection } from './connection';
import type { StoreEvent } from './events';
import { Link } from './link';
import { Migration } from './migrations/migration';
import { Reporter } from './reporter';
import { Script } from './script';
import { TIMINGS, type Timings } from '../timing/timings';

/** An operation of a script, and its arguments. */
export type Effect = [operation: string, args: object];

export type { Program };

/**
 * A program whose long texts travel beside the JSON, since escaping them inside it is slow in Lua. A script reads
 * them with `store.text` and sends them with `store.attach`; both know a text by its index in the list.
 */
export type TextProgram = <Result>(
  operation: string,
  args: object,
  texts?: string[],
) => Promise<{ result: Result; texts: string[] }>;

/** `shared` holds the shared limits. Each `rowgate run` has an area of its own. */
export type Area = 'library' | 'workflows' | 'shared' | `run-${string}`;

export interface Place {
  namespace: string;
  area: Area;
}

export interface StoreOptions {
  connection: Connection;
  namespace?: string;
  onError?: (error: Error) => unknown;
  /** For a dry run: an empty area is not stamped, and an old one is refused, not migrated. */
  keepsFormat?: boolean;
}

/** Lua for the store's clock. Pacing never reads a process's own clock, so replacing this one moves all of time. */
const REDIS_CLOCK = 'local function clock(ms) return ms end';

const BASE_FILES = ['store', 'records', 'due-sets', 'server'].map((name) => join(__dirname, 'lua', `${name}.lua`));

type Wake = [queue: string, subject: string, hasOwner: boolean];

/** Lua has one kind of table, so an empty list arrives as `{}`. */
export function asList<T>(list: T[] | undefined): T[] {
  return Array.isArray(list) ? list : [];
}

/** `why` is what `server.whyNoRows` gave. */
export function rowsRefused(why: string): RowgateError {
  if (why !== 'full') {
    return new RowgateError(
      'store_evicts',
      `Redis could delete waiting rows, so no rows were added: its maxmemory-policy is ${why}. Set it to noeviction.`,
    );
  }
  return new RowgateError(
    'store_full',
    'Redis is nearly out of memory, so no rows were added. Let the backlog drain, delete rows, or raise maxmemory.',
  );
}

function withoutTexts(call: TextProgram): Program {
  return async <Result>(operation: string, args: object = {}) => (await call<Result>(operation, args)).result;
}

/**
 * One namespace on one Redis. Every read and write of ours is an operation of a Lua script. The library and workflows
 * have an area each, because neither's processes could deliver the other's rows.
 */
export class Store {
  readonly prefix: string;
  /** Tells job queues which subjects a script has asked a job for. */
  readonly wakes = new EventEmitter<{ wake: Wake }>();
  readonly events = new EventEmitter<{ event: [StoreEvent] }>();
  readonly timings: Timings = { ...TIMINGS };
  private readonly migration = new Migration((files, subject) =>
    withoutTexts(
      this.caller(files, this.link, subject === 'shared' ? this.prefix.replace(/[^:]+:$/, 'shared:') : this.prefix),
    ),
  );
  private readonly reporter: Reporter;
  private readonly link: Link;
  private readonly links: Link[] = [];
  private readonly scripts = new Map<string, Script>();
  private readonly base: Program;
  private timeBeingRead?: Promise<number>;
  private isClosed = false;

  constructor(
    private readonly options: StoreOptions,
    readonly area: Area,
    private readonly clock = REDIS_CLOCK,
  ) {
    const { connection, namespace = 'rowgate' } = options;
    checkConnection(connection);
    refuseIfAny(checkName('namespace', namespace));
    // The hash tag keeps a namespace on one Cluster node, which makes its scripts atomic there too.
    this.prefix = `${keyPrefixOf(connection)}rowgate:{${encodeURIComponent(namespace)}}:${area}:`;
    this.reporter = new Reporter(
      options.onError,
      () => this.ping(),
      (cause) => this.events.emit('event', { event: 'redis_refuses_writes', cause }),
    );
    this.link = this.openLink();
    this.base = withoutTexts(this.caller([], this.link));
  }

  /** A connection of its own, for calls that must not queue behind large ones. */
  openLink(): Link {
    const onOutage = (error: Error) => this.reporter.reportOutage(error);
    const link = new Link(connect(this.options.connection, false), this.timings.redisTimeoutMs, onOutage);
    this.links.push(link);
    return link;
  }

  /** A connection for BullMQ. The caller closes it. */
  openPatientClient(): Client {
    const client = connect(this.options.connection, true, () => this.isClosed).on('error', () => {});
    // BullMQ blocks on a duplicate, and can reconnect that just after closing it and taking its own listeners off.
    const duplicate = client.duplicate.bind(client) as (...args: unknown[]) => Client;
    return Object.assign(client, {
      duplicate: (...args: unknown[]) => {
        const copy = duplicate(...args).on('error', () => {});
        return copy.on('ready', () => this.isClosed && copy.disconnect());
      },
    });
  }

  /** See `Link.onReconnect`. */
  onReconnect(listener: () => void): void {
    this.link.onReconnect(listener);
  }

  program(files: string[], link = this.link): Program {
    return withoutTexts(this.textProgram(files, link));
  }

  /** An operation that finds an old format has done nothing. It runs the migration, and is then sent again. */
  textProgram(files: string[], link = this.link): TextProgram {
    const call = this.caller(files, link);
    return async <Result>(operation: string, args: object, texts?: string[]) => {
      for (;;) {
        // Without this, a new call could overtake those that wait.
        if (this.migration.underWay) await this.migration.underWay;
        try {
          return await call<Result>(operation, args, texts);
        } catch (error) {
          const isShared = hasCode(error, 'shared_limit_too_old');
          if (!(isShared || hasCode(error, 'format_too_old')) || this.options.keepsFormat) throw error;
          await this.migration.finish(isShared ? 'shared' : 'area');
        }
      }
    };
  }

  formatState(): Promise<'empty' | 'old' | 'current'> {
    return this.base('store.formatState');
  }

  /** The store's time. Callers in the same tick share one read. */
  now(): Promise<number> {
    return (this.timeBeingRead ??= Promise.resolve().then(() => {
      this.timeBeingRead = undefined;
      return this.base<number>('store.now');
    }));
  }

  /** Settings of this Redis under which rows can be lost. */
  async durabilityWarnings(): Promise<string[]> {
    const { policy, appendOnly } = await this.base<{ policy?: string; appendOnly?: string }>('store.durability');
    const warnings = [];
    if (policy && policy !== 'noeviction') {
      warnings.push(`Redis may evict waiting rows: its maxmemory-policy is ${policy}. Set it to noeviction.`);
    }
    if (appendOnly === '0') {
      warnings.push('Redis does not persist each write to disk, so its restart can lose rows. Set appendonly to yes.');
    }
    return warnings;
  }

  /** Rejects while Redis does not answer, or takes no writes. */
  async ping(): Promise<void> {
    await this.base('store.ping');
  }

  /** For errors of background work. Repeats are left out. */
  report(error: unknown): void {
    this.reporter.report(error);
  }

  /** For an error that must be heard each time. */
  tell(error: Error): void {
    this.reporter.tell(error);
  }

  close(): void {
    this.isClosed = true;
    this.reporter.close();
    for (const link of this.links) link.close();
  }

  private caller(files: string[], link: Link, prefix = this.prefix): TextProgram {
    const script = this.script(files);
    return async <Result>(operation: string, args: object, sent: string[] = []) => {
      const [reply = '', ...texts] = await link.run(script, `${prefix}format`, [
        operation,
        JSON.stringify(args),
        ...sent,
      ]);
      type Reply = { result: Result; wakes: Wake[]; faults?: string[]; events?: StoreEvent[] };
      const { result, wakes, faults, events } = JSON.parse(reply) as Reply;
      for (const event of asList(events)) this.events.emit('event', event);
      for (const wake of asList(wakes)) this.wakes.emit('wake', ...wake);
      for (const fault of asList(faults)) this.report(new Error(script.locate(fault)));
      return { result, texts };
    };
  }

  private script(files: string[]): Script {
    const name = files.join();
    const head = `local STAMPS = ${!this.options.keepsFormat} ${this.clock}`;
    let script = this.scripts.get(name);
    if (!script) this.scripts.set(name, (script = new Script(head, [...BASE_FILES, ...files])));
    return script;
  }
}
