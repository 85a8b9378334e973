/** A shared limit's `reply_rules` are checked as a step's are, except that they have no row to read. */
import { replyRulesKind } from '../../http/replies/reply-rules';
import { CONDITION_DEFS } from '../../plugin/conditions-input';
import { invalidValue, MAX_PROBLEMS, type Problem } from '../../plugin/errors';
import { describeSchemaError, placeOf, validatorOf } from '../../plugin/validate';
import { isRecord } from '../../plugin/values';

const FIELD = 'reply_rules';
/** Their text goes with every slot that the gate gives out. */
const MAX_LENGTH = 16 * 1024;
const CONDITIONS = { $ref: '#/$defs/conditions', type: 'array', minItems: 1, $defs: CONDITION_DEFS };
const ONLY_REPLY = 'of the reply alone, such as {{reply.status}} or {{reply.body.code}}';

/** The schema of the settings checks the list and the verdicts. This checks the conditions. */
export function checkReplyRules(rules: unknown): Problem[] {
  if (!Array.isArray(rules)) return [];
  if (JSON.stringify(rules).length > MAX_LENGTH) {
    return [invalidValue(FIELD, `at most ${MAX_LENGTH} characters of JSON`, rules)];
  }
  return rules.flatMap((rule: unknown, index) => {
    if (!isRecord(rule) || rule.if === undefined) return [];
    const place = `${FIELD}[${index}]`;
    const validate = validatorOf(CONDITIONS);
    if (!validate(rule.if)) {
      return validate
        .errors!.slice(0, MAX_PROBLEMS)
        .map((error) =>
          describeSchemaError(FIELD, placeOf([place, 'if', ...error.instancePath.split('/').slice(1)]), error),
        );
    }
    const foreign = replyRulesKind.references!([rule]);
    return [
      ...replyRulesKind.check!(place, [rule]),
      ...foreign.map(({ text }) => invalidValue(`${place}: each reference`, ONLY_REPLY, text)),
    ].map((problem) => ({ ...problem, field: FIELD }));
  });
}
