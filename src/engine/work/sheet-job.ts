import { randomUUID } from 'node:crypto';
import { KEEP_WITHIN_MS } from '../../store/job-queue';
import { Alarm } from '../../timing/timers';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { decodeRow } from '../store/records';
import { ROWS_PER_SCRIPT } from '../store/row-store';
import { RowWriter } from './row-writer';
import type { Saver } from './saver';
import { RowRunner } from './row-runner';

const POLL_MS = 100;
/** The most rows that a job has in hand, and so the most calls that a sheet has open with no limiter before them. */
const MAX_TAKEN = 200;

interface Taken {
  now: number;
  nextAt?: number;
  workflow?: string;
  records: string[];
}

/** The work of a sheet's BullMQ job: it takes the due rows off the agenda in order, and runs each along the chain. */
export class SheetJob {
  readonly alarm = new Alarm();
  private readonly owner = randomUUID();
  private readonly runners = new Set<Promise<void>>();
  private chain?: Chain;
  private isLeaving = false;

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
    private readonly sheet: string,
  ) {}

  async run(): Promise<void> {
    try {
      for (let taken = await this.take(); taken; taken = await this.take()) {
        const { now, nextAt = Infinity, workflow } = taken;
        if (workflow) this.chain = this.context.chainOf(workflow);
        if (this.chain) await this.send(this.chain, taken);
        await this.alarm.sleep(this.room() > 0 ? Math.min(nextAt - now, POLL_MS) : POLL_MS);
      }
    } finally {
      await Promise.all(this.runners);
    }
  }

  /** Takes no more rows, and ends when those in hand are through. */
  leave(): void {
    this.isLeaving = true;
    this.alarm.ring();
  }

  private room(): number {
    return this.isLeaving ? 0 : Math.min(MAX_TAKEN - this.runners.size, ROWS_PER_SCRIPT);
  }

  /**
   * If Redis's reply is lost, the rows in it are taken but nobody has them. Redis hands them out again only to a job
   * that has no row in hand, so a second try first waits for those.
   */
  private take(): Promise<Taken | false> {
    let isRepeat = false;
    return this.saver.patiently(async () => {
      if (isRepeat) await Promise.all(this.runners);
      isRepeat = true;
      const { result, texts } = await this.context.callWithTexts<Omit<Taken, 'records'> | false>('agenda.take', {
        sheet: this.sheet,
        owner: this.owner,
        claim: !this.chain,
        isIdle: this.runners.size === 0,
        leave: this.isLeaving,
        count: this.room(),
        rev: this.chain?.rev,
        keepWithinMs: KEEP_WITHIN_MS,
      });
      return result && { ...result, records: texts };
    });
  }

  private async send(chain: Chain, { records }: Taken): Promise<void> {
    const runners = records.map((record) => this.resume(chain, record));
    await Promise.all(runners.map((runner) => runner.heedStop()));
    // Step by step for all rows, so that they reach a limiter in the order added.
    for (const step of chain.steps) await Promise.all(runners.map((runner) => runner.stepIfLocal(step)));
    for (const runner of runners) {
      const finished: Promise<void> = runner
        .finish()
        .catch((error: unknown) => this.context.store.report(error))
        .finally(() => {
          this.runners.delete(finished);
          this.alarm.ring();
        });
      this.runners.add(finished);
    }
  }

  private resume(chain: Chain, record: string): RowRunner {
    const stored = decodeRow(record);
    const row = stored.value;
    const writer = new RowWriter(this.saver, chain.id, stored);
    // A row is on the agenda with `atLimiter` set if its limiter was deleted as it arrived.
    row.atLimiter = undefined;
    const runner = new RowRunner(this.context, this.saver, chain, row, writer);
    // What the row was on the agenda to wait for has come: the end of its delay, or the set-up of a step.
    for (const [stepId, cell] of Object.entries(row.cells)) {
      if (cell.status === 'running' && cell.wakeAtMs) row.cells[stepId] = { status: 'complete', outputs: {} };
      if (cell.needsSetUp) delete row.cells[stepId];
    }
    return runner;
  }
}
