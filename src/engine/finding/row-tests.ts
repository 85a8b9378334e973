/** The selectors that can be judged only by reading a row. */
import { fold, holds, OPERATORS } from '../../plugin/conditions';
import { checkValues } from '../../plugin/conditions-input';
import { invalidValue, refuseIfAny, type Problem } from '../../plugin/errors';
import { expandPath, parseTemplate, type Reference } from '../../plugin/references';
import type { Stepwise } from '../../plugin/stepwise';
import { own, toText } from '../../plugin/values';
import type { Chain } from '../chain';
import type { Row } from '../model';
import type { InputFilter, TimeFilter } from '../views';

/** Its time grows only with the row's size. */
export type QuickTest = (row: Row) => boolean;
export type SlowTest = (row: Row) => Stepwise<boolean>;

/** Values, errors and warnings. The names inside a JSON value, and deleted inputs and steps, are not searched. */
export function searching(chain: Chain, text: string): QuickTest {
  const wanted = fold(text);
  const isIn = (value: unknown): boolean =>
    typeof value === 'object' && value !== null
      ? Object.values(value).some(isIn)
      : fold(toText(value)).includes(wanted);
  return ({ inputs, cells }) =>
    chain.columns.some(({ slug }) => isIn(own(inputs, slug))) ||
    chain.steps.some(({ id }) => isIn(cells[id]?.error) || isIn(cells[id]?.warning));
}

/** A filter's values are plain text, never references. */
export function filtering(chain: Chain, filters: InputFilter[]): SlowTest {
  const problems: Problem[] = [];
  const tests = filters.flatMap(({ variable, operator, values: sent = [] }) => {
    const [reference, values] = [inputNamed(chain, variable.trim()), sent.map(toText)];
    problems.push(...checkValues('filters', { operator, values }));
    if (reference) return [{ reference, operator, values }];
    const problem = invalidValue('filters: a variable', 'an input of this sheet, such as {{input.email}}', variable);
    problems.push({ ...problem, field: 'filters' });
    return [];
  });
  refuseIfAny(problems);
  return function* ({ inputs }) {
    const lookup = chain.lookup({ inputs, cells: {} });
    for (const { reference, operator, values } of tests) {
      if (!(yield* holds(operator, lookup(reference) ?? '', values))) return false;
    }
    return true;
  };
}

/** By a reference, by its short form, or by the input's name. */
function inputNamed(chain: Chain, variable: string): Reference | undefined {
  const [part, ...rest] = parseTemplate(expandPath(variable));
  const reference = typeof part === 'object' ? part : { text: variable, source: 'input', path: [variable] };
  return rest.length === 0 && reference.source === 'input' && chain.column(reference.path[0] ?? '')
    ? reference
    : undefined;
}

export function createdAt({ operator, values }: TimeFilter): QuickTest {
  // Not the scale of `is between`, which takes numbers too.
  const times = values.map((value) => OPERATORS['is after'].scale?.read(value) ?? NaN);
  const count = OPERATORS[operator].takes;
  if (times.length !== count || times.some(Number.isNaN)) {
    const problem = invalidValue(
      `created_at: the values of "${operator}"`,
      `a list of exactly ${count}, each a date such as 2030-01-31`,
      values,
    );
    refuseIfAny([{ ...problem, field: 'created_at' }]);
  }
  const [earliest, latest] = [Math.min(...times), Math.max(...times)];
  if (operator === 'is after') return ({ createdAtMs }) => createdAtMs > latest;
  if (operator === 'is before') return ({ createdAtMs }) => createdAtMs < earliest;
  return ({ createdAtMs }) => createdAtMs >= earliest && createdAtMs <= latest;
}
