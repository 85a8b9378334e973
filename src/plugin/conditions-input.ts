/** Conditions as an input: their schema, their clean form, and the rules that a schema cannot state. */
import { OPERATORS, type Condition, type ConditionGroup } from './conditions';
import { invalidValue, type Problem } from './errors';
import type { InputKind } from './inputs';
import { expandPath, referencesIn, type Reference } from './references';
import { isRecord, toText } from './values';

const MAX_ITEMS = 100;
const MAX_VALUES = 10_000;

const combinator = { enum: ['AND', 'OR'] };

export const CONDITION_DEFS = {
  operator: { enum: Object.keys(OPERATORS) },
  conditions: {
    type: 'array',
    maxItems: MAX_ITEMS,
    items: {
      type: 'object',
      required: ['conditions'],
      additionalProperties: false,
      properties: {
        combinator,
        conditions: {
          type: 'array',
          minItems: 1,
          maxItems: MAX_ITEMS,
          items: {
            type: 'object',
            required: ['variable', 'operator'],
            additionalProperties: false,
            properties: {
              variable: { type: 'string', minLength: 1 },
              operator: { $ref: '#/$defs/operator' },
              values: { type: 'array', maxItems: MAX_VALUES, items: { type: 'string' } },
              combinator,
            },
          },
        },
      },
    },
  },
};

function cleanItem(item: unknown): unknown {
  if (!isRecord(item)) return item;
  const { combinator, operator, variable, values, conditions } = item;
  return {
    ...item,
    ...(typeof combinator === 'string' && { combinator: combinator.trim().toUpperCase() }),
    ...(typeof operator === 'string' && { operator: operator.trim().toLowerCase() }),
    ...(typeof variable === 'string' && { variable: variable.trim() }),
    ...(Array.isArray(values) && { values: values.map((v: unknown) => (typeof v === 'object' ? v : toText(v))) }),
    ...(Array.isArray(conditions) && { conditions: conditions.map(cleanItem) }),
  };
}

export function checkValues(field: string, { operator, values = [] }: Omit<Condition, 'variable'>): Problem[] {
  const { takes, scale, seeksPart } = OPERATORS[operator];
  const problem = (rule: string, value: unknown) => {
    const { code, message } = invalidValue(`${field}: the values of "${operator}"`, rule, value);
    return [{ field, code, message }];
  };
  if (takes === 0) return [];
  if (seeksPart && values.some((value) => value.trim() === '')) return problem('text that is not blank', values);
  if (takes === 'some') return values.length > 0 ? [] : problem('a list of at least one', values);
  if (values.length !== takes) return problem(`a list of exactly ${takes}`, values);
  const offScale = values.find((value) => referencesIn(value).length === 0 && scale?.read(value) === undefined);
  return offScale === undefined ? [] : problem(`each ${scale?.name}`, offScale);
}

/** A variable that reads nothing, such as `vip` for `.vip`, judges all rows alike. It counts as a reference to nothing. */
function referencesOf({ variable, values }: Condition): Reference[] {
  const read = referencesIn(expandPath(variable));
  return [...(read.length > 0 ? read : [{ text: variable, source: '', path: [] }]), ...referencesIn(values)];
}

const allOf = (groups: unknown) => (groups as ConditionGroup[]).flatMap((group) => group.conditions);
const isEmptyGroup = (group: unknown) => isRecord(group) && Array.isArray(group.conditions) && !group.conditions.length;

export const conditionsKind: InputKind = {
  type: 'conditions',
  rule: 'a list of groups, each {conditions: [{variable, operator, values}]}',
  schema: { $ref: '#/$defs/conditions' },
  clean: (groups) => (Array.isArray(groups) ? groups.filter((group) => !isEmptyGroup(group)).map(cleanItem) : groups),
  check: (field, groups) => allOf(groups).flatMap((condition) => checkValues(field, condition)),
  references: (groups) => allOf(groups).flatMap(referencesOf),
};
