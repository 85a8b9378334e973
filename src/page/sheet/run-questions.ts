/** What is asked before rows start. */
import { count, countOf } from '../format';
import type { OpenWorkflow, Step } from '../workflow/context';

export const listProblems = (steps: Step[]): string[] =>
  steps.flatMap(({ title, problems }) => problems.map(({ message }) => `${title}: ${message}`));

/** Starts at once if the chain has no problem. */
export async function startRows({ steps, ask, apply }: OpenWorkflow, start: () => Promise<unknown>): Promise<unknown> {
  const points = listProblems(steps);
  const act = () => apply(start());
  if (points.length === 0) return act();
  const title = `Run a chain that has ${countOf(points.length, 'problem')}?`;
  return ask({
    title,
    consequence: 'A call that has been sent cannot be taken back.',
    points,
    verb: 'Run anyway',
    act,
  });
}

const RISK = 'Sending it again may act twice, unless the destination heeds its Idempotency-Key.';

export async function retryFailures(open: OpenWorkflow): Promise<unknown> {
  const { api, apply, ask, steps } = open;
  const { rows_failed: failed, rows_may_have_arrived: doubtful } = await api.failures();
  if (doubtful === 0) return startRows(open, () => api.runFailed(true));
  const others = { verb: `Retry the other ${count(failed - doubtful)}`, act: () => apply(api.runFailed(true)) };
  const isSome = doubtful < failed;
  const subject = isSome ? `${count(doubtful)} of them` : failed === 1 ? 'It' : 'Each';
  return ask({
    title: `A retry leaves out ${isSome ? `${count(doubtful)} of ` : ''}${countOf(failed, 'failed row')}`,
    consequence:
      `${subject} may have arrived: the call was sent, but no clear answer came back. ${RISK} ` +
      'Look in the destination’s own records first. You can then open such a row, and retry it alone.',
    points: listProblems(steps),
    alternative: isSome ? others : undefined,
    verb: failed > 1 ? `Retry all ${count(failed)} anyway` : 'Retry it anyway',
    act: () => apply(api.runFailed(false)),
  });
}

/** Takes one row on from the step that failed. The server passes over a row whose call may have arrived, until asked. */
export function retryRow(open: OpenWorkflow, rowId: string): Promise<unknown> {
  const { api, apply, ask } = open;
  return startRows(open, async () => {
    if ((await api.runFailed(true, [rowId])).rows_queued > 0) return;
    ask({
      title: 'Send this row again?',
      consequence: `Its call may have arrived. ${RISK}`,
      verb: 'Send it again',
      act: () => apply(api.runFailed(false, [rowId])),
    });
  });
}
