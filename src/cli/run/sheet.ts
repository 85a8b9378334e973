import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../../engine/engine';
import type { FailureCounts, NodeView, RowQuery, RowView, SheetSummary } from '../../engine/views';
import type { Action } from '../../plugin/action';
import { hasCode } from '../../plugin/errors';
import type { GateStatus } from '../../gate/gate';
import { ACTIONS } from '../../registry';
import type { SharedLimitData } from '../../gate/shared/controls';
import { limitsNamedBy } from './shared-limits';

export const PAGE_SIZE = 200;
const RETRY_MS = 250;

export type LimiterStatus = GateStatus & { stepId: string };

export function actionOf(node: NodeView): Action | undefined {
  return ACTIONS.find((action) => action.id === node.action_id);
}

export const finishedCount = ({ rows }: SheetSummary): number => rows.complete + rows.has_failures;

/** Reads the workflow that holds a run. Each read waits out an outage of Redis, until `signal` aborts. */
export class Sheet {
  constructor(
    readonly engine: Engine,
    readonly id: string,
    private readonly signal: AbortSignal,
  ) {}

  async steps(): Promise<NodeView[]> {
    return (await this.patiently(() => this.engine.steps.graph(this.id))).slice(1);
  }

  summary(): Promise<SheetSummary> {
    return this.patiently(() => this.engine.rows.summary(this.id));
  }

  failures(rowIds?: string[]): Promise<FailureCounts> {
    return this.patiently(() => this.engine.runs.countFailed(this.id, rowIds));
  }

  async limiters(): Promise<LimiterStatus[]> {
    const stepIds = (await this.steps())
      .filter((node) => actionOf(node)?.parksRows)
      .map((node) => node.action_instance_id);
    const statusOf = (stepId: string) => this.patiently(() => this.engine.limiters.status(this.id, stepId));
    return Promise.all(stepIds.map(async (stepId) => ({ stepId, ...(await statusOf(stepId)) })));
  }

  async sharedLimits(): Promise<SharedLimitData[]> {
    const names = limitsNamedBy(await this.steps());
    return await this.patiently(() => Promise.all(names.map((name) => this.engine.sharedLimits.get(name))));
  }

  async *pages(query: RowQuery = {}): AsyncGenerator<RowView[]> {
    for (let page_no = 1; ; page_no++) {
      const page = await this.patiently(() =>
        this.engine.rows.list(this.id, { ...query, page_no, page_size: PAGE_SIZE }),
      );
      yield page.rows;
      if (page_no * PAGE_SIZE >= page.total_count) return;
    }
  }

  async patiently<T>(read: () => Promise<T>): Promise<T> {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        return await read();
      } catch (error) {
        if (!hasCode(error, 'store_unavailable')) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
