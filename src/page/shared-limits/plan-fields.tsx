import { Icon, IconButton } from '../ui/icon';
import type { PlanDraft } from './rules';

/** The keys that have a number of their own in a rule for each key. */
export function PlanFields({ plans, onChange }: { plans: PlanDraft[]; onChange: (plans: PlanDraft[]) => void }) {
  const bind = (index: number, part: keyof PlanDraft) => ({
    value: plans[index]![part],
    required: true,
    autocomplete: 'off',
    spellcheck: false,
    onInput: (event: { currentTarget: { value: string } }) =>
      onChange(plans.with(index, { ...plans[index]!, [part]: event.currentTarget.value })),
  });
  return (
    <>
      {plans.length > 0 && (
        <div class="plans">
          {plans.map((_, index) => (
            <div class="detail">
              But the key
              <input {...bind(index, 'key')} aria-label={`Key ${index + 1}`} placeholder="e.g. acme" />
              gets
              <input
                {...bind(index, 'max')}
                class="short"
                aria-label={`Number of key ${index + 1}`}
                inputMode="numeric"
              />
              <IconButton
                icon="close"
                label={`Remove key ${index + 1}`}
                onClick={() => onChange(plans.toSpliced(index, 1))}
              />
            </div>
          ))}
        </div>
      )}
      <button type="button" class="small" onClick={() => onChange([...plans, { key: '', max: '' }])}>
        <Icon name="plus" /> Give a key another number
      </button>
    </>
  );
}
