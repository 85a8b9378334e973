import { hasCode } from '../../plugin/errors';
import type { GateCounts } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { atLimiter, withCell, yetToPass, type RowSet } from '../labels';
import type { Step } from '../model';
import { stepsBehind } from '../work/plan';
import type { StepTally } from './tally';

export interface StepReading extends StepTally {
  workflow: { id: string; name: string };
  step: string;
  makesCall: boolean;
  limiter?: GateCounts & { oldestWaitMs: number };
}

/** The figures of a workflow's steps, for metrics. However many rows wait, it reads at most two at each limiter. */
export async function readSteps(context: Context, workflowId: string): Promise<StepReading[]> {
  const chain = await context.chain(workflowId).catch((error: unknown) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (!chain) return [];
  return Promise.all(
    chain.steps.map(async (step) => {
      const key = chain.keyOf(step.id);
      const counts = await context.gates.get(step.actionId)?.counts(key);
      return {
        workflow: chain.workflow,
        step: step.id,
        makesCall: chain.action(step).makesCall === true,
        ...context.tally.of(key),
        limiter: counts && {
          ...counts,
          released: context.tally.mostReleased(key, counts.released),
          oldestWaitMs: counts.waiting > 0 ? await oldestWait(context, chain, step) : 0,
        },
      };
    }),
  );
}

/**
 * Rows go in the order added, so the first has waited longest. But a row's wait starts anew at each call that needs a
 * slot, so the first of those that have yet to pass the limiter is read as well.
 */
async function oldestWait(context: Context, chain: Chain, limiter: Step): Promise<number> {
  const notCalling = stepsBehind(chain, limiter)
    .filter((step) => chain.action(step).makesCall)
    .map((step) => withCell(step.id, (status) => status !== 'running', ['running']));
  const waitOfFirst = async (sets: RowSet[]) => {
    const found = await context.rows.scan(chain.id, 'first', [atLimiter(limiter.id), ...sets], { count: 1 }).next();
    const row = found.value?.[0]?.value;
    return row ? Date.now() - (row.sinceMs ?? row.createdAtMs) : 0;
  };
  return Math.max(0, ...(await Promise.all([waitOfFirst(notCalling), waitOfFirst([yetToPass(limiter.id)])])));
}
