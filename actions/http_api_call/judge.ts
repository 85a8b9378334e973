/** Reads the result of a call: into a row's outputs, or into an attempt whose fate is then decided. */
import type { Outcome, RunContext } from '../../src/plugin/action';
import type { Values } from '../../src/plugin/values';
import { judgeReply, startOf, waitStatedIn } from '../../src/http/replies/verdict';
import { fateOf, oneMore, type Attempt, type History } from './fate';
import { isSafeToRepeat, type HttpInputs } from './inputs';
import { pollOf } from './poll';
import { parseReply } from './json-text';
import { outputsOf, picksOf } from './outputs';
import { ruledVerdict } from '../../src/http/replies/reply-rules';
import { sharedRulesIn } from '../../src/http/replies/shared-rules';
import type { Secrets } from './secrets';
import type { Reply, Result } from '../../src/http/send';

export type Run = History & Pick<RunContext, 'lookup' | 'isRepeat' | 'sharedReplyRules'>;

/** For the reply to a batch, or one row's result in it. */
interface InBatch {
  json: unknown;
  isOfRow?: boolean;
  /** The reply is for many rows, so it is not copied into each. */
  keepsOnlyPicks?: boolean;
}

export function judge(result: Result, inputs: HttpInputs, run: Run, secrets: Secrets, inBatch?: InBatch): Outcome {
  if (result.type === 'unsent') return { type: 'retry', waitMs: 0, tries: run.tries };
  if (result.type === 'reply') return judgeAnswered(result, inputs, run, secrets, inBatch);

  const mayHaveArrived = result.type !== 'unreachable';
  const what = mayHaveArrived ? 'gave no reply' : 'could not be reached';
  const summary = secrets.hideIn(`the destination ${what} (${result.cause})`);
  const verdict = mayHaveArrived && !isSafeToRepeat(inputs) ? 'outcome_unknown' : 'retry';
  return fateOf({ verdict, feedback: { verdict: 'down', reason: summary }, summary, quote: '', mayHaveArrived }, run);
}

function judgeAnswered(reply: Reply, inputs: HttpInputs, run: Run, secrets: Secrets, inBatch?: InBatch): Outcome {
  const { method, reply_rules = [], pick_outputs } = inputs;
  const { status, headers, text, flaw } = reply;
  const json = inBatch ? inBatch.json : parseReply(text);
  const mask = (text: string) => secrets.hideIn(text);
  const picked = (inBatch?.keepsOnlyPicks ? picksOf : outputsOf)(reply, json, pick_outputs);
  const judged = { method, status, headers, text, json };
  const byTable = judgeReply(judged, { mask, isSafeToRepeat: isSafeToRepeat(inputs), isOfRow: inBatch?.isOfRow });
  const warning = byTable.warning ?? (byTable.name === 'complete' ? picked.warning : undefined);
  const rules = [...reply_rules, ...sharedRulesIn(run.sharedReplyRules)];
  const ruled = ruledVerdict(rules, { status, headers, body: json, text, warning }, run.lookup);
  if (ruled === 'not_ready') {
    const { everyMs, forMs, forText } = pollOf(inputs);
    const start = startOf(mask(text));
    const error = `not_ready: the destination was still not ready after ${forText}.${start && ` Its reply: ${start}`}`;
    // For the limiter, the call was a success.
    const { feedback } = judgeReply(judged, { mask, ruled: 'complete' });
    return { type: 'not_ready', waitMs: waitStatedIn(judged) ?? everyMs, forMs, error, reply: json, feedback };
  }
  const { name, feedback } = ruled ? judgeReply(judged, { mask, ruled }) : byTable;
  const tries = oneMore(run.tries, 'attempts');
  const summary = `the destination answered HTTP ${status}${byTable.warning ? ' and reported a failure' : ''}${ruled ? ', and a reply rule matched' : ''}`;

  if (name === 'complete') {
    if (!flaw) {
      const outputs = secrets.hideInJson(picked.outputs) as Values;
      return { type: 'complete', outputs, warning: ruled ? undefined : warning, reply: json ?? text, tries, feedback };
    }
    const error = `${flaw.code}: ${summary} ${flaw.detail}.`;
    return { type: 'fail', error, tries, keepsId: true, mayHaveArrived: !isSafeToRepeat(inputs), feedback };
  }

  const start = byTable.warning ?? startOf(mask(text));
  const isRedirect = !ruled && status >= 300 && status < 400;
  const attempt: Attempt = {
    verdict: name,
    feedback,
    summary: isRedirect ? `${summary}, a redirect, which is not followed` : summary,
    quote: start && ` Its reply: ${start}`,
    mayHaveArrived: mayHaveActed(name, status),
  };
  if (status === 409 && run.isRepeat && !ruled && (name === 'fail' || name === 'retry'))
    return fateOf({ ...attempt, verdict: 'retry', isStillWorking: true }, run);
  // A 5xx that asks for no retry does not say that nothing was done.
  return fateOf({ ...attempt, needsCheck: feedback.verdict === 'down' && !isSafeToRepeat(inputs) }, run);
}

/** A refusal and a plain no say that nothing was done. Any 5xx can come from a gateway, after the work. */
function mayHaveActed(verdict: Attempt['verdict'], status: number): boolean {
  if (verdict === 'slow_down' || verdict === 'pause') return false;
  return status >= 500 || (status < 400 && verdict !== 'fail');
}
