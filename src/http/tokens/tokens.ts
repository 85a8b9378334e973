/** The OAuth tokens that one process has of a namespace. It knows of no row, so a call for many rows uses it alike. */
import { join } from 'node:path';
import type { ActionStore } from '../../plugin/action';
import { TIMINGS } from '../../timing/timings';
import type { Credentials, Mask } from './credentials';
import type { Keeper } from './renewal';
import { TokenSource } from './token-source';

const MOST_REMEMBERED = 10_000;

/** Sets an entry, and forgets the one that was set longest ago if there are too many. */
function remember<Value>(map: Map<string, Value>, name: string, value: Value): Value {
  map.delete(name);
  if (map.size >= MOST_REMEMBERED) map.delete(map.keys().next().value!);
  map.set(name, value);
  return value;
}

export class Tokens {
  private readonly keeper: Keeper;
  private readonly sources = new Map<string, TokenSource>();
  private readonly rejections = new Map<string, number>();
  /** By workflow, and then by step. */
  private readonly sent = new Map<string, Map<string, string[]>>();

  constructor(store: ActionStore) {
    const call = store.program([join(__dirname, 'grants.lua')]);
    this.keeper = { call, timings: { ...TIMINGS }, report: (error) => store.report(error), renewals: new Set() };
  }

  source(credentials: Credentials, mask: Mask): TokenSource {
    const name = JSON.stringify(credentials);
    return remember(this.sources, name, this.sources.get(name) ?? new TokenSource(this.keeper, credentials, mask));
  }

  /** Counts a 401 of this call, and gives how many it has had in this process. */
  countRejection(callId: string): number {
    return remember(this.rejections, callId, (this.rejections.get(callId) ?? 0) + 1);
  }

  forgetRejections(callId: string): void {
    this.rejections.delete(callId);
  }

  noteSent(workflowId: string, stepKey: string, secrets: string[]): void {
    remember(this.sent, workflowId, this.sent.get(workflowId) ?? new Map<string, string[]>()).set(stepKey, secrets);
  }

  /** The secrets of the latest token of each step. A destination may repeat one to another step. */
  sentIn(workflowId: string): string[] {
    return [...(this.sent.get(workflowId)?.values() ?? [])].flat();
  }

  /** After a resume, a grant that was refused is asked for again at once. */
  async forgetRefusals(): Promise<void> {
    await this.keeper.call('token.forgive');
  }

  /** Waits for the renewals under way, each of which may bring the only good refresh token. */
  async close(): Promise<void> {
    this.keeper.closedAt ??= performance.now();
    while (this.keeper.renewals.size > 0) await Promise.all(this.keeper.renewals);
  }
}

const byStore = new WeakMap<ActionStore, Tokens>();

export function tokensOf(store: ActionStore): Tokens {
  if (!byStore.has(store)) byStore.set(store, new Tokens(store));
  return byStore.get(store)!;
}
