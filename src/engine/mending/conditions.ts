/** What a row's new values mean for the conditions that it has met already. */
import type { Chain } from '../chain';
import { isFinished, SKIPPED_BY_RUN_IF, type Row, type Step } from '../model';
import { isAgainst } from '../work/filters';
import { judgeRunIf } from '../work/run-step';

const wasSkipped = (row: Row, { id }: Step) => row.cells[id]?.reason === SKIPPED_BY_RUN_IF;

/** The filter that has ended the row's chain, if one has. */
export const endingFilter = (chain: Chain, row: Row): Step | undefined =>
  chain.steps.find(
    (step) => chain.action(step).passes && row.cells[step.id]?.status === 'condition_not_met' && !wasSkipped(row, step),
  );

/** For a complete row: a filter has ended it, or it came to the end of its chain with a call skipped by `run_if`. */
export const wasFiltered = (chain: Chain, row: Row): boolean =>
  endingFilter(chain, row) !== undefined ||
  (!chain.nextStep(row) && chain.steps.some((step) => chain.action(step).makesCall && wasSkipped(row, step)));

/** The steps whose cells no longer hold: filters that would decide otherwise, and skipped steps that would now run. */
export async function outdatedSteps(chain: Chain, row: Row): Promise<Step[]> {
  const outdated = [];
  for (const step of chain.steps) if (await isOutdated(chain, step, row)) outdated.push(step);
  return outdated;
}

async function isOutdated(chain: Chain, step: Step, row: Row): Promise<boolean> {
  const cell = row.cells[step.id];
  if (!isFinished(cell) || row.onlySteps?.includes(step.id) === false) return false;
  if (wasSkipped(row, step)) return (await judgeRunIf(chain, step, row)) !== false;
  if (!chain.action(step).passes || cell?.status === 'failed') return false;
  return (await isAgainst(chain, step, row)) === (cell?.status === 'complete');
}
