import { DateTime } from 'luxon';
import { expandPath, resolveText, resolveValue, type Lookup } from './references';
import type { Stepwise } from './stepwise';
import { normalized, toNumber, toText } from './values';

export interface Condition {
  variable: string;
  operator: OperatorName;
  values?: string[];
  combinator?: Combinator;
}

export interface ConditionGroup {
  conditions: Condition[];
  combinator?: Combinator;
}

type Combinator = 'AND' | 'OR';

interface Operator {
  /** How many values it needs: an exact count, or `some` for one or more. */
  takes: 0 | 1 | 2 | 'some';
  /** For an ordering operator: what its values must spell, and how to read one. */
  scale?: Scale;
  /** It looks for its values inside the text, so a blank one says nothing. */
  seeksPart?: boolean;
  /** It holds where its test fails. */
  isNegated?: true;
  /** Reads a row's value once. The test is then tried with each of `some` values, or else with all of them together. */
  testOf(text: string, actual: unknown): (...values: string[]) => boolean;
}

interface Scale {
  name: string;
  read(text: string): number | undefined;
}

function toInstant(text: string): number | undefined {
  const iso = text.trim().replace(/^(\d{4}-\d\d-\d\d) /, '$1T');
  const parsed = /^\d{4}-/.test(iso) ? DateTime.fromISO(iso, { zone: 'utc' }) : DateTime.fromRFC2822(iso);
  return parsed.isValid ? parsed.toMillis() : undefined;
}

const NUMBERS: Scale = { name: 'a number', read: toNumber };
const DATES: Scale = { name: 'a date such as 2030-01-31', read: toInstant };
const EITHER: Scale = { name: 'a number or a date', read: (text) => toNumber(text) ?? toInstant(text) };

export const fold = (text: string) => normalized(text.trim()).toLowerCase();

const textual = (matches: (actual: string, value: string) => boolean): Operator => ({
  takes: 'some',
  testOf(text) {
    const folded = fold(text);
    return (value) => matches(folded, fold(value));
  },
});

/** A reference that is blank for a row finds nothing, where it would otherwise be found in every text. */
const partial = (has: (actual: string, value: string) => boolean): Operator => ({
  ...textual((actual, value) => value !== '' && has(actual, value)),
  seeksPart: true,
});

/** A value that is not on the scale is NaN, and so fails every comparison. */
const ordered = (scale: Scale, takes: 1 | 2, holds: (actual: number, a: number, b: number) => boolean): Operator => ({
  takes,
  scale,
  testOf:
    (text) =>
    (a = '', b = '') =>
      holds(scale.read(text) ?? NaN, scale.read(a) ?? NaN, scale.read(b) ?? NaN),
});

const not = (operator: Operator): Operator => ({ ...operator, isNegated: true });

const isText = textual((actual, value) => actual === value);
/** The number 1.5 is "1.50". The text "007" is not "7". */
const is: Operator = {
  takes: 'some',
  testOf: (text, actual) =>
    typeof actual === 'number' ? (value) => toNumber(value) === actual : isText.testOf(text, actual),
};
const contains = partial((actual, value) => actual.includes(value));
const startsWith = partial((actual, value) => actual.startsWith(value));
const endsWith = partial((actual, value) => actual.endsWith(value));
const isEmpty: Operator = { takes: 0, testOf: (text) => () => ['', '[]', '{}'].includes(text.trim()) };

export const OPERATORS = {
  is,
  equal: is,
  'is not': not(is),
  'is empty': isEmpty,
  'is not empty': not(isEmpty),
  contains,
  'does not contain': not(contains),
  'starts with': startsWith,
  'does not start with': not(startsWith),
  'ends with': endsWith,
  'does not end with': not(endsWith),
  'greater than': ordered(NUMBERS, 1, (actual, a) => actual > a),
  'less than': ordered(NUMBERS, 1, (actual, a) => actual < a),
  'greater than or equal to': ordered(NUMBERS, 1, (actual, a) => actual >= a),
  'less than or equal to': ordered(NUMBERS, 1, (actual, a) => actual <= a),
  'is between': ordered(EITHER, 2, (actual, a, b) => actual >= Math.min(a, b) && actual <= Math.max(a, b)),
  'is after': ordered(DATES, 1, (actual, a) => actual > a),
  'is before': ordered(DATES, 1, (actual, a) => actual < a),
} satisfies Record<string, Operator>;

export type OperatorName = keyof typeof OPERATORS;

/** What one comparison costs beside its texts, counted in characters. */
const COMPARISON_LENGTH = 50;

/**
 * Whether a row's value meets one condition. Thousands of values may each have to be looked for in a long text, which
 * takes seconds, so each is a step of its own. `read` gives the text that a value stands for.
 */
export function* holds(
  operator: OperatorName,
  actual: unknown,
  values: string[],
  read = (value: string) => value,
): Stepwise<boolean> {
  const rule: Operator = OPERATORS[operator];
  const text = toText(actual);
  const test = rule.testOf(text, actual);
  for (const written of rule.takes === 'some' ? values.map((value) => [value]) : [values.slice(0, rule.takes)]) {
    const tried = written.map(read);
    const passes = test(...tried);
    yield tried.reduce((sum, { length }) => sum + length, text.length + COMPARISON_LENGTH);
    if (passes) return !rule.isNegated;
  }
  return rule.isNegated ?? false;
}

/** Left to right with no precedence: each item's combinator joins it to the result so far. */
function* join<T extends { combinator?: Combinator }>(
  items: T[],
  test: (item: T) => Stepwise<boolean>,
): Stepwise<boolean> {
  let soFar = true;
  for (const [index, item] of items.entries()) {
    soFar = index > 0 && item.combinator === 'OR' ? soFar || (yield* test(item)) : soFar && (yield* test(item));
  }
  return soFar;
}

/** Whether a row meets the conditions. Every row meets an empty list. */
export function meets(groups: ConditionGroup[], lookup: Lookup): Stepwise<boolean> {
  return join(groups, (group) =>
    join(group.conditions, ({ variable, operator, values = [] }) =>
      holds(operator, resolveValue(expandPath(variable), lookup), values, (value) => resolveText(value, lookup)),
    ),
  );
}

/** Whether an `exclude` input matches a row. An empty list matches none. */
export function* isExcluded(groups: ConditionGroup[] | undefined, lookup: Lookup): Stepwise<boolean> {
  return groups !== undefined && groups.length > 0 && (yield* meets(groups, lookup));
}
