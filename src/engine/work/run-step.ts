import type { Outcome, RunContext } from '../../plugin/action';
import { meets } from '../../plugin/conditions';
import { missingInputs } from '../../plugin/configure';
import { hasCode, RowgateError, show, toError, traceOf } from '../../plugin/errors';
import { onceOpen, type Feedback } from '../../plugin/feedback';
import type { Flight } from '../../gate/gate';
import { inSlices } from '../../timing/heavy-work';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, Step } from '../model';
import { callIdOf } from './call-id';

/** Whether the step is to run for this row, or the failure if that cannot be told. */
export async function judgeRunIf(chain: Chain, step: Step, row: Row): Promise<boolean | Outcome> {
  // A broken run_if must not skip the step. The row goes into the step, and finds that it is not set up.
  if (step.run_if && chain.faults(step).some(({ field }) => field === 'run_if')) return true;
  try {
    return !step.run_if || (await inSlices(meets(step.run_if.conditions, chain.lookup(row))));
  } catch (error) {
    return { type: 'fail', error: `run_if: ${toError(error).message}` };
  }
}

export function whyNotSetUp(chain: Chain, step: Step): string {
  const title = show(chain.title(step));
  const [fault] = chain.faults(step);
  if (fault) return `${fault.code}: ${fault.message} Mend ${title}, then run the failed rows.`;
  const labels = missingInputs(chain.action(step), step.inputs).map((name) => chain.label(step, name));
  return `${title} is not set up: set its ${labels.join(' and ')}, then run the failed rows.`;
}

/** Runs a step's action for a row. Whatever goes wrong is a failed cell, except that Redis is away. */
export async function runStep(context: Context, chain: Chain, step: Step, row: Row, flight?: Flight): Promise<Outcome> {
  try {
    const action = chain.action(step);
    if (!chain.isSetUp(step)) return { type: 'fail', error: whyNotSetUp(chain, step) };
    return await action.run(step.inputs, runContextOf(context, chain, step, row, flight));
  } catch (error) {
    return failureOf(context, chain, step, row, error);
  }
}

export function runContextOf(context: Context, chain: Chain, step: Step, row: Row, flight?: Flight): RunContext {
  const { attempts = 0, refusals = 0 } = row.cells[step.id] ?? {};
  return {
    lookup: chain.lookup(row),
    store: context.store,
    stepKey: chain.keyOf(step.id),
    callId: chain.action(step).makesCall ? callIdOf(row, step) : '',
    isRepeat: row.failedRequests?.[step.id] !== undefined,
    isPartedFromBatch: row.sentInBatch === step.id,
    secrets: chain.secretReferences(),
    earlierHosts: () => chain.before(step).flatMap((earlier) => chain.fixedHost(earlier) ?? []),
    tries: { attempts, refusals },
    retryWaitsMs: context.store.timings.retryWaitsMs,
    depart: flight?.depart ?? onceOpen,
    sharedReplyRules: flight?.shared?.replyRules,
  };
}

export function failureOf(context: Context, chain: Chain, step: Step, row: Row, error: unknown): Outcome {
  if (hasCode(error, 'store_unavailable')) throw error;
  if (error instanceof RowgateError) return { type: 'fail', error: error.message };
  const { name, frames } = traceOf(error);
  context.log.error({ workflow_id: chain.id, step: step.id, row_id: row.id, name, frames }, 'a step threw');
  return { type: 'fail', error: `internal_error: ${step.actionId} threw ${name}. The log says where.` };
}

/** Counts a call, and logs one that did not succeed. */
export function noteCall(
  context: Context,
  chain: Chain,
  step: Step,
  row: Row,
  feedback: Feedback,
  isTriedAgain: boolean,
): void {
  const { verdict, holdMs, failure } = feedback;
  if (!feedback.whyNoCall) context.tally.countCall(chain.keyOf(step.id), feedback, isTriedAgain);
  if (verdict === 'ok' || verdict === 'held') return;
  const about = { workflow_id: chain.id, step: step.id, row_id: row.id };
  context.log.info({ ...about, verdict, holdMs, failure }, 'a call did not succeed');
}
