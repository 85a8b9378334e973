import { useId } from 'preact/hooks';
import type { ActionInput, Problem } from '../api';
import { asText } from '../format';
import type { Step } from '../workflow/context';
import { Conditions } from './conditions';
import { type ConditionGroup, isList, type Pair } from './draft';
import { inFormWords } from './messages';
import { OAuthFields } from './oauth';
import { Pairs } from './pairs';
import { Picks } from './picks';
import { ReferenceInput } from './reference-input';
import { REPEAT_DESCRIPTION, RepeatChoice } from './repeat-choice';
import { type ReplyRule, ReplyRules } from './reply-rules';

const MAX_JSON_ROWS = 20;

export interface Remark extends Problem {
  tone: 'error' | 'warning';
}

export interface FieldProps {
  /** Left out for a setting that belongs to no step. */
  step?: Step;
  input: ActionInput;
  value: unknown;
  remarks: Remark[];
  onChange: (value: unknown) => void;
}

/** Whether a field takes a whole line of the form. A row's time zone stays beside the limiter's. */
export const isWide = ({ name, type, accepts_references }: ActionInput): boolean =>
  (accepts_references && name !== 'row_timezone') || !['number', 'string', 'select'].includes(type);

/** One input of a step, drawn from its catalogue entry alone, with its errors and warnings under it. */
export function Field(props: FieldProps) {
  const { input } = props;
  const id = useId();
  const isRepeat = input.name === 'safe_to_repeat';
  const description = <small id={`${id}-description`}>{isRepeat ? REPEAT_DESCRIPTION : input.description}</small>;

  if (isList(input) || ['conditions', 'reply_rules', 'picks', 'oauth'].includes(input.type)) {
    return (
      <fieldset class="field wide" aria-describedby={`${id}-description`}>
        <legend>{input.label}</legend>
        {description}
        <Items {...props} />
        <div class="notes">
          <Remarks {...props} />
        </div>
      </fieldset>
    );
  }
  return (
    <div class={`field ${isRepeat ? 'select' : input.type}${isWide(input) ? ' wide' : ''}`}>
      <label for={id}>{input.label}</label>
      <Control {...props} id={id} />
      <div id={`${id}-notes`} class="notes">
        <Remarks {...props} />
        {description}
      </div>
    </div>
  );
}

export function Remarks({ step, input, remarks, onChange }: Omit<FieldProps, 'value'>) {
  return (
    <>
      {remarks.map(({ tone, message, suggestion }) => (
        <small class={tone} role="alert">
          {inFormWords(message, [input, ...(step?.action.inputs ?? [])])}{' '}
          {suggestion && (
            <button type="button" class="small" onClick={() => onChange(suggestion)}>
              Use {suggestion}
            </button>
          )}
        </small>
      ))}
    </>
  );
}

function Items({ step, input: { type, label }, value = [], onChange }: FieldProps) {
  if (type === 'conditions') return <Conditions label={label} groups={value as ConditionGroup[]} onChange={onChange} />;
  if (type === 'reply_rules') {
    return <ReplyRules rules={value as ReplyRule[]} isOfStep={step !== undefined} onChange={onChange} />;
  }
  if (type === 'oauth' && step) return <OAuthFields step={step} value={value} onChange={onChange} />;
  if (type === 'picks' && step) return <Picks step={step} picks={value as Pair[]} onChange={onChange} />;
  return <Pairs label={label} pairs={value as Pair[]} allowsJson={type === 'json_pairs'} onChange={onChange} />;
}

function Control({ step, input, remarks, onChange, id, ...props }: FieldProps & { id: string }) {
  // A draft unsets an input with null, which must not be shown as a word.
  const value = props.value ?? input.default;
  const shared = {
    id,
    'aria-describedby': `${id}-notes`,
    'aria-invalid': remarks.some(({ tone }) => tone === 'error'),
    'aria-required': input.required,
  };
  if (input.name === 'safe_to_repeat' && step)
    return <RepeatChoice {...shared} step={step} value={value} onChange={onChange} />;
  if (input.type === 'boolean') {
    return (
      <input
        {...shared}
        type="checkbox"
        checked={value === true}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
    );
  }
  if (input.type === 'select') {
    return (
      <select {...shared} value={asText(value)} onChange={(event) => onChange(event.currentTarget.value)}>
        {input.default === undefined && (
          <option value="" disabled={input.required}>
            Choose…
          </option>
        )}
        {input.options?.map(({ value, label }) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    );
  }
  if (input.type === 'json') {
    // The server reads the text, so that a long number in it is never rounded on the way.
    const json = typeof value === 'object' ? JSON.stringify(value, null, 2) : asText(value);
    const rows = Math.min(json.split('\n').length + 1, MAX_JSON_ROWS);
    return <ReferenceInput {...shared} label={input.label} value={json} rows={rows} onChange={onChange} />;
  }
  const text = {
    ...shared,
    // The server splits a list that is typed with commas.
    value: Array.isArray(value) ? value.join(', ') : asText(value),
    placeholder: input.example === undefined ? undefined : `e.g. ${asText(input.example)}`,
  };
  if (input.accepts_references) return <ReferenceInput {...text} label={input.label} onChange={onChange} />;
  const suggestions = input.name === 'timezone' ? Intl.supportedValuesOf('timeZone') : undefined;
  return (
    <>
      <input
        {...text}
        inputMode={input.type === 'number' ? 'numeric' : undefined}
        list={suggestions && `${id}-suggestions`}
        autocomplete="off"
        spellcheck={false}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {suggestions && (
        <datalist id={`${id}-suggestions`}>
          {suggestions.map((suggestion) => (
            <option value={suggestion} />
          ))}
        </datalist>
      )}
    </>
  );
}
