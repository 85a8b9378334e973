import type { StepVerdict } from '../../http/replies/table';
import { Icon } from '../ui/icon';
import { Conditions, type VariableProps } from './conditions';
import type { Condition, ConditionGroup } from './draft';
import { ReferenceInput } from './reference-input';

export interface ReplyRule {
  if: ConditionGroup[];
  then: StepVerdict;
}

const VERDICT_LABELS: Record<StepVerdict, string> = {
  complete: 'count it as done',
  fail: 'fail the row at once',
  retry: 'try again, three times in all',
  slow_down: 'slow down, and send it again',
  pause: 'pause, and keep the row waiting',
  not_ready: 'it is not ready yet: ask again later',
};

/** `name` is the placeholder of the box that says which header or field. */
const PARTS: Record<string, { label: string; name?: string }> = {
  status: { label: 'the status' },
  'body.': { label: 'the field', name: 'e.g. error.code' },
  'headers.': { label: 'the header', name: 'Name' },
  text: { label: 'the whole text' },
  warning: { label: 'the warning' },
};
const PART = /^\{\{reply\.(?:(status|text|warning)|(body\.|headers\.)([^{}]*))\}\}$/;
const BLANK: Condition = { variable: '{{reply.status}}', operator: 'is', values: [''] };

function ReplyPart({ label, value, onChange }: VariableProps) {
  const [, whole, part = whole, name = ''] = PART.exec(value) ?? [];
  // A rule that was written through the API may read anything.
  if (!part) return <ReferenceInput label={label} value={value} onChange={onChange} />;
  const placeholder = PARTS[part]?.name;
  return (
    <>
      <select aria-label={label} value={part} onChange={(event) => onChange(`{{reply.${event.currentTarget.value}}}`)}>
        {Object.entries(PARTS).map(([value, { label }]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
      {placeholder && (
        <input
          aria-label={`${label} name`}
          placeholder={placeholder}
          required
          spellcheck={false}
          value={name}
          onInput={(event) => onChange(`{{reply.${part}${event.currentTarget.value}}}`)}
        />
      )}
    </>
  );
}

interface ReplyRulesProps {
  rules: ReplyRule[];
  /** Only a step's row can ask again later, so a shared limit is not offered that. */
  isOfStep: boolean;
  onChange: (rules: ReplyRule[]) => void;
}

/** Each rule reads as a sentence: "When the status is 404, then count it as done". */
export function ReplyRules({ rules, isOfStep, onChange }: ReplyRulesProps) {
  const verdicts = Object.entries(VERDICT_LABELS).filter(([verdict]) => isOfStep || verdict !== 'not_ready');
  return (
    <>
      {rules.map((rule, index) => (
        <div class="reply-rule" role="group" aria-label={`Rule ${index + 1}`}>
          <span>When</span>
          <div>
            <Conditions
              label={`Rule ${index + 1}`}
              groups={rule.if}
              blank={BLANK}
              Variable={ReplyPart}
              addsGroups={false}
              onChange={(groups) =>
                onChange(groups.length > 0 ? rules.with(index, { ...rule, if: groups }) : rules.toSpliced(index, 1))
              }
            />
          </div>
          <span>then</span>
          <select
            aria-label="Then"
            value={rule.then}
            onChange={(event) =>
              onChange(rules.with(index, { ...rule, then: event.currentTarget.value as StepVerdict }))
            }
          >
            {verdicts.map(([value, label]) => (
              <option value={value}>{label}</option>
            ))}
          </select>
        </div>
      ))}
      <button
        type="button"
        class="small"
        onClick={() => onChange([...rules, { if: [{ conditions: [BLANK] }], then: 'complete' }])}
      >
        <Icon name="plus" /> Add a reply rule
      </button>
    </>
  );
}
