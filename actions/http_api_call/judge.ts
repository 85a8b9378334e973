/** What the result of a call means for the row, and for the limiter before it. */
import type { Outcome, RunContext, Tries } from '../../src/plugin/action';
import { BACKOFF_MAX_MS, BACKOFF_START_MS, type Feedback } from '../../src/plugin/feedback';
import type { Values } from '../../src/plugin/values';
import { judgeReply, startOf } from '../../src/http/replies/verdict';
import type { HttpInputs } from './inputs';
import { outputsOf, parseReply } from './outputs';
import { ruledVerdict } from './reply-rules';
import type { Secrets } from './secrets';
import type { Reply, Result } from '../../src/http/send';

const MAX_REFUSALS = 20;

/** `summary` may go into the log. Only the cell has `quote`, since a reply may echo the row. */
interface Words {
  summary: string;
  quote: string;
}

type Run = Pick<RunContext, 'lookup' | 'tries' | 'retryWaitsMs'>;

const oneMore = (tries: Tries, count: keyof Tries) => ({ ...tries, [count]: tries[count] + 1 });

export function judge(result: Result, inputs: HttpInputs, run: Run, secrets: Secrets): Outcome {
  const before = run.tries;
  if (result.type === 'unsent') return { type: 'retry', waitMs: 0, tries: before };
  if (result.type === 'reply') return judgeAnswered(result, inputs, run, secrets);

  const { method } = inputs;
  const what = result.type === 'unreachable' ? 'could not be reached' : 'gave no reply';
  const words = { summary: secrets.hideIn(`the destination ${what} (${result.cause})`), quote: '' };
  const feedback = { verdict: 'down', reason: words.summary } as const;
  const mayRepeat = result.type === 'unreachable' || (method !== 'POST' && method !== 'PATCH');
  return mayRepeat ? retry(words, feedback, run) : outcomeUnknown(words, feedback, before, method);
}

function judgeAnswered(reply: Reply, inputs: HttpInputs, run: Run, secrets: Secrets): Outcome {
  const before = run.tries;
  const { method, reply_rules = [], pick_outputs } = inputs;
  const { status, headers, text, flaw } = reply;
  const json = parseReply(text);
  const mask = (text: string) => secrets.hideIn(text);
  const picked = outputsOf(reply, json, pick_outputs);
  const judged = { method, status, headers, text, json };
  const byTable = judgeReply(judged, { mask });
  const warning = byTable.warning ?? (byTable.name === 'complete' ? picked.warning : undefined);
  const ruled = ruledVerdict(reply_rules, { status, headers, body: json, text, warning }, run.lookup);
  const { name, feedback } = ruled ? judgeReply(judged, { mask, ruled }) : byTable;
  const tries = oneMore(before, 'attempts');
  const summary = `the destination answered HTTP ${status}${byTable.warning ? ' and reported a failure' : ''}${ruled ? ', and a reply rule matched' : ''}`;

  if (name === 'complete') {
    if (!flaw) {
      const outputs = secrets.hideInJson(picked.outputs) as Values;
      return { type: 'complete', outputs, warning: ruled ? undefined : warning, reply: json, tries, feedback };
    }
    return { type: 'fail', error: `${flaw.code}: ${summary} ${flaw.detail}.`, tries, mayHaveArrived: true, feedback };
  }

  const start = byTable.warning ?? startOf(mask(text));
  const words = { summary, quote: start && ` Its reply: ${start}` };
  if (name === 'slow_down') return refused(words, feedback, before);
  if (name === 'retry') return retry(words, feedback, run);
  if (name === 'pause') {
    const error = `Refused, and waiting will not cure it: ${summary}.${words.quote}`;
    return { type: 'retry', waitMs: BACKOFF_MAX_MS, tries: before, feedback, error };
  }
  if (name === 'outcome_unknown') return outcomeUnknown(words, feedback, before, method);

  const redirect = !ruled && status >= 300 && status < 400 ? ', a redirect, which is not followed' : '';
  return {
    type: 'fail',
    error: `Failed: ${summary}${redirect}.${words.quote}`,
    tries,
    keepsIdIfUnchanged: status >= 500,
    feedback,
  };
}

function refused({ summary, quote }: Words, feedback: Feedback, before: Tries): Outcome {
  const tries = oneMore(before, 'refusals');
  const waitMs = feedback.holdMs ?? Math.min(BACKOFF_START_MS * 2 ** before.refusals, BACKOFF_MAX_MS);
  if (tries.refusals < MAX_REFUSALS) return { type: 'retry', waitMs, tries, feedback };
  const error = `Refused ${MAX_REFUSALS} times: ${summary}.${quote}`;
  return { type: 'fail', error, tries, feedback: { ...feedback, failure: `${summary}.` } };
}

function retry({ summary, quote }: Words, feedback: Feedback, run: Run): Outcome {
  const tries = oneMore(run.tries, 'attempts');
  const waitMs = run.retryWaitsMs[run.tries.attempts];
  if (waitMs !== undefined) return { type: 'retry', waitMs, tries, feedback };
  return {
    type: 'fail',
    error: `Failed ${tries.attempts} times: ${summary}.${quote}`,
    tries,
    keepsIdIfUnchanged: true,
    feedback: { ...feedback, failure: `${summary}.` },
  };
}

function outcomeUnknown({ summary, quote }: Words, feedback: Feedback, before: Tries, method: string): Outcome {
  return {
    type: 'fail',
    error: `outcome_unknown: ${summary}. The ${method} may have arrived, so it was not sent again.${quote}`,
    tries: oneMore(before, 'attempts'),
    mayHaveArrived: true,
    feedback: { ...feedback, failure: `${summary}.` },
  };
}
