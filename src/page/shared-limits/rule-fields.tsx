import { useId } from 'preact/hooks';
import { IconButton } from '../ui/icon';
import { PlanFields } from './plan-fields';
import { CALLS, countsCalls, isDaily, type RuleDraft, TIME_UNITS } from './rules';

const COMMON_UNITS = [CALLS, 'tokens', 'points', 'credits'];

interface RuleFieldsProps {
  title: string;
  rule: RuleDraft;
  /** The limit says so of every rule, which leaves this one no choice. */
  isAlwaysForEachKey: boolean;
  problems: string[];
  onChange: (rule: RuleDraft) => void;
  onRemove?: () => void;
}

/** One rule, as a sentence with gaps: "At most 100 calls per 10 seconds". */
export function RuleFields({ title, rule, isAlwaysForEachKey, problems, onChange, onRemove }: RuleFieldsProps) {
  const id = useId();
  const { paths, plans } = rule;
  const setPaths = (paths: string[]) => onChange({ ...rule, paths });
  const hasKeys = isAlwaysForEachKey || rule.per_key;
  const bind = (key: 'max' | 'of' | 'length' | 'timeUnit' | 'timezone') => ({
    value: rule[key],
    autocomplete: 'off',
    spellcheck: false,
    onInput: (event: { currentTarget: { value: string } }) => onChange({ ...rule, [key]: event.currentTarget.value }),
  });
  const suggest = (name: string, values: string[]) => (
    <datalist id={`${id}-${name}`}>
      {values.map((value) => (
        <option value={value} />
      ))}
    </datalist>
  );
  return (
    <div class="rule-fields" role="group" aria-label={title}>
      <div class="sentence">
        <span class="line amount">
          At most
          <input {...bind('max')} aria-label="How many" inputMode="numeric" placeholder="e.g. 100" required />
          <input {...bind('of')} aria-label="Of what" list={`${id}-units`} placeholder={CALLS} />
          {suggest('units', COMMON_UNITS)}
        </span>
        <span class="line">
          per
          <input {...bind('length')} class="short" aria-label="Length of time" inputMode="numeric" />
          <select {...bind('timeUnit')} aria-label="Unit of time">
            {Object.entries(TIME_UNITS).map(([ending, word]) => (
              <option value={ending}>{Number(rule.length) > 1 ? `${word}s` : word}</option>
            ))}
          </select>
        </span>
        <span class="line whom">
          <select
            aria-label="For whom"
            value={hasKeys ? 'each' : 'all'}
            disabled={isAlwaysForEachKey}
            onChange={(event) => onChange({ ...rule, per_key: event.currentTarget.value === 'each' })}
          >
            <option value="all">in all</option>
            <option value="each">for each key</option>
          </select>
          {onRemove && <IconButton icon="close" label={`Remove ${title}`} onClick={onRemove} />}
        </span>
      </div>
      {hasKeys && <PlanFields plans={plans} onChange={(plans) => onChange({ ...rule, plans })} />}
      {!countsCalls(rule) &&
        paths.map((path, index) => (
          <div class="detail">
            <label for={`${id}-path-${index}`}>
              {index === 0 ? 'A reply states its cost in' : 'Plus what it states in'}
            </label>
            <input
              id={`${id}-path-${index}`}
              value={path}
              placeholder={index === 0 ? 'optional, e.g. usage.total_tokens' : 'e.g. usage.output_tokens'}
              autocomplete="off"
              spellcheck={false}
              onInput={(event) => setPaths(paths.with(index, event.currentTarget.value))}
            />
            {index === 0 ? (
              <IconButton icon="plus" label="Add a part of the cost" onClick={() => setPaths([...paths, ''])} />
            ) : (
              <IconButton
                icon="close"
                label={`Remove part ${index + 1}`}
                onClick={() => setPaths(paths.toSpliced(index, 1))}
              />
            )}
          </div>
        ))}
      {isDaily(rule) && (
        <label class="detail">
          Starts again at midnight in
          <input {...bind('timezone')} list={`${id}-zones`} placeholder="optional, e.g. Europe/London" />
          {suggest('zones', Intl.supportedValuesOf('timeZone'))}
        </label>
      )}
      {problems.map((problem) => (
        <small class="error" role="alert">
          {problem}
        </small>
      ))}
    </div>
  );
}
