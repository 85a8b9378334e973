import type { Plan } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, Step } from '../model';

/** The steps that a limiter paces: those after it, up to the next limiter. */
export function stepsBehind(chain: Chain, limiter: Step): Step[] {
  const later = chain.after(limiter);
  const end = later.findIndex((step) => chain.action(step).parksRows);
  return end < 0 ? later : later.slice(0, end);
}

/** A limiter releases no row while it or a later step is not set up. The row would use a slot only to wait again. */
export function blockersOf(chain: Chain, limiter: Step): Step[] {
  return chain.steps.slice(chain.steps.indexOf(limiter)).filter((step) => !chain.isSetUp(step));
}

/** A row that was started while such a step was not set up fails there at once, and so does not wait to be released. */
export function failsBehind(chain: Chain, limiter: Step, { failsAt, onlySteps }: Row): Step | undefined {
  return (
    failsAt && blockersOf(chain, limiter).find(({ id }) => failsAt.includes(id) && (onlySteps?.includes(id) ?? true))
  );
}

/**
 * Which account each call behind a limiter draws on. The first call uses the slot that its row took at the limiter.
 * One behind a delay cannot, because delayed rows wake in a bunch after a stall. Calls that follow each other at once
 * share a slot, unless the limiter counts each call. Nor does a call share the slot of a batch, or it would be a burst.
 */
export function planOf(context: Context, chain: Chain, limiter: Step): Plan {
  const countsEachCall = context.gateOf(limiter).countsEachCall(limiter.inputs);
  const plan: Plan = { entry: 'nothing', accounts: {} };
  let account: string | undefined = '';
  let hasSlept = false;
  for (const step of stepsBehind(chain, limiter)) {
    const { sleeps, makesCall } = chain.action(step);
    if (sleeps) [account, hasSlept] = [undefined, true];
    if (!makesCall) continue;
    if (plan.entry === 'nothing') plan.entry = hasSlept ? 'sleep' : 'call';
    account ??= step.id;
    if (account !== '') plan.accounts[step.id] = account;
    const batchSize = chain.batchSize(step);
    if (batchSize) plan.batchSize = batchSize;
    if (countsEachCall || batchSize) account = undefined;
  }
  return plan;
}
