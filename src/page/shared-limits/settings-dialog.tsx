import { useId, useState } from 'preact/hooks';
import { type ActionInput, ApiError, isConflict, type Problem } from '../api';
import { useTask } from '../hooks';
import { Field } from '../step/field';
import { ChangedElsewhere } from '../ui/changed-elsewhere';
import { Dialog } from '../ui/dialog';
import { Icon } from '../ui/icon';
import { ErrorNotice } from '../ui/notice';
import { type Settings, type SharedLimit, sharedLimitsApi } from './api';
import { RuleFields } from './rule-fields';
import { fromDraft, NEW_RULE, type RuleDraft, toDraft } from './rules';

const MAX_RULES = 8;

const input = (name: string, label: string, type: ActionInput['type'], description: string, example?: string) => ({
  name,
  label,
  type,
  description,
  example,
  required: false,
  accepts_references: false,
});

const NAME = input('name', 'Name', 'string', 'Workflows, runs and programs know the limit by this name.', 'crm');
const OPTIONS = [
  input('max_in_flight', 'Most in flight', 'number', 'The most calls under way at once.', '20'),
  input('upstream', 'Proxy to', 'string', 'Gives programs in any language a paced URL.', 'https://api.example.com'),
  input('per_key', 'Each key has its own allowance', 'boolean', 'For one account for each customer.'),
  input('learn', 'Learn from refusals', 'boolean', 'Drops to the pace that the destination accepts, and climbs back.'),
];

const RULE_PARTS: Record<string, string> = {
  max: 'The number',
  per: 'The length of time',
  of: 'The unit',
  read_from: 'The place in the reply',
  timezone: 'The time zone',
};

function problemsOfRule(problems: Problem[], index: number): string[] {
  return problems
    .filter(({ message }) => message.startsWith(`rules[${index}]`))
    .map(({ message }) =>
      message.replace(/^rules\[\d+\]\.?(\w*)/, (_, part: string) => RULE_PARTS[part] ?? 'This rule'),
    );
}

function changedLabels(before: Settings, after: Settings): string[] {
  const valueIn = (settings: Settings, name: string) => JSON.stringify(settings[name as keyof Settings]);
  return [{ name: 'rules', label: 'Rules' }, ...OPTIONS]
    .filter(({ name }) => valueIn(before, name) !== valueIn(after, name))
    .map(({ label }) => label);
}

interface SettingsDialogProps {
  /** Without one, the dialog makes a new limit. */
  limit?: SharedLimit;
  onSaved: (name: string) => Promise<unknown>;
  onClose: () => void;
}

export function SettingsDialog({ limit, onSaved, onClose }: SettingsDialogProps) {
  // `limit` may follow the server, but the form shows it as it was when the dialog opened.
  const [opened] = useState(limit);
  const [newer, setNewer] = useState<SharedLimit>();
  const [rules, setRules] = useState(limit?.settings.rules.map(toDraft) ?? [NEW_RULE]);
  const [values, setValues] = useState<Record<string, unknown>>({ learn: true, ...limit?.settings });
  const [problems, setProblems] = useState<Problem[]>([]);
  const [unfolded, setUnfolded] = useState(Object.keys(limit?.settings ?? {}).length > 1);
  const task = useTask();
  const rulesId = useId();

  async function save(revision?: string): Promise<void> {
    const { name: typed = '', learn, per_key, ...others } = values;
    const name = limit?.name ?? (typed as string).trim();
    const refuseName = (message: string) => setProblems([{ field: 'name', code: 'invalid_value', message }]);
    if (/^\.{0,2}$/.test(name)) return refuseName('Give the limit a name, such as that of the API.');
    if (!limit && (await sharedLimitsApi.exists(name))) {
      return refuseName(`There is a shared limit called ${name} already.`);
    }
    const flags = { per_key: per_key || undefined, learn: learn ? undefined : false };
    try {
      await sharedLimitsApi.save(name, { ...others, ...flags, rules: rules.map(fromDraft), revision });
    } catch (error) {
      if (isConflict(error)) return setNewer(await sharedLimitsApi.get(name));
      if (!(error instanceof ApiError) || error.errors.length === 0) throw error;
      if (error.errors.some(({ field }) => OPTIONS.some((option) => option.name === field))) setUnfolded(true);
      return setProblems(error.errors);
    }
    await onSaved(name);
    onClose();
  }

  function submit(event: Event): void {
    event.preventDefault();
    task.start(() => save(opened?.revision));
  }

  const forget = (field: string) => setProblems(problems.filter((problem) => problem.field !== field));
  function changeRules(next: RuleDraft[]): void {
    setRules(next);
    forget('rules');
  }

  const draw = (input: ActionInput) => (
    <Field
      input={input}
      value={values[input.name]}
      remarks={problems.filter(({ field }) => field === input.name).map((problem) => ({ ...problem, tone: 'error' }))}
      onChange={(value) => {
        setValues({ ...values, [input.name]: value });
        forget(input.name);
      }}
    />
  );

  return (
    <Dialog title={limit ? `Edit ${limit.name}` : 'New shared limit'} wide busy={task.busy} onClose={onClose}>
      <form class="stack limit-form" onSubmit={submit}>
        {!limit && draw(NAME)}
        <fieldset class="field" aria-describedby={rulesId}>
          <legend>Rules</legend>
          <small id={rulesId}>Type the numbers that the destination publishes. Every rule is kept at once.</small>
          {rules.map((rule, index) => (
            <RuleFields
              title={`Rule ${index + 1}`}
              rule={rule}
              problems={problemsOfRule(problems, index)}
              onChange={(changed) => changeRules(rules.with(index, changed))}
              onRemove={rules.length > 1 ? () => changeRules(rules.toSpliced(index, 1)) : undefined}
            />
          ))}
          {rules.length < MAX_RULES && (
            <button type="button" class="small" onClick={() => changeRules([...rules, NEW_RULE])}>
              <Icon name="plus" /> Add a rule
            </button>
          )}
        </fieldset>
        <details open={unfolded} onToggle={(event) => setUnfolded(event.currentTarget.open)}>
          <summary>More options</summary>
          <div class="fields">{OPTIONS.map(draw)}</div>
        </details>
        <ErrorNotice error={task.error} />
        {opened && newer && (
          <ChangedElsewhere
            what="shared limit"
            labels={changedLabels(opened.settings, newer.settings)}
            keepTheirs={onClose}
            saveMine={() => task.start(() => save(newer.revision))}
          >
            Yours was not saved, because it would undo that change.
          </ChangedElsewhere>
        )}
        <footer class="line end">
          <button class="primary" aria-disabled={task.busy}>
            {limit ? 'Save changes' : 'Create shared limit'}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
