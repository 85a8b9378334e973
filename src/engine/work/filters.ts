import type { Chain } from '../chain';
import type { Row, Step } from '../model';
import { judgeRunIf } from './run-step';

/**
 * The filters before a limiter that would not let this row by as they stand now. A row can wait for days, and the
 * filter that it passed may have been changed since.
 */
export function filtersAgainst(chain: Chain, limiter: Step, row: Row): Step[] {
  return chain.before(limiter).filter((step) => {
    const action = chain.action(step);
    if (!action.passes || row.onlySteps?.includes(step.id) === false) return false;
    const isMet = judgeRunIf(chain, step, row);
    if (isMet === false) return false;
    if (!chain.isSetUp(step)) return true;
    const failureEndsRow = !step.continue_workflow_if_action_fails;
    if (isMet !== true) return failureEndsRow;
    try {
      return !action.passes(step.inputs, chain.lookup(row));
    } catch {
      // The row meets the filter again, and its cell then has the error.
      return failureEndsRow;
    }
  });
}
