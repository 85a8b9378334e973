import type { Outcome } from '../../plugin/action';
import { meets } from '../../plugin/conditions';
import { missingInputs } from '../../plugin/configure';
import { hasCode, RowgateError, toError, traceOf } from '../../plugin/errors';
import { onceOpen } from '../../plugin/feedback';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, Step } from '../model';
import { callIdOf } from './call-id';

/** Whether the step is to run for this row, or the failure if that cannot be told. */
export function judgeRunIf(chain: Chain, step: Step, row: Row): boolean | Outcome {
  try {
    return !step.run_if || meets(step.run_if.conditions, chain.lookup(row));
  } catch (error) {
    return { type: 'fail', error: `run_if: ${toError(error).message}` };
  }
}

/** Runs a step's action for a row. Whatever goes wrong is a failed cell, except that Redis is away. */
export async function runStep(
  context: Context,
  chain: Chain,
  step: Step,
  row: Row,
  depart = onceOpen,
): Promise<Outcome> {
  try {
    const action = chain.action(step);
    const missing = missingInputs(action, step.inputs);
    if (missing.length > 0) {
      return {
        type: 'fail',
        error: `${step.id} is not configured: set ${missing.join(' and ')}, then run the failed rows.`,
      };
    }
    const { attempts = 0, refusals = 0 } = row.cells[step.id] ?? {};
    return await action.run(step.inputs, {
      lookup: chain.lookup(row),
      store: context.store,
      stepKey: chain.keyOf(step.id),
      callId: action.makesCall ? callIdOf(row, step) : '',
      secretNames: chain.secretNames(),
      tries: { attempts, refusals },
      retryWaitsMs: context.store.timings.retryWaitsMs,
      depart,
    });
  } catch (error) {
    if (hasCode(error, 'store_unavailable')) throw error;
    if (error instanceof RowgateError) return { type: 'fail', error: error.message };
    const { name, frames } = traceOf(error);
    context.log.error({ workflow_id: chain.id, step: step.id, row_id: row.id, name, frames }, 'a step threw');
    return { type: 'fail', error: `internal_error: ${step.actionId} threw ${name}. The log says where.` };
  }
}
