/** Reads and checks request bodies. */
import Ajv from 'ajv';
import { invalidValue, refusal, refuseIfAny, show, toError, type Problem } from '../plugin/errors';
import { describeSchemaError, placeOf } from '../plugin/validate';
import { isNestedDeeperThan, MAX_NESTING, type Values } from '../plugin/values';

/** Leaves room for the body's own levels above a row. */
const MAX_BODY_NESTING = MAX_NESTING + 8;
const MAX_PROBLEMS = 100;

export function parseBody(bytes: Buffer): unknown {
  if (bytes.length === 0) return undefined;
  let body: unknown;
  try {
    body = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const message = `The body is not valid JSON in UTF-8: ${toError(error).message}`;
    throw refusal([{ field: 'body', code: 'invalid_json', message }]);
  }
  if (!isNestedDeeperThan(body, MAX_BODY_NESTING)) return body;
  throw refusal([
    { field: 'body', code: 'too_large', message: `The body is nested more than ${MAX_BODY_NESTING} levels deep.` },
  ]);
}

const ajv = new Ajv({ allErrors: true, verbose: true });

/** Throws with every problem at once. */
export function checkBody(schema: Values, body: unknown): void {
  const validate = ajv.compile(schema);
  if (validate(body)) return;
  const problems = (validate.errors ?? []).slice(0, MAX_PROBLEMS).map((error): Problem => {
    const path = error.instancePath.split('/').slice(1);
    const { additionalProperty, missingProperty } = error.params as Record<string, string | undefined>;
    const field = path.find((part) => !/^\d+$/.test(part)) ?? additionalProperty ?? missingProperty ?? 'body';
    const place = placeOf(path.length === 0 || /^\d/.test(path[0] ?? '') ? ['body', ...path] : path);
    if (error.keyword === 'pattern') {
      return { ...invalidValue(place, error.schema === '\\S' ? 'more than spaces' : 'a row id', error.data), field };
    }
    if (error.keyword === 'maxItems') {
      const message = `${place} holds ${(error.data as unknown[]).length} items; send at most ${show(error.schema)}.`;
      return { field, code: 'too_large', message };
    }
    if (additionalProperty === undefined) return describeSchemaError(field, place, error);
    const keys = Object.keys((error.parentSchema as { properties: Values }).properties);
    const hint = keys.length > 0 ? `Use ${keys.join(', ')}.` : 'It takes none.';
    return { field, code: 'unknown_field', message: `${show(additionalProperty)} is not a key of ${place}. ${hint}` };
  });
  refuseIfAny(problems);
}
