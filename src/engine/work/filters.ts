import { inSlices } from '../../timing/heavy-work';
import type { Chain } from '../chain';
import type { Row, Step } from '../model';
import { judgeRunIf } from './run-step';

/**
 * The filters before a limiter that would not let this row by as they stand now. A row can wait for days, and the
 * filter that it passed may have been changed since.
 */
export async function filtersAgainst(chain: Chain, limiter: Step, row: Row): Promise<Step[]> {
  const against = [];
  for (const step of chain.before(limiter)) if (await isAgainst(chain, step, row)) against.push(step);
  return against;
}

export async function isAgainst(chain: Chain, step: Step, row: Row): Promise<boolean> {
  const action = chain.action(step);
  if (!action.passes || row.onlySteps?.includes(step.id) === false) return false;
  const isMet = await judgeRunIf(chain, step, row);
  if (isMet === false) return false;
  if (!chain.isSetUp(step)) return true;
  const failureEndsRow = !step.continue_workflow_if_action_fails;
  if (isMet !== true) return failureEndsRow;
  try {
    return !(await inSlices(action.passes(step.inputs, chain.lookup(row))));
  } catch {
    // The row meets the filter again, and its cell then has the error.
    return failureEndsRow;
  }
}
