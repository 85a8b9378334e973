/** The inputs with which a step sends many rows in one call. */
import type { SchemaRule } from '../../src/plugin/action';
import { invalidValue, show, type Problem } from '../../src/plugin/errors';
import { cleaningText, type InputDefinition, type InputKind } from '../../src/plugin/inputs';
import { parseTemplate, referencesIn, type Reference } from '../../src/plugin/references';
import { mapStrings, type Values } from '../../src/plugin/values';
import { readJsonText } from './json-text';

export type BatchInputs = {
  batch_size?: string;
  batch_item?: unknown;
  batch_results?: string | string[];
  batch_errors?: string;
  batch_row_id?: string;
  batch_result_id?: string;
  batch_error_id?: string;
};

export const batchSizeOf = ({ batch_size }: BatchInputs) => (batch_size ? Number(batch_size) : undefined);

const MAX_PATHS = 10;
const PATH = { type: 'string', minLength: 1, maxLength: 512 };
const PATH_RULE = 'a plain path in the reply, such as data.results';

const pathKind: InputKind = {
  type: 'string',
  rule: PATH_RULE,
  schema: PATH,
  check: (field, paths) =>
    [paths as string | string[]]
      .flat()
      .filter((path) => /\{\{|\[\d*\]/.test(path))
      .map((path) => invalidValue(field, PATH_RULE, path)),
};

/** Text that starts so was meant as JSON. Sent as a string, it would be wrong for every row. */
const STARTS_AS_JSON = /^(\{\s*["}]|\[\s*(["[\]]|\{\s*"))/;

export const BATCH_INPUTS: Record<keyof BatchInputs, InputDefinition> = {
  batch_size: {
    type: 'number',
    rule: 'a quoted whole number from "2" to "1000"',
    schema: { type: 'string', pattern: '^([2-9]|[1-9][0-9]{1,2}|1000)$' },
    label: 'Batch size',
    description: 'The most rows in one call, from 2 to 1,000. The step needs a limiter directly before it.',
    example: '100',
  },
  batch_item: {
    type: 'json',
    rule: 'any JSON value, which may hold references',
    schema: {},
    clean: cleaningText((text) => (STARTS_AS_JSON.test(text) ? readJsonText(text) : text)),
    check: (field, item) =>
      typeof item === 'string' && STARTS_AS_JSON.test(item)
        ? [invalidValue(field, 'valid JSON, with each reference inside quotes', item)]
        : [],
    references: referencesIn,
    label: 'Batch item',
    description: "One row's part of the body. The list of them goes where the body has {{batch.items}}.",
  },
  batch_results: {
    ...pathKind,
    type: 'list',
    rule: `${PATH_RULE}, or a list of at most ${MAX_PATHS}`,
    schema: { anyOf: [PATH, { type: 'array', minItems: 1, maxItems: MAX_PATHS, uniqueItems: true, items: PATH }] },
    clean: cleaningText((text) => (text.includes(',') ? text.split(',').map((path) => path.trim()) : text)),
    label: 'List of results',
    description: 'Where the reply has a result for each row. It may have several such lists.',
    example: 'results',
  },
  batch_errors: {
    ...pathKind,
    label: 'List of failures',
    description: 'Where the reply lists the rows that failed, if it keeps those apart.',
    example: 'errors',
  },
  batch_row_id: {
    type: 'string',
    rule: 'text of at most 512 characters, with a reference in it',
    schema: PATH,
    check: (field, id) =>
      referencesIn(id).length > 0 ? [] : [invalidValue(field, 'different for each row, as {{input.id}} is', id)],
    references: referencesIn,
    label: "A row's name in the reply",
    description: 'What the reply calls a row. Unless set, its place in the batch, from 0.',
    example: '{{input.email}}',
  },
  batch_result_id: {
    ...pathKind,
    label: 'That name in a result',
    description: "Where a result has its row's name. Unless set, results go by position.",
  },
  batch_error_id: {
    ...pathKind,
    label: 'That name in a failure',
    description: "Where a failure has its row's name, or a list of names.",
  },
};

const problem = (field: string, message: string): Problem => ({ field, code: 'invalid_value', message });
/** The schema of inputs that have all of these. */
export const having = (properties: Values) => ({ type: 'object', required: Object.keys(properties), properties });

const needs = (name: string, other: string, why: string): SchemaRule => ({
  schema: { not: { ...having({ [name]: {} }), not: having({ [other]: {} }) } },
  problem: () => problem(name, `${name} needs ${other}, ${why}. Set that too, or clear ${name}.`),
});

export const BATCH_RULES: SchemaRule[] = [
  ...Object.keys(BATCH_INPUTS)
    .filter((name) => name !== 'batch_size')
    .map((name) => needs(name, 'batch_size', 'the most rows in one call')),
  {
    ...needs('batch_size', 'batch_item', ''),
    problem: () => problem('batch_item', "batch_item is required with batch_size. It is one row's part of the body."),
  },
  {
    ...needs('batch_errors', 'batch_error_id', ''),
    problem: () =>
      problem(
        'batch_error_id',
        "batch_error_id is required with batch_errors. It is where a failure has its row's name.",
      ),
  },
  needs('batch_error_id', 'batch_errors', 'the list of failures'),
  {
    schema: { not: having({ batch_size: {}, method: { const: 'GET' } }) },
    problem: () => problem('method', 'method cannot be GET with batch_size, since a batch is sent in the body.'),
  },
];

const BODIES = ['body', 'body_json'];
const isOfBatch = ({ source }: Reference) => source === 'batch';
const isItems = (found: Reference) => isOfBatch(found) && found.path.join('.') === 'items' && !found.type;

/** Where `{{batch.…}}` stands. The list has one place in the body, so no row can change the body's shape. */
export function batchReferenceProblems(inputs: Values): Problem[] {
  const misplaced = Object.entries(inputs).flatMap(([field, value]) =>
    referencesIn(value).flatMap((found) => {
      const why = whyMisplaced(field, found, inputs);
      return why ? [problem(field, `${field} has ${show(found.text)}, ${why}.`)] : [];
    }),
  );
  return misplaced.length > 0 || !inputs.batch_size ? misplaced.slice(0, 1) : listProblems(inputs);
}

function whyMisplaced(field: string, found: Reference, inputs: Values): string | undefined {
  const isOfRow = field === 'batch_item' || field === 'batch_row_id';
  if (isOfRow && found.source === 'oauth') return 'but a token belongs to the whole call';
  if (!isOfBatch(found)) return undefined;
  if (isOfRow) return found.path.join('.') === 'index' ? undefined : 'but of its batch a row has only {{batch.index}}';
  if (!BODIES.includes(field) || !isItems(found))
    return 'but {{batch.items}} belongs in the body, and {{batch.index}} in batch_item or batch_row_id';
  return inputs.batch_size ? undefined : 'which needs batch_size';
}

function listProblems({ body, body_json, body_format = 'json' }: Values): Problem[] {
  const field = body_json ? 'body_json' : 'body';
  const values = body_json ?? (body as { value: unknown }[] | undefined)?.map(({ value }) => value) ?? [];
  if (!body_json && (values as unknown[]).length === 0) {
    if (body_format === 'json') return [];
    return [problem('body', 'body needs a key for {{batch.items}}, since a form cannot be a list.')];
  }
  let whole = 0;
  mapStrings(values, (text) => {
    const [only, ...rest] = parseTemplate(text);
    if (typeof only === 'object' && isItems(only) && rest.length === 0) whole++;
  });
  if (whole === 1 && referencesIn(values).filter(isItems).length === 1) return [];
  const message = `${field} must have "{{batch.items}}" once, as a whole string. With no body, the list is sent by itself.`;
  return [problem(field, message)];
}
