/** The inputs that make a limiter a member of a shared limit. */
import type { SchemaRule } from '../../src/plugin/action';
import { invalidValue, show, type Problem } from '../../src/plugin/errors';
import { selectKind, type InputDefinition } from '../../src/plugin/inputs';
import { referencesIn } from '../../src/plugin/references';
import { isRecord, MAX_NAME_LENGTH, toNumber, toText, type Values } from '../../src/plugin/values';
import { MAX_RULES, NAME_RULE, NAME_SCHEMA, UNIT_SCHEMA } from '../../src/gate/shared/settings';

type Cost = { name: string; value: string };

function cleanCost(cost: unknown): unknown {
  if (!isRecord(cost)) return cost;
  const tidy = (part: unknown) => (typeof part === 'string' || typeof part === 'number' ? toText(part).trim() : part);
  return Object.fromEntries(Object.entries(cost).map(([key, part]) => [key, tidy(part)]));
}

function checkCosts(field: string, costs: Cost[]): Problem[] {
  return costs.flatMap(({ name, value }, index) => {
    const refuse = (part: string, rule: string, got: string) => [
      { ...invalidValue(`${field}[${index}].${part}`, rule, got), field },
    ];
    if (costs.findIndex((cost) => cost.name === name) < index)
      return refuse('name', 'a unit that has no cost yet', name);
    const isUsable = referencesIn(value).length > 0 || (toNumber(value) ?? -1) >= 0;
    return isUsable ? [] : refuse('value', 'a number from 0 up, or a reference to one', value);
  });
}

export const MEMBER_INPUTS: Record<string, InputDefinition> = {
  shared_limit: {
    type: 'string',
    rule: NAME_RULE,
    schema: NAME_SCHEMA,
    label: 'Shared limit',
    description: 'The allowance that this limiter shares with others. With one, requests may be left unset.',
    example: 'crm',
    namesSharedLimit: true,
  },
  priority: {
    ...selectKind({ high: 'High', normal: 'Normal', low: 'Low' }),
    label: 'Priority',
    description: 'While a member of higher priority has a call ready, a lower one gets no slot of the shared limit.',
    default: 'normal',
  },
  cost: {
    type: 'pairs',
    rule: `a list of at most ${MAX_RULES} {name, value}: a unit, and a number as text`,
    schema: {
      type: 'array',
      maxItems: MAX_RULES,
      items: {
        type: 'object',
        required: ['name', 'value'],
        additionalProperties: false,
        properties: { name: UNIT_SCHEMA, value: { type: 'string', maxLength: MAX_NAME_LENGTH } },
      },
    },
    clean: (costs) => (Array.isArray(costs) ? costs.map(cleanCost) : costs),
    check: (field, costs) => checkCosts(field, costs as Cost[]),
    references: (costs) => referencesIn((costs as Cost[]).map((cost) => cost.value)),
    label: 'Cost',
    description: 'What each call costs in a unit that the shared limit counts, such as tokens.',
  },
};

export const NO_EXCLUDE: SchemaRule = {
  schema: { dependentSchemas: { shared_limit: { properties: { exclude: { type: 'array', maxItems: 0 } } } } },
  problem: ({ shared_limit }) => ({
    field: 'exclude',
    code: 'invalid_value',
    message:
      `exclude cannot be set beside the shared_limit ${show(shared_limit)}, because the calls of excluded rows ` +
      'would not be counted. Give those rows a workflow of their own, with a high priority.',
  }),
};

export function unappliedInputs(inputs: Values): Problem[] {
  if (inputs.shared_limit !== undefined) return [];
  return ['priority', 'cost']
    .filter((field) => ((inputs[field] ?? '') as string | Cost[]).length > 0)
    .map((field) => ({ field, code: 'not_applied', message: `${field} does nothing until shared_limit is set.` }));
}
