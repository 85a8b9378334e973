import type { AccessCheck } from '../plugin/action';
import { RowgateError, show } from '../plugin/errors';
import type { Context } from './context';
import type { NodeView } from './views';

/** Tries a step's credentials, and makes none of its calls. */
export class Access {
  constructor(private readonly context: Context) {}

  /** Gets a new token under the step's saved settings. The row is for credentials that depend on one. */
  async tryStep(workflowId: string, stepId: string, rowId?: string): Promise<{ ok: boolean; reason: string | null }> {
    const { context } = this;
    const chain = await context.chain(workflowId);
    const step = chain.step(stepId);
    const [fault] = chain.faults(step);
    if (fault) return { ok: false, reason: fault.message };
    const [stored] = rowId === undefined ? [] : await context.rows.read(workflowId, [rowId]);
    if (rowId !== undefined && !stored) throw new RowgateError('not_found', `This sheet has no row ${show(rowId)}.`);
    const lookup = stored && chain.lookup(stored.value);
    const check = await chain
      .action(step)
      .checkAccess?.(step.inputs, { store: context.store, lookup, mustBeNew: true });
    if (!check) throw new RowgateError('not_found', `The step ${stepId} gets no token. Set its oauth first.`);
    return check.type === 'ok' ? { ok: true, reason: null } : { ok: false, reason: check.reason };
  }

  /** For a step that is about to run. A stored token will do. Undefined if the step needs none. */
  async prepare({ action_id, inputs }: NodeView): Promise<AccessCheck | undefined> {
    return this.context.actions.get(action_id)?.checkAccess?.(inputs, { store: this.context.store, mustBeNew: false });
  }
}
