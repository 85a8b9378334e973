/** Running part of the chain again, for rows that are at rest. */
import type { Chain } from './chain';
import { atRest, isFinished, SKIPPED_BY_RUN_IF, type Row, type Step } from './model';

/** The call of a cell that runs again gets a new id, unless the destination may have seen the old one and not answered. */
export function withoutCells(row: Row, stepIds: string[]): Row {
  const [cells, rounds] = [{ ...row.cells }, { ...row.rounds }];
  for (const id of stepIds) {
    const cell = cells[id];
    const hasRun = cell?.status === 'complete' || cell?.status === 'failed';
    if (hasRun && !cell.mayHaveArrived && !row.failedRequests?.[id]) rounds[id] = (rounds[id] ?? 0) + 1;
    delete cells[id];
  }
  return { ...row, cells, rounds };
}

/** For a rerun. The row keeps its results, to show while it waits and to have back if it is stopped. */
export function startedAgain(row: Row): Row {
  const earlier = { cells: row.cells, rounds: row.rounds };
  return { ...withoutCells(row, row.onlySteps ?? Object.keys(row.cells)), earlier, startsOver: undefined };
}

/** Completed cells are kept. Conditions are judged again, as they may read what the failed step gives this time. */
export function fromFailedStep(chain: Chain, row: Row): Row {
  const stepIds = chain.steps.map(({ id }) => id);
  const failedAt = stepIds.findIndex((id) => row.cells[id]?.status === 'failed');
  const again = failedAt < 0 ? [] : stepIds.slice(failedAt).filter((id) => row.cells[id]?.status !== 'complete');
  return withoutCells(row, again);
}

export const hasUnknownOutcome = (row: Row) => Object.values(row.cells).some((cell) => cell.mayHaveArrived);

function endsChain(chain: Chain, step: Step, row: Row): boolean {
  const cell = row.cells[step.id];
  if (cell?.status === 'failed')
    return !step.continue_workflow_if_action_fails || chain.action(step).parksRows === true;
  return cell?.status === 'condition_not_met' && cell.reason !== SKIPPED_BY_RUN_IF;
}

/** A row that has passed every earlier step has reached it too, as it has a step that was added after it finished. */
export function hasReached(chain: Chain, step: Step, row: Row): boolean {
  // Its cells are those of an earlier run, perhaps with other values, so one more step must not make it complete.
  if (row.startsOver && !row.onlySteps) return false;
  if (isFinished(row.cells[step.id]) || row.onlySteps?.[0] === step.id) return true;
  const hasPassed = (earlier: Step) => isFinished(row.cells[earlier.id]) && !endsChain(chain, earlier, row);
  return Object.keys(row.cells).length > 0 && chain.before(step).every(hasPassed);
}

/** A row whose failed step was run alone, and succeeded, is not complete: its later steps are still to do. */
function hasStepsLeft(chain: Chain, row: Row): boolean {
  const { steps } = chain;
  return steps.some(({ id }) => !isFinished(row.cells[id])) && !steps.some((step) => endsChain(chain, step, row));
}

/** The row as it rests when its run has ended. */
export function ended(chain: Chain, row: Row): Row {
  const status = chain.steps.some(({ id }) => row.cells[id]?.status === 'failed') ? 'has_failures' : 'complete';
  const isPending = row.onlySteps !== undefined && hasStepsLeft(chain, row);
  return Object.assign(atRest(row, isPending ? 'pending' : status), { onlySteps: undefined });
}
