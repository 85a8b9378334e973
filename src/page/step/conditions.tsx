import type { FunctionComponent } from 'preact';
import { OPERATORS } from '../../plugin/conditions';
import { asText } from '../format';
import { Icon, IconButton } from '../ui/icon';
import type { Condition, ConditionGroup } from './draft';
import { ReferenceInput } from './reference-input';

/** How many values an operator takes, where that is not one. */
const VALUE_COUNTS: Record<string, number> = { 'is empty': 0, 'is not empty': 0, 'is between': 2 };
const TAKES_SEVERAL = ['is', 'equal', 'is not'];
const BLANK: Condition = { variable: '', operator: 'is', values: [''] };

export interface VariableProps {
  label: string;
  value: string;
  onChange: (variable: string) => void;
}

const ColumnVariable = (props: VariableProps) => <ReferenceInput {...props} placeholder="Pick a column" />;

interface ConditionsProps {
  label: string;
  groups: ConditionGroup[];
  /** A new condition. */
  blank?: Condition;
  /** The control for what a condition reads. */
  Variable?: FunctionComponent<VariableProps>;
  addsGroups?: boolean;
  onChange: (groups: ConditionGroup[]) => void;
}

export function Conditions(props: ConditionsProps) {
  const { label, groups, blank = BLANK, Variable = ColumnVariable, addsGroups = true, onChange } = props;
  return (
    <>
      {groups.map((group, groupIndex) => {
        const { conditions } = group;
        const groupName = `Group ${groupIndex + 1}`;
        const write = (conditions: Condition[]) =>
          onChange(
            conditions.length > 0 ? groups.with(groupIndex, { ...group, conditions }) : groups.toSpliced(groupIndex, 1),
          );
        return (
          <>
            {groupIndex > 0 && (
              <Combinator name={groupName} item={group} onChange={(next) => onChange(groups.with(groupIndex, next))} />
            )}
            <div class="condition-group" role="group" aria-label={groupName}>
              {conditions.map((condition, index) => (
                <>
                  {index > 0 && (
                    <Combinator
                      name={`Condition ${index + 1}`}
                      item={condition}
                      onChange={(next) => write(conditions.with(index, next))}
                    />
                  )}
                  <ConditionLine
                    name={`Condition ${index + 1}`}
                    condition={condition}
                    Variable={Variable}
                    onChange={(next) => write(conditions.with(index, next))}
                    onRemove={() => write(conditions.toSpliced(index, 1))}
                  />
                </>
              ))}
              <button type="button" class="small" onClick={() => write([...conditions, blank])}>
                <Icon name="plus" /> Add a condition
              </button>
            </div>
          </>
        );
      })}
      {addsGroups && (
        <button
          type="button"
          class="small"
          aria-label={`Add a ${groups.length > 0 ? 'group' : 'condition'} to ${label}`}
          onClick={() => onChange([...groups, { conditions: [blank] }])}
        >
          <Icon name="plus" /> Add a {groups.length > 0 ? 'group' : 'condition'}
        </button>
      )}
    </>
  );
}

function Combinator<Item extends { combinator?: string }>(props: {
  name: string;
  item: Item;
  onChange: (item: Item) => void;
}) {
  return (
    <select
      class="combinator"
      aria-label={`${props.name} joins with`}
      value={props.item.combinator ?? 'AND'}
      onChange={(event) => props.onChange({ ...props.item, combinator: event.currentTarget.value })}
    >
      <option value="AND">and</option>
      <option value="OR">or</option>
    </select>
  );
}

interface ConditionLineProps {
  name: string;
  condition: Condition;
  Variable: FunctionComponent<VariableProps>;
  onChange: (condition: Condition) => void;
  onRemove: () => void;
}

function ConditionLine({ name, condition, Variable, onChange, onRemove }: ConditionLineProps) {
  const values = condition.values ?? [];
  const setValues = (values: unknown[]) => onChange({ ...condition, values });

  function setOperator(operator: string): void {
    const length = VALUE_COUNTS[operator] ?? (TAKES_SEVERAL.includes(operator) ? Math.max(1, values.length) : 1);
    onChange({ ...condition, operator, values: Array.from({ length }, (_, index) => values[index] ?? '') });
  }

  return (
    <div class="line entry">
      <Variable
        label={`${name} variable`}
        value={condition.variable}
        onChange={(variable) => onChange({ ...condition, variable })}
      />
      <select
        aria-label={`${name} operator`}
        value={condition.operator}
        onChange={(event) => setOperator(event.currentTarget.value)}
      >
        {Object.keys(OPERATORS).map((operator) => (
          <option>{operator}</option>
        ))}
      </select>
      {values.map((value, at) => (
        <input
          aria-label={`${name} value ${at + 1}`}
          placeholder="Value"
          value={asText(value)}
          onInput={(event) => setValues(values.with(at, event.currentTarget.value))}
        />
      ))}
      <span class="line push">
        {TAKES_SEVERAL.includes(condition.operator) && (
          <IconButton icon="plus" label={`Add a value to ${name}`} onClick={() => setValues([...values, ''])} />
        )}
        {TAKES_SEVERAL.includes(condition.operator) && values.length > 1 && (
          <IconButton
            icon="minus"
            label={`Remove the last value of ${name}`}
            onClick={() => setValues(values.slice(0, -1))}
          />
        )}
        <IconButton icon="close" label={`Remove ${name}`} onClick={onRemove} />
      </span>
    </div>
  );
}
