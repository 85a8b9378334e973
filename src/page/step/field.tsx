import { useId } from 'preact/hooks';
import type { ActionInput, Problem } from '../api';
import { asText } from '../format';
import { Conditions } from './conditions';
import { type ConditionGroup, isList, type Pair } from './draft';
import { inFormWords } from './messages';
import { Pairs } from './pairs';
import { ReferenceInput } from './reference-input';

export interface Remark extends Problem {
  tone: 'error' | 'warning';
}

interface FieldProps {
  input: ActionInput;
  value: unknown;
  remarks: Remark[];
  onChange: (value: unknown) => void;
}

/** Whether a field takes a whole line of the form. */
export const isWide = ({ type, accepts_references }: ActionInput): boolean =>
  accepts_references || !['number', 'string', 'select'].includes(type);

/** One input of a step, drawn from its catalogue entry alone, with its errors and warnings beside it. */
export function Field(props: FieldProps) {
  const { input, value, remarks, onChange } = props;
  const id = useId();
  const notes = (
    <div id={`${id}-notes`} class="notes">
      {remarks.map(({ tone, message }) => (
        <small class={tone} role="alert">
          {inFormWords(message, [input])}
        </small>
      ))}
      <small>{input.description}</small>
    </div>
  );

  if (isList(input) || input.type === 'conditions') {
    const items = value ?? [];
    return (
      <fieldset class="field wide" aria-describedby={`${id}-notes`}>
        <legend>{input.label}</legend>
        {notes}
        {input.type === 'conditions' ? (
          <Conditions label={input.label} groups={items as ConditionGroup[]} onChange={onChange} />
        ) : (
          <Pairs
            label={input.label}
            pairs={items as Pair[]}
            allowsJson={input.type === 'json_pairs'}
            onChange={onChange}
          />
        )}
      </fieldset>
    );
  }
  return (
    <div class={`field ${input.type}${isWide(input) ? ' wide' : ''}`}>
      <label for={id}>{input.label}</label>
      <Control {...props} id={id} />
      {notes}
    </div>
  );
}

function Control({ input, value = input.default, remarks, onChange, id }: FieldProps & { id: string }) {
  const shared = {
    id,
    'aria-describedby': `${id}-notes`,
    'aria-invalid': remarks.some(({ tone }) => tone === 'error'),
    'aria-required': input.required,
  };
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
  const text = {
    ...shared,
    value: asText(value),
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
