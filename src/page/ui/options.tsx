import { useId } from 'preact/hooks';

export interface Option<Value> {
  value: Value;
  label: string;
  /** What choosing it leads to. */
  detail?: string;
}

interface OptionsProps<Value> {
  legend: string;
  /** Without one, the user has yet to choose. */
  value?: Value;
  options: Option<Value>[];
  disabled?: boolean;
  onChange: (value: Value) => void;
}

/** A question with all of its answers in view, for a choice that has consequences. */
export function Options<Value>({ legend, value, options, disabled, onChange }: OptionsProps<Value>) {
  const id = useId();
  return (
    <fieldset class="field options" disabled={disabled}>
      <legend>{legend}</legend>
      {options.map((option) => (
        <label>
          <input type="radio" name={id} checked={option.value === value} onChange={() => onChange(option.value)} />
          <span>
            {option.label}
            {option.detail && <small>{option.detail}</small>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}
