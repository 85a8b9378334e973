/** Spots conditions that every row meets. It knows the usual slips, and never says so of conditions that a row can miss. */
import { fold, OPERATORS, type Condition, type ConditionGroup, type OperatorName } from './conditions';
import { expandPath, referencesIn } from './references';
import { toNumber } from './values';

const OPPOSITES: Partial<Record<OperatorName, OperatorName>> = {
  'is not': 'is',
  'is not empty': 'is empty',
  'does not contain': 'contains',
  'does not start with': 'starts with',
  'does not end with': 'ends with',
};

export function alwaysHolds(groups: ConditionGroup[]): boolean {
  return oneHolds(alternativesOf(groups, ({ conditions }) => alternativesOf(conditions, (condition) => [condition])));
}

/** Conditions of which any one is enough for the items to hold, when they are joined from left to right. */
function alternativesOf<T extends { combinator?: string }>(items: T[], open: (item: T) => Condition[]): Condition[] {
  let soFar: Condition[] = [];
  for (const [index, item] of items.entries()) {
    const own = open(item);
    if (index === 0 || item.combinator === 'OR') soFar = [...soFar, ...own];
    else if (oneHolds(soFar)) soFar = own;
    else if (!oneHolds(own)) soFar = [];
  }
  return soFar;
}

function oneHolds(alternatives: Condition[]): boolean {
  const nameOf = ({ variable, values = [] }: Condition, operator: OperatorName) =>
    JSON.stringify([expandPath(variable), operator, OPERATORS[operator].takes === 0 ? [] : values]);
  const names = new Set(alternatives.map((condition) => nameOf(condition, condition.operator)));
  const firstIsNot = new Map<string, Condition>();

  return alternatives.some((condition) => {
    const { variable, operator, values = [] } = condition;
    const opposite = OPPOSITES[operator];
    if (opposite && names.has(nameOf(condition, opposite))) return true;
    if (operator !== 'is not' || referencesIn(values).length > 0) return false;
    const first = firstIsNot.get(expandPath(variable));
    if (!first) firstIsNot.set(expandPath(variable), condition);
    return first !== undefined && shareNoValue(first.values ?? [], values);
  });
}

/** "Is not a, or is not b" holds for all, since no value is both. */
function shareNoValue(some: string[], others: string[]): boolean {
  const meaningOf = (value: string) => toNumber(value) ?? fold(value);
  const meanings = new Set(some.map(meaningOf));
  return !others.some((value) => meanings.has(meaningOf(value)));
}
