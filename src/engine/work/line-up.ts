import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row } from '../model';
import { Pacing } from './pacing';
import { failsBehind } from './plan';
import { judgeRunIf, runStep } from './run-step';

/**
 * If the row's next step is a call that needs a slot, changes the row to wait for it, and gives the effect that puts
 * it at the front of its lane. By way of the agenda it would get there a moment later, when others may have gone.
 */
export async function lineUp(context: Context, chain: Chain, row: Row): Promise<Effect | undefined> {
  const step = chain.nextStep(row);
  if (!step || !chain.action(step).makesCall || (await judgeRunIf(chain, step, row)) !== true) return undefined;
  const pacing = new Pacing(context);
  const need = await pacing.needOf(chain, row, step, (limiter) => runStep(context, chain, limiter, row));
  if (need.type !== 'wait' || failsBehind(chain, need.wait.limiter, row)) return undefined;
  row.cells = { ...row.cells, [step.id]: { status: 'rate_limited' } };
  row.atLimiter = need.wait.limiter.id;
  return pacing.admit(chain, row, need.wait, row.seq);
}
