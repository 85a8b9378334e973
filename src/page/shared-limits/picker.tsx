import { createPortal } from 'preact';
import { useId, useState } from 'preact/hooks';
import { type FieldProps, Remarks } from '../step/field';
import { Icon } from '../ui/icon';
import { useWorkflow } from '../workflow/context';
import { type SharedLimit, useSharedLimits } from './api';
import { describeRule, rulesOf } from './rules';
import { SettingsDialog } from './settings-dialog';

interface PickerProps extends FieldProps {
  /** The step's costs as they stand on the screen. */
  costs: { name: string }[];
}

/** Costs and rules are typed apart, so a unit can be in one and not in the other. */
function costHints({ name, settings: { rules } }: SharedLimit, costs: { name: string }[]): string[] {
  const stated = costs.map((cost) => cost.name.trim()).filter(Boolean);
  const units = [...new Set(rules.flatMap((rule) => rule.of ?? []))];
  const isRead = (unit: string) => rules.some((rule) => rule.of === unit && rule.read_from);
  return [
    ...units
      .filter((unit) => !stated.includes(unit) && !isRead(unit))
      .map((unit) => `${name} counts ${unit}. Add a cost named ${unit}, or every row fails.`),
    ...stated.filter((unit) => !units.includes(unit)).map((unit) => `${name} has no rule that counts ${unit}.`),
  ];
}

/** A limiter's `shared_limit`: one from the list, or a new one. */
export function SharedLimitPicker(props: PickerProps) {
  const { input, value, onChange, costs } = props;
  const { apply } = useWorkflow();
  const { data: limits = [], reload } = useSharedLimits();
  const [dialog, setDialog] = useState<{ limit?: SharedLimit }>();
  const id = useId();
  const name = (value ?? '') as string;
  const chosen = limits.find((limit) => limit.name === name);
  const names = new Set([...limits.map((limit) => limit.name), name]);
  names.delete('');

  async function onSaved(savedName: string): Promise<void> {
    await apply(reload());
    if (savedName !== name) onChange(savedName);
  }

  return (
    <div class="field wide">
      <label for={id}>{input.label}</label>
      <div class="line">
        <select
          id={id}
          class="grow"
          aria-describedby={`${id}-notes`}
          value={name}
          onChange={(event) => onChange(event.currentTarget.value)}
        >
          <option value="">None</option>
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        {chosen && (
          <button type="button" aria-label={`Edit ${name}`} onClick={() => setDialog({ limit: chosen })}>
            Edit
          </button>
        )}
        <button type="button" aria-label="New shared limit" onClick={() => setDialog({})}>
          <Icon name="plus" /> New
        </button>
      </div>
      <div id={`${id}-notes`} class="notes">
        <Remarks {...props} />
        {chosen && costHints(chosen, costs).map((hint) => <small class="warning">{hint}</small>)}
        <small>
          {chosen
            ? `${rulesOf(chosen.settings).map(describeRule).join(', and ')}, shared with all that use it. Leave Requests empty to go at that pace.`
            : 'If other workflows or programs call the same API, let them all keep to one limit.'}
        </small>
      </div>
      {/* The dialog has a form of its own, which must not lie inside the step's. */}
      {dialog &&
        createPortal(
          <SettingsDialog {...dialog} onSaved={onSaved} onClose={() => setDialog(undefined)} />,
          document.body,
        )}
    </div>
  );
}
