import type { AriaAttributes } from 'preact';
import { type Step, useWorkflow } from '../workflow/context';

export const isSafeToRepeat = ({ method, safe_to_repeat }: Record<string, unknown>): boolean =>
  (safe_to_repeat as boolean | undefined) ?? (method !== 'POST' && method !== 'PATCH');

export const REPEAT_DESCRIPTION =
  'A call that gets no reply, or an error such as a 502, may still have taken effect. Choose Yes only if a second ' +
  'call does no harm, or if the API ignores one with the same Idempotency-Key.';

interface RepeatChoiceProps extends Pick<AriaAttributes, 'aria-describedby'> {
  id: string;
  step: Step;
  value: unknown;
  onChange: (value: boolean | null) => void;
}

/** A tick box would not do for `safe_to_repeat`: while it is unset, it follows the method. */
export function RepeatChoice({ step, value, onChange, ...attributes }: RepeatChoiceProps) {
  const { method } = { ...step.inputs, ...useWorkflow().drafts[step.action_instance_id]?.inputs };
  const usual = `${isSafeToRepeat({ method }) ? 'Yes' : 'No'}, as usual for a ${method as string}`;
  return (
    <select
      {...attributes}
      value={JSON.stringify(value ?? null)}
      onChange={(event) => onChange(JSON.parse(event.currentTarget.value) as boolean | null)}
    >
      <option value="null">{method ? usual : 'As usual for the method'}</option>
      <option value="true">Yes: try such a call again</option>
      <option value="false">No: fail the row, so that I can check</option>
    </select>
  );
}
