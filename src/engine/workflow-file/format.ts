/** What a workflow file holds. The server and `rowgate run` both read one with `readWorkflow`. */
import { readDeclaration, type Declaration } from '../../gate/shared/declare';
import { checkLimitName } from '../../gate/shared/settings';
import { invalidValue, MAX_PROBLEMS, problemsOf, refusal, refuseIfAny, show, type Problem } from '../../plugin/errors';
import { validatorOf } from '../../plugin/validate';
import { isRecord, own, type Values } from '../../plugin/values';
import {
  COLUMN_TYPES,
  MAX_COLUMN_NAME_LENGTH,
  MAX_COLUMNS,
  MAX_KEEP_DAYS,
  MAX_STEPS,
  ON_DUPLICATE,
  type Column,
  type OnDuplicate,
} from '../views';

const MAX_SHARED_LIMITS = 100;
const SHAPE = '{"name": "...", "steps": [{"action_id": "...", "inputs": {...}}]}';

export interface StepSpec {
  id: string;
  actionId: string;
  name?: string;
  /** The body for Configure Action, which checks it. */
  body: Values;
}

export interface WorkflowSpec {
  name: string;
  /** Undefined if the file does not list its inputs. */
  columns?: Column[];
  uniqueBy?: string;
  onDuplicate?: OnDuplicate;
  keepFinishedDays?: number;
  steps: StepSpec[];
  sharedLimits: Map<string, Declaration>;
}

/** The JSON Schema of a key. Its description completes the sentence "<key> must be …". */
type Keys = Record<string, Values & { description: string }>;

const textOf = (maxLength: number) => ({
  type: 'string',
  pattern: '\\S',
  maxLength,
  description: `text of 1 to ${maxLength} characters`,
});
const oneOf = (values: readonly string[]) => ({ enum: values, description: `one of ${values.join(', ')}` });

const INPUT_KEYS: Keys = {
  name: textOf(MAX_COLUMN_NAME_LENGTH),
  type: oneOf(COLUMN_TYPES),
  description: { type: 'string', maxLength: 2000, description: 'text of at most 2000 characters' },
};

/** The other keys of a step are those of Configure Action. */
const STEP_KEYS: Keys = {
  id: { type: 'string', description: 'its action_id and a number, such as http_api_call_2' },
  action_id: { type: 'string', description: 'the id of an action, such as rate_limiter' },
  name: textOf(200),
};

const FILE_KEYS: Keys = {
  name: { type: 'string', pattern: '\\S', description: 'text with more than spaces' },
  inputs: { type: 'array', maxItems: MAX_COLUMNS, description: `a list of at most ${MAX_COLUMNS} inputs` },
  unique_by: { ...textOf(MAX_COLUMN_NAME_LENGTH), description: "a column's name" },
  on_duplicate: oneOf(ON_DUPLICATE),
  keep_finished_days: {
    type: 'number',
    exclusiveMinimum: 0,
    maximum: MAX_KEEP_DAYS,
    description: `a number above 0, and at most ${MAX_KEEP_DAYS}`,
  },
  steps: { type: 'array', maxItems: MAX_STEPS, description: `a list of at most ${MAX_STEPS} steps` },
  shared_limits: {
    type: 'object',
    maxProperties: MAX_SHARED_LIMITS,
    additionalProperties: true,
    description: `an object of at most ${MAX_SHARED_LIMITS} names, each with its settings`,
  },
};

const objectOf = (properties: Values, required: string[], additionalProperties = false) => ({
  type: 'object',
  properties,
  required,
  additionalProperties,
});
const INPUT = objectOf(INPUT_KEYS, ['name', 'type']);
const STEP = objectOf(STEP_KEYS, ['action_id'], true);

/** The whole file as one JSON Schema, for the API's description of itself. */
export const FILE_SCHEMA = objectOf(
  { ...FILE_KEYS, inputs: { ...FILE_KEYS.inputs, items: INPUT }, steps: { ...FILE_KEYS.steps, items: STEP } },
  ['name'],
);

/** The same problem, told as one of a part of the file, such as "Step 2 (filter)". */
export function within(field: string, part: string, problem: Omit<Problem, 'field'>): Problem {
  return { field, code: problem.code, message: `${part}: ${problem.message}` };
}

export const stepPlace = (index: number, actionId: string) => `Step ${index + 1} (${actionId})`;

