import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../plugin/errors';
import { Alarm } from '../../timing/timers';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row } from '../model';
import type { Change, CommitResult } from '../store/records';
import { ROWS_PER_SCRIPT } from '../store/row-store';

const RETRY_MS = 50;

interface Pending {
  change: Change;
  resolve(result: CommitResult): void;
  reject(error: unknown): void;
}

/**
 * Saves the work on rows in batches, each sheet's in order. Sheets take turns, so one with many large rows delays no
 * other for long. While Redis is away it keeps trying, so no result is lost.
 */
export class Saver {
  /** The rows that have begun a call whose result is not saved yet. */
  readonly unsaved = new Set<Row>();
  /** By sheet. The sheet that has waited longest for a script comes first. */
  private readonly queues = new Map<string, Pending[]>();
  private readonly askedAtTick = new Set<() => void>();
  private readonly alarm = new Alarm();
  private lastScriptAt = -Infinity;
  private nextScriptAt = Infinity;
  private isBusy = false;
  private isClosed = false;

  constructor(private readonly context: Context) {}

  /**
   * Starting a script costs Redis more than saving a row does. So a save that `mayWait` goes at the next tick with all
   * that has gathered by then, or sooner with one that may not. It keeps its place in its sheet's order.
   */
  save(change: Change, mayWait = false): Promise<CommitResult> {
    return new Promise((resolve, reject) => {
      const queue = this.queues.get(change.sheet) ?? [];
      queue.push({ change, resolve, reject });
      this.queues.set(change.sheet, queue);
      this.planScript(mayWait);
    });
  }

  /** Calls `save` just before the next script is drawn up, when it can tell whether it still has anything to save. */
  atTick(save: () => void): void {
    this.askedAtTick.add(save);
    this.planScript(true);
  }

  /** The chain as it now stands, and whether the row is asked to stop. */
  async standing(chain: Chain, id: string): Promise<{ chain: Chain; isStopping: boolean }> {
    const args = { sheet: chain.id, rev: chain.rev, id };
    type Reply = { workflow?: string; isStopping: boolean };
    const { workflow, isStopping } = await this.patiently(() => this.context.call<Reply>('row.standing', args));
    return { chain: workflow ? this.context.chainOf(workflow) : chain, isStopping };
  }

  /** Runs a task again for as long as it fails only because Redis is away. */
  async patiently<T>(task: () => T | Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await task();
      } catch (error) {
        if (this.isClosed || !hasCode(error, 'store_unavailable')) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  close(): void {
    this.isClosed = true;
  }

  private planScript(mayWait: boolean): void {
    const at = mayWait ? this.lastScriptAt + this.context.store.timings.saveTickMs : -Infinity;
    if (at >= this.nextScriptAt) return;
    this.nextScriptAt = at;
    this.alarm.ring();
    if (!this.isBusy) void this.drain();
  }

  private async drain(): Promise<void> {
    this.isBusy = true;
    while (this.nextScriptAt < Infinity) {
      await this.alarm.sleep(this.nextScriptAt - performance.now());
      if (this.nextScriptAt - performance.now() >= 1) continue;
      for (const save of this.askedAtTick) save();
      this.askedAtTick.clear();
      this.nextScriptAt = Infinity;
      if (this.queues.size > 0) await this.saveBatch(this.nextBatch());
    }
    this.isBusy = false;
  }

  private async saveBatch(batch: Pending[]): Promise<void> {
    const startedAt = (this.lastScriptAt = performance.now());
    if (batch.length === ROWS_PER_SCRIPT) this.planScript(false);
    try {
      const results = await this.patiently(() => this.context.rows.commit(batch.map(({ change }) => change)));
      results.forEach((result, index) => batch[index]?.resolve(result));
      this.dequeue(batch.slice(0, results.length));
      if (results.length === batch.length) return;
      // Only large rows cut a batch short. Saved without a break, they would make every limiter's releases late.
      await sleep(performance.now() - startedAt);
      this.planScript(false);
    } catch (error) {
      for (const pending of batch) pending.reject(error);
      this.dequeue(batch);
    }
  }

  private nextBatch(): Pending[] {
    const batch: Pending[] = [];
    for (const queue of this.queues.values()) {
      batch.push(...queue.slice(0, ROWS_PER_SCRIPT - batch.length));
      if (batch.length === ROWS_PER_SCRIPT) break;
    }
    return batch;
  }

  private dequeue(done: Pending[]): void {
    for (const { change } of done) {
      const queue = this.queues.get(change.sheet) ?? [];
      queue.shift();
      this.queues.delete(change.sheet);
      if (queue.length > 0) this.queues.set(change.sheet, queue);
    }
  }
}
