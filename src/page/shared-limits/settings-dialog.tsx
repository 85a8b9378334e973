import { useId, useState } from 'preact/hooks';
import { isSameUpstream } from '../../gate/shared/upstream';
import { type ActionInput, ApiError, isConflict, type Problem } from '../api';
import { useTask } from '../hooks';
import { isSet } from '../step/draft';
import { Field } from '../step/field';
import { ChangedElsewhere } from '../ui/changed-elsewhere';
import { Confirm, Dialog, type Question } from '../ui/dialog';
import { Icon } from '../ui/icon';
import { ErrorNotice, Notice } from '../ui/notice';
import { type Settings, type SharedLimit, sharedLimitsApi } from './api';
import { inRuleWords, isOfRule, problemsOfRule, repeatedKeys } from './problems';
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
  input(
    'per_key',
    'Everything is for each key',
    'boolean',
    'Every rule, and the most in flight. For one account for each customer.',
  ),
  input('learn', 'Learn from refusals', 'boolean', 'Drops to the pace that the destination accepts, and climbs back.'),
  input(
    'reply_rules',
    'Reply rules',
    'reply_rules',
    'What a reply means, for all that use this limit. A step’s own reply rules come first.',
  ),
];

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
  const [question, ask] = useState<Question>();
  const [warnings, setWarnings] = useState<Problem[]>([]);
  const task = useTask();
  const hasKeys = (rule: RuleDraft) => values.per_key === true || rule.per_key;
  const rulesId = useId();

  async function save(revision?: string): Promise<void> {
    const { name: typed = '', learn, per_key, reply_rules, ...others } = values;
    const name = limit?.name ?? (typed as string).trim();
    const refuseName = (message: string) => setProblems([{ field: 'name', code: 'invalid_value', message }]);
    if (/^\.{0,2}$/.test(name)) return refuseName('Give the limit a name, such as that of the API.');
    if (!limit && (await sharedLimitsApi.exists(name))) {
      return refuseName(`There is a shared limit called ${name} already.`);
    }
    const repeats = rules.flatMap((rule, index) => (hasKeys(rule) ? repeatedKeys(rule, index) : []));
    if (repeats.length > 0) return setProblems(repeats);
    const settings = {
      ...others,
      rules: rules.map((rule) => fromDraft(rule, hasKeys(rule))),
      per_key: per_key || undefined,
      learn: learn ? undefined : false,
      reply_rules: isSet(reply_rules) ? reply_rules : undefined,
    };
    try {
      const { warnings = [] } = await sharedLimitsApi.save(name, { ...settings, revision });
      await onSaved(name);
      if (warnings.length > 0) setWarnings(warnings);
      else onClose();
    } catch (error) {
      // A change that a member's waiting rows could not follow is a conflict too.
      const current = isConflict(error) && (await sharedLimitsApi.get(name));
      if (current && current.revision !== revision) return setNewer(current);
      if (!(error instanceof ApiError) || error.errors.length === 0) throw error;
      if (error.errors.some(({ field }) => OPTIONS.some((option) => option.name === field))) setUnfolded(true);
      return setProblems(error.errors);
    }
  }

  /** Programs that use the proxy stop working when its address changes. */
  function saveOrAsk(over?: SharedLimit): void {
    const [before, after] = [over?.settings.upstream, (values.upstream as string | undefined)?.trim()];
    if (!before || isSameUpstream(before, after)) return task.start(() => save(over?.revision));
    ask({
      title: after ? 'Change the proxy’s address?' : 'Turn the proxy off?',
      consequence: `Programs that reach ${before} through the proxy get a 404${after ? ' until you give them its new URL' : ''}.`,
      verb: after ? 'Save and change it' : 'Save and turn it off',
      act: () => save(over?.revision),
    });
  }

  function submit(event: Event): void {
    event.preventDefault();
    saveOrAsk(opened);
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

  if (warnings.length > 0) {
    return (
      <Dialog key="saved" title="Saved, with a warning" onClose={onClose}>
        {warnings.map(({ message }) => (
          <Notice tone="warning">{inRuleWords(message)}</Notice>
        ))}
        <footer class="line end">
          <button class="primary" autofocus onClick={onClose}>
            Done
          </button>
        </footer>
      </Dialog>
    );
  }
  const homeless = problems.filter(
    (problem) => !isOfRule(problem) && ![NAME, ...OPTIONS].some(({ name }) => name === problem.field),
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
              isAlwaysForEachKey={values.per_key === true}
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
        {homeless.map(({ message }) => (
          <Notice tone="error">{message}</Notice>
        ))}
        <ErrorNotice error={task.error} />
        {opened && newer && (
          <ChangedElsewhere
            what="shared limit"
            labels={changedLabels(opened.settings, newer.settings)}
            keepTheirs={onClose}
            saveMine={() => saveOrAsk(newer)}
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
      {question && <Confirm question={question} onClose={() => ask(undefined)} />}
    </Dialog>
  );
}