function checkKeys(value: unknown, what: string, schema: ReturnType<typeof objectOf>): Problem[] {
  if (!isRecord(value)) return [invalidValue(what, `an object with ${schema.required.join(' and ')}`, value)];
  const keys = schema.properties as Keys;
  const unknown = schema.additionalProperties ? [] : Object.keys(value).filter((key) => !own(keys, key));
  const hint = `It takes ${Object.keys(keys).join(', ')}.`;
  return [
    ...unknown
      .slice(0, MAX_PROBLEMS)
      .map((field) => ({ field, code: 'unknown_field', message: `${show(field)} is not a key of ${what}. ${hint}` })),
    ...Object.entries(keys)
      .filter(([key, rule]) =>
        value[key] === undefined ? schema.required.includes(key) : !validatorOf(rule)(value[key]),
      )
      .map(([key, rule]) => invalidValue(key, rule.description, value[key])),
  ];
}

/** An id has the form of those that rowgate gives, so that none can be taken for `input`, `secret` or a column. */
function checkIds(steps: unknown[]): Problem[] {
  const seen = new Set<string>();
  return steps.flatMap((step, index) => {
    const { id, action_id: actionId } = isRecord(step) ? step : ({} as Values);
    if (typeof id !== 'string' || typeof actionId !== 'string') return [];
    const isWellFormed = id.startsWith(actionId) && /^_[1-9]\d{0,8}$/.test(id.slice(actionId.length));
    const isRepeated = seen.has(id);
    seen.add(id);
    if (isWellFormed && !isRepeated) return [];
    const rule = isWellFormed ? 'unlike that of every other step' : `its action_id and a number, such as ${actionId}_1`;
    return within('steps', stepPlace(index, actionId), invalidValue('id', rule, id));
  });
}

/** A step with no id takes the lowest number of its action that is free. */
function readSteps(steps: Values[]): StepSpec[] {
  const taken = new Set(steps.map(({ id }) => id));
  const freeId = (actionId: string) => {
    let number = 1;
    while (taken.has(`${actionId}_${number}`)) number++;
    taken.add(`${actionId}_${number}`);
    return `${actionId}_${number}`;
  };
  return (steps as { id?: string; action_id: string; name?: string }[]).map(({ id, action_id, name, ...body }) => ({
    id: id ?? freeId(action_id),
    actionId: action_id,
    name: name?.trim(),
    body,
  }));
}

/** Throws with every problem at once. The steps' own settings are checked later, in their chain. */
export function readWorkflow(sent: unknown, { needsSteps = false } = {}): WorkflowSpec {
  // What curl saves of a download is the API's whole reply, with the file as its data.
  const file = isRecord(sent) && sent.status === 200 && isRecord(sent.data) ? sent.data : sent;
  if (!isRecord(file)) {
    const message = `This is not a workflow file. It must look like ${SHAPE}.`;
    throw refusal([{ field: 'body', code: 'invalid_value', message }]);
  }
  const problems = checkKeys(file, 'a workflow file', objectOf(FILE_KEYS, ['name']));
  const isValid = (key: string) => !problems.some(({ field }) => field === key);
  const valid = <T>(key: string) => (isValid(key) ? (file[key] as T | undefined) : undefined);
  const [columns, steps = []] = [valid<Column[]>('inputs'), valid<Values[]>('steps')];
  const limits = Object.entries(valid<Values>('shared_limits') ?? {});

  if (needsSteps && isValid('steps') && steps.length === 0) {
    problems.push(invalidValue('steps', 'a list of one or more steps', file.steps));
  }
  if (valid('on_duplicate') && file.unique_by === undefined) {
    problems.push(invalidValue('unique_by', 'set in a file that has on_duplicate', undefined));
  }
  refuseIfAny([
    ...problems,
    ...(columns ?? []).flatMap((column, index) =>
      checkKeys(column, 'an input', INPUT).map((problem) => within('inputs', `Input ${index + 1}`, problem)),
    ),
    ...steps.flatMap((step, index) =>
      checkKeys(step, 'a step', STEP).map((problem) => within('steps', `Step ${index + 1}`, problem)),
    ),
    ...checkIds(steps),
    ...limits.flatMap(([name, settings]) =>
      [...checkLimitName(name), ...problemsOf(() => readDeclaration(settings))].map((problem) =>
        within('shared_limits', `Shared limit ${show(name)}`, problem),
      ),
    ),
  ]);
  return {
    name: (file.name as string).trim().normalize('NFC'),
    columns,
    uniqueBy: valid('unique_by'),
    onDuplicate: valid('on_duplicate'),
    keepFinishedDays: valid('keep_finished_days'),
    steps: readSteps(steps),
    sharedLimits: new Map(limits.map(([name, settings]) => [name, readDeclaration(settings)])),
  };
}
