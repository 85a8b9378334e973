/** What becomes of a call that did not succeed: whether it is made again, and under which id. It knows of no row. */
import type { Outcome, RunContext, Tries } from '../../src/plugin/action';
import { BACKOFF_MAX_MS, BACKOFF_START_MS, type Feedback } from '../../src/plugin/feedback';
import type { TableVerdict } from '../../src/http/replies/table';

const WHAT_TO_CHECK = 'Check at the destination whether it took effect, and send it again only if not.';
const WHAT_THE_SETTING_DOES =
  'If a repeat does no harm at this API, turn on "Safe to repeat" (safe_to_repeat), and such calls are retried.';

/** One attempt at a call. */
export interface Attempt {
  verdict: Exclude<TableVerdict, 'complete'>;
  feedback: Feedback;
  /** It may go into the log. Only the cell has `quote`, since a reply may echo the row. */
  summary: string;
  quote: string;
  /** The destination may have acted on it. */
  mayHaveArrived: boolean;
  /** It failed, but `run-failed` must not make it again unasked. */
  needsCheck?: boolean;
  /** The destination answered that it is busy with an earlier attempt. */
  isStillWorking?: boolean;
}

export type History = Pick<RunContext, 'tries' | 'retryWaitsMs'>;
export type Fate = Extract<Outcome, { type: 'retry' | 'fail' }>;

export const oneMore = (tries: Tries, count: keyof Tries) => ({ ...tries, [count]: tries[count] + 1 });

export function fateOf(attempt: Attempt, history: History): Fate {
  return { ...nextFor(attempt, history), keepsId: attempt.mayHaveArrived };
}

function nextFor(attempt: Attempt, { tries: before, retryWaitsMs }: History): Fate {
  const { verdict, feedback, summary, quote } = attempt;
  const tries = oneMore(before, 'attempts');
  const failure = `${summary}.`;
  switch (verdict) {
    case 'fail':
      if (!attempt.needsCheck) return { type: 'fail', error: `Failed: ${summary}.${quote}`, tries, feedback };
      return {
        type: 'fail',
        error: `Failed: ${summary}. ${WHAT_TO_CHECK}${quote}`,
        tries,
        feedback,
        mayHaveArrived: true,
      };
    case 'outcome_unknown':
      return outcomeUnknown(attempt, tries, `${WHAT_TO_CHECK} ${WHAT_THE_SETTING_DOES}`);
    case 'pause': {
      const error = `Refused, and waiting will not cure it: ${summary}.${quote}`;
      return { type: 'retry', waitMs: BACKOFF_MAX_MS, tries: before, feedback, error };
    }
    case 'slow_down':
      return refused(attempt, before);
    case 'retry': {
      const waitMs = retryWaitsMs[before.attempts];
      if (waitMs !== undefined) return { type: 'retry', waitMs, tries, feedback };
      if (attempt.isStillWorking)
        return outcomeUnknown(attempt, tries, `It may still be working on an earlier attempt. ${WHAT_TO_CHECK}`);
      const error = `Failed ${tries.attempts} times: ${summary}.${quote}`;
      return { type: 'fail', error, tries, feedback: { ...feedback, failure } };
    }
  }
}

function refused({ summary, quote, feedback }: Attempt, before: Tries): Fate {
  const tries = oneMore(before, 'refusals');
  const waitMs = feedback.holdMs ?? Math.min(BACKOFF_START_MS * 2 ** before.refusals, BACKOFF_MAX_MS);
  return { type: 'retry', waitMs, tries, feedback, error: `Refused ${tries.refusals} times: ${summary}.${quote}` };
}

function outcomeUnknown({ summary, quote, feedback }: Attempt, tries: Tries, advice: string): Fate {
  return {
    type: 'fail',
    error: `outcome_unknown: ${summary}. ${advice}${quote}`,
    tries,
    mayHaveArrived: true,
    feedback: { ...feedback, verdict: 'unknown', failure: `${summary}.` },
  };
}
