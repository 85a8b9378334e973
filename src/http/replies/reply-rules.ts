/** `reply_rules`: the user's own verdicts, which go before the table. */
import { meets, OPERATORS, type Condition, type ConditionGroup } from '../../plugin/conditions';
import { conditionsKind } from '../../plugin/conditions-input';
import { hasCode, invalidValue, type Problem } from '../../plugin/errors';
import type { InputKind } from '../../plugin/inputs';
import { readPath, referencesIn, type Lookup, type Reference } from '../../plugin/references';
import { atOnce } from '../../plugin/stepwise';
import { isRecord, type Values } from '../../plugin/values';
import { STEP_VERDICTS, VERDICTS, type VerdictName } from './table';

export interface ReplyRule<Verdict = VerdictName> {
  if: ConditionGroup[];
  then: Verdict;
}

/** What `{{reply.…}}` reads. `warning` has the words of a failure under a 2xx, or says that no picked path was found. */
export interface RuledReply {
  status: number;
  headers: Values;
  body: unknown;
  text: string;
  warning?: string;
}

const MAX_RULES = 50;
const FIELDS = ['status', 'headers', 'body', 'text', 'warning'];

export function ruledVerdict<Verdict>(
  rules: ReplyRule<Verdict>[],
  reply: RuledReply,
  lookup: Lookup,
): Verdict | undefined {
  const withReply: Lookup = (reference) => {
    if (reference.source !== 'reply') return lookup(reference);
    const path = reference.path.join('.');
    return readPath(reply, path.startsWith('headers.') ? path.toLowerCase() : path);
  };
  return rules.find((rule) => matches(rule, withReply))?.then;
}

/** A value that does not fit its type, as in `{{reply.body.code | number}}`, must not fail a call that has been made. */
function matches(rule: ReplyRule<unknown>, lookup: Lookup): boolean {
  try {
    return atOnce(meets(rule.if, lookup));
  } catch (error) {
    if (hasCode(error, 'invalid_value')) return false;
    throw error;
  }
}

/** Conditions may also be written as `run_if` has them, or with no group around them. */
function cleanConditions(conditions: unknown): unknown {
  const list = isRecord(conditions) && 'conditions' in conditions ? conditions.conditions : conditions;
  const isUngrouped = Array.isArray(list) && list.some((item) => isRecord(item) && 'variable' in item);
  return conditionsKind.clean?.(isUngrouped ? [{ conditions: list }] : list);
}

function cleanRule(rule: unknown): unknown {
  if (!isRecord(rule)) return rule;
  return {
    ...rule,
    ...('if' in rule && { if: cleanConditions(rule.if) }),
    ...(typeof rule.then === 'string' && { then: rule.then.trim().toLowerCase() }),
  };
}

const groupsOf = (rules: unknown) => (rules as ReplyRule[]).flatMap((rule) => rule.if);
const isOfReply = ({ source, path: [field = ''] }: Reference) => source === 'reply' && FIELDS.includes(field);

const STATUS_RULE =
  'one status each, such as "404" and "410" as two values. For every 4xx, use "is between" with "400" and "499"';

/** A status is three digits, so `4xx` or `404, 410` would never match. */
function checkStatuses(field: string, { variable, operator, values = [] }: Condition): Problem[] {
  const { takes, seeksPart } = OPERATORS[operator];
  if (takes !== 'some' || !/^\{\{\s*reply\.status\s*(\|[^{}]*)?\}\}$/.test(variable)) return [];
  const status = seeksPart ? /^\d{0,3}$/ : /^\d{3}$/;
  return values
    .filter((value) => referencesIn(value).length === 0 && !status.test(value.trim()))
    .map((value) => ({ ...invalidValue(`${field}: the values for the status`, STATUS_RULE, value), field }));
}

const kindWith = (verdicts: readonly string[]): InputKind => ({
  type: 'reply_rules',
  rule: `a list of at most ${MAX_RULES} {if, then}`,
  schema: {
    type: 'array',
    maxItems: MAX_RULES,
    items: {
      type: 'object',
      required: ['if', 'then'],
      additionalProperties: false,
      properties: { if: { ...conditionsKind.schema, type: 'array', minItems: 1 }, then: { enum: verdicts } },
    },
  },
  clean: (rules) => (Array.isArray(rules) ? rules.map(cleanRule) : rules),
  check: (field, rules) => [
    ...(conditionsKind.check?.(field, groupsOf(rules)) ?? []),
    ...groupsOf(rules).flatMap(({ conditions }) => conditions.flatMap((condition) => checkStatuses(field, condition))),
  ],
  references: (rules) => conditionsKind.references?.(groupsOf(rules)).filter((found) => !isOfReply(found)) ?? [],
});

export const replyRulesKind = kindWith(VERDICTS);
export const stepReplyRulesKind = kindWith(STEP_VERDICTS);
