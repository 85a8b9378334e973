/** The stored limiters of a namespace: all that the library and the workflow gate do, short of releasing. */
import { RowgateError, show } from '../../plugin/errors';
import type { GateStatus, Whereabouts } from '../gate';
import { asList, type Program, type Store } from '../../store/store';
import { newToken } from '../../store/token';
import { readLength } from '../../plugin/length';
import { chunks, type Values } from '../../plugin/values';
import { LIMITER_FILES } from '../lua-files';
import { Outlook, type LineView, type Snapshot, type StatusSnapshot } from '../outlook/outlook';
import { PRIORITIES, type Priority } from '../shared/types';

export const LIMITERS_QUEUE = 'limiters';

/** Keeps each script to a few milliseconds. */
export const ROWS_PER_SCRIPT = 500;

export function notConfigured(limiterId: string): RowgateError {
  return new RowgateError('not_configured', `Limiter ${show(limiterId)} has no requests set. Configure it first.`);
}

/** The arguments of `limiter.configure`. */
export function configuration(id: string, inputs: Values, title = id) {
  const { requests, shared_limit: name, priority = 'normal', max_wait } = inputs;
  return {
    id,
    title,
    uid: newToken(),
    rev: newToken(),
    inputs: JSON.stringify(inputs),
    isComplete: requests !== undefined || name !== undefined,
    maxWaitMs: typeof max_wait === 'string' ? readLength(max_wait)?.ms : undefined,
    membership: name && { name, priority: PRIORITIES[priority as Priority] },
  };
}

export class Limiters {
  readonly call: Program;

  constructor(store: Store) {
    this.call = store.program(LIMITER_FILES);
  }

  async status(id: string): Promise<GateStatus & { given_up: number }> {
    const reply = await this.call<false | StatusSnapshot>('limiter.status', { id });
    if (!reply) throw notConfigured(id);
    return new Outlook(reply).status(reply);
  }

  async locate(id: string, rowIds: string[]): Promise<Whereabouts[]> {
    type Found = { position?: number; line?: LineView; releasedAt?: number };
    const reply = await this.call<false | (Snapshot & { rows: Found[] })>('limiter.locate', { id, rowIds });
    if (!reply) return rowIds.map(() => undefined);
    const outlook = new Outlook(reply);
    return asList(reply.rows).map(({ position, line, releasedAt }) => {
      if (line && position) return outlook.position(line, position);
      return releasedAt === undefined ? undefined : { releasedAtMs: releasedAt };
    });
  }

  /** A resume also ends the holds that its rows wait for, those of its shared limit too, unless it `keepsHolds`. */
  async setPaused(id: string, paused: boolean, keepsHolds = false): Promise<void> {
    const reply = await this.call<{ sharedLimit?: string } | false>('limiter.pause', { id, paused, keepsHolds });
    if (!reply) throw notConfigured(id);
    if (reply.sharedLimit && !paused && !keepsHolds) await this.call('shared.endHolds', { name: reply.sharedLimit });
  }

  /** From the back, so that the gate does not meanwhile release rows that are about to be cancelled. */
  async cancel(id: string, allRowIds: string[]): Promise<number> {
    let cancelled = 0;
    const parts = [...chunks(allRowIds, ROWS_PER_SCRIPT)].reverse();
    for (const rowIds of parts) cancelled += await this.call<number>('limiter.cancel', { id, rowIds });
    return cancelled;
  }

  async remove(id: string): Promise<number> {
    const cancelled = await this.call<number>('limiter.remove', { id });
    await this.purge();
    return cancelled;
  }

  async purge(): Promise<void> {
    for (let next: object | false = {}; next;) next = await this.call<object | false>('limiter.purge', next);
  }
}
