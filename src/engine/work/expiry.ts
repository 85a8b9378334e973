/** Deletes complete rows once they are older than their workflow's `keep_finished_days`. */
import { hasCode } from '../../plugin/errors';
import { asList, type Effect } from '../../store/store';
import { Repeater } from '../../timing/timers';
import type { Context } from '../context';
import { deleteRows } from '../finding/delete-rows';
import { walk } from '../finding/walk';
import { withStatus } from '../labels';
import type { Row, Workflow } from '../model';

const DAY_MS = 86_400_000;
/** A row outstays its time by a tenth of that time, and by this at most. */
const MOST_LATE_MS = 3_600_000;
const POLL_MS = 1000;
/** A sheet that this process takes is left to it for `retryMs`. Two at work on one sheet do no harm. */
const SWEEP = { queue: 'expiry', leadMs: 0, retryMs: 600_000, count: 1 };

/** Changes a workflow that is being edited. Gives the effect that goes with it. */
export function setExpiry(workflow: Workflow, days: number | null, now: number): Effect {
  workflow.expiry = days === null ? undefined : { days };
  return ['expiry.plan', { sheet: workflow.id, at: days === null ? undefined : now }];
}

export class Expiry {
  private repeater?: Repeater;
  private isStopped = false;

  constructor(private readonly context: Context) {}

  start(): void {
    const report = (error: unknown) => this.isStopped || this.context.store.report(error);
    this.repeater = new Repeater(POLL_MS, report, () => this.clearDueSheets());
  }

  stop(): void {
    this.isStopped = true;
    this.repeater?.stop();
  }

  private async clearDueSheets(): Promise<void> {
    while (!this.isStopped) {
      const [sheet] = asList(await this.context.call<string[]>('store.sweep', SWEEP));
      if (sheet === undefined) return;
      await this.clear(sheet).catch((error: unknown) => {
        if (!hasCode(error, 'not_found')) throw error;
      });
    }
  }

  private async clear(sheet: string): Promise<void> {
    const { context } = this;
    const chain = await context.chain(sheet);
    const { expiry } = chain.workflow;
    if (!expiry) return context.call('expiry.plan', { sheet, afterRev: chain.rev });
    const keptMs = expiry.days * DAY_MS;
    const startedAtMs = await context.store.now();
    const lastFinishMs = startedAtMs - keptMs;
    const isToGo = (row: Row) => row.status === 'complete' && row.finishedAtMs! <= lastFinishMs;

    // An edit may have changed the time, or the unique column.
    const isCalledOff = async () => this.isStopped || (await context.chain(sheet)).rev !== chain.rev;
    async function* oldEnough() {
      for await (const part of walk(context, sheet, 'first', { sets: [withStatus('complete')] })) {
        if (await isCalledOff()) return;
        yield part;
        // The rest were added later still, and so finished later.
        if (part.some(({ value }) => value.createdAtMs > lastFinishMs)) return;
      }
    }
    await deleteRows(context, chain, oldEnough(), { isToGo, keepsUniqueValues: true });
    // From this look's start, since it has passed over the rows that grew old enough while it ran.
    const at = startedAtMs + Math.min(Math.max(Math.round(keptMs / 10), POLL_MS), MOST_LATE_MS);
    await context.call('expiry.plan', { sheet, at, afterRev: chain.rev });
  }
}
