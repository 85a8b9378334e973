import { asList } from '../store/store';
import { isoTime } from '../plugin/values';
import { dropIndexes } from './adding/unique-values';
import type { Context, WorkflowReply } from './context';
import type { Workflow } from './model';
import { decode } from './store/records';
import type { WorkflowView } from './views';
import { setExpiry } from './work/expiry';

export interface WorkflowSettings {
  name?: string;
  keep_finished_days?: number | null;
}

export function workflowView({ record, lastRunAt }: WorkflowReply): WorkflowView {
  const { id, name, createdAtMs, updatedAtMs } = decode<Workflow>(record).value;
  return {
    workflow_id: id,
    name,
    created_at: isoTime(createdAtMs),
    updated_at: isoTime(updatedAtMs),
    last_run_at: lastRunAt ? isoTime(lastRunAt) : null,
  };
}

export class Workflows {
  constructor(private readonly context: Context) {}

  /** Oldest first. */
  async list(): Promise<WorkflowView[]> {
    const found = new Map<string, WorkflowView>();
    let cursor = '0';
    do {
      const page = await this.context.call<{ cursor: string; workflows: WorkflowReply[] }>('workflow.scan', { cursor });
      for (const workflow of asList(page.workflows).map(workflowView)) found.set(workflow.workflow_id, workflow);
      cursor = page.cursor;
    } while (cursor !== '0');
    return [...found.values()].sort((a, b) => a.created_at.localeCompare(b.created_at));
  }

  async get(id: string) {
    const reply = await this.context.read(id);
    const workflow = workflowView(reply);
    const { expiry, intakeToken } = decode<Workflow>(reply.record).value;
    const sheets = [{ sheet_id: id, name: workflow.name, is_main_sheet: true }];
    return { ...workflow, keep_finished_days: expiry?.days ?? null, sheets, intakeToken };
  }

  /** Changes the settings that are given. */
  async update(id: string, { name, keep_finished_days: days }: WorkflowSettings) {
    await this.context.edit(id, async ({ workflow }) => {
      if (name !== undefined) workflow.name = name.trim();
      return {
        result: undefined,
        effects: days === undefined ? [] : [setExpiry(workflow, days, await this.context.store.now())],
      };
    });
    return this.get(id);
  }

  /** With its rows and limiters. Gives the workflow as it was. */
  async remove(id: string) {
    const result = await this.get(id);
    return this.context.edit(id, ({ workflow }) => ({
      result,
      deletes: true,
      effects: [...dropIndexes(workflow, () => true), setExpiry(workflow, null, 0)],
    }));
  }
}
