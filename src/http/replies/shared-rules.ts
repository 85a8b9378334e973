/** A shared limit's `reply_rules`, which the gate hands to each member as JSON. */
import { parseKeepingIds } from '../../plugin/long-numbers';
import { referencesIn } from '../../plugin/references';
import { MAX_JUDGED_BYTES } from './parsed-body';
import { ruledVerdict, type ReplyRule } from './reply-rules';
import { headerMap, judgeReply, needsBody, type Reply, type ReplyHead, type Verdict } from './verdict';

export const sharedRulesIn = (json?: string) => (json === undefined ? [] : (JSON.parse(json) as ReplyRule[]));

const readsBody = (rule: ReplyRule) =>
  referencesIn(rule.if).some(({ path: [field] }) => field !== 'status' && field !== 'headers');

/** The table reads only bodies in the formats that it knows. A rule may read any that is not declared to be too long. */
export const needsBodyUnder = (rules: ReplyRule[], head: ReplyHead) =>
  needsBody(head) ||
  (rules.some(readsBody) && !(Number(headerMap(head.headers).get('content-length')) > MAX_JUDGED_BYTES));

function jsonIn(text: string): unknown {
  try {
    return parseKeepingIds(text);
  } catch {
    return undefined;
  }
}

/**
 * Judges by the rules, and then by the table. Without `reply.text` the body is not known, and the rules that read it
 * are left out. Otherwise one such as "ok is not true" would have a call sent again whose reply was merely long.
 */
export function judgeWithRules(reply: Reply, rules: ReplyRule[]): Verdict {
  const byTable = judgeReply(reply);
  const usable = reply.text === undefined ? rules.filter((rule) => !readsBody(rule)) : rules;
  if (usable.length === 0) return byTable;
  const { status, text = '' } = reply;
  const headers = Object.fromEntries(headerMap(reply.headers));
  const ruled = ruledVerdict(usable, { status, headers, body: jsonIn(text), text, warning: byTable.warning }, () => {});
  return ruled ? { ...judgeReply(reply, { ruled }), warning: byTable.warning } : byTable;
}
