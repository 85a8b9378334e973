/** Runs Ajv over a merged Configure Action body and puts what it finds into words. */
import Ajv, { type ErrorObject, type ValidateFunction } from 'ajv/dist/2020';
import type { Action } from './action';
import { invalidValue, MAX_PROBLEMS, show, type Problem } from './errors';
import { own, type Values } from './values';

let ajv: Ajv | undefined;

/** Ajv caches by schema object, so each file is compiled once, on first use. */
export function validatorOf(schema: Values): ValidateFunction {
  ajv ??= new Ajv({ allErrors: true, verbose: true });
  return ajv.compile(schema);
}

/** Words for any Ajv error. `place` is where in the body it was found. A pattern is told by its `description`. */
export function describeSchemaError(field: string, place: string, error: ErrorObject): Problem {
  const params = error.params as {
    additionalProperty?: string;
    allowedValues?: string[];
    missingProperty?: string;
    limit?: number;
  };
  const detail = (() => {
    if (params.additionalProperty !== undefined) return `has no field ${show(params.additionalProperty)}`;
    if (params.missingProperty !== undefined) return `needs ${params.missingProperty}`;
    if (params.limit === 1 && ['minLength', 'minItems'].includes(error.keyword)) return 'must not be empty';
    const wanted = params.allowedValues
      ? `one of ${params.allowedValues.join(', ')}`
      : error.keyword === 'pattern' && (error.parentSchema?.description as string | undefined);
    return `${wanted ? `must be ${wanted}` : error.message?.replace('NOT', 'not')}; got ${show(error.data)}`;
  })();
  return { field, code: 'invalid_value', message: `${place} ${detail}.` };
}

/** `['headers', '0', 'name']` reads `headers[0].name`. */
export function placeOf(path: string[]): string {
  return path.map((part, index) => (/^\d+$/.test(part) ? `[${part}]` : index ? `.${part}` : part)).join('');
}

/** A required input that is unset is no problem here: a step may be configured bit by bit. */
export function schemaProblems(action: Action, body: { inputs: Values }): Problem[] {
  const validate = validatorOf(action.schema);
  const { inputs } = body;
  if (validate(body)) return [];

  const problems = new Map<string, Problem>();
  const brokenRules = new Set<number>();
  for (const error of validate.errors ?? []) {
    const ruleIndex = /^#\/properties\/inputs\/allOf\/(\d+)\//.exec(error.schemaPath)?.[1];
    const path = error.instancePath.split('/').slice(error.instancePath.startsWith('/inputs') ? 2 : 1);
    const [field] = path;
    if (ruleIndex !== undefined) brokenRules.add(Number(ruleIndex));
    else if (field !== undefined && problems.size < MAX_PROBLEMS) {
      // An object with one field amiss is not quoted whole, since another field may hold a secret.
      const isAboutField = ['required', 'additionalProperties'].includes(error.keyword);
      const input = path.length === 1 && !isAboutField ? own(action.inputs, field) : undefined;
      const problem = input
        ? invalidValue(field, input.rule, error.data)
        : describeSchemaError(field, placeOf(path), error);
      problems.set(problem.message, problem);
    }
  }

  const found = [...problems.values()];
  const ofRules = (action.rules ?? []).filter((_, index) => brokenRules.has(index));
  return [
    ...found,
    ...ofRules.map((rule) => rule.problem(inputs)).filter(({ field }) => !found.some((p) => p.field === field)),
  ];
}
