import type { Problem } from '../../src/plugin/errors';

/** Errors or warnings as sorted `field:code` texts. */
export const codesOf = (problems: Problem[] = []) => problems.map(({ field, code }) => `${field}:${code}`).sort();

/** Checks that an answer is a failure in the API's one shape, and gives the codes of its errors. */
export function expectFailure(answer: { status: number; body: any }, status: number, message: string | RegExp = /./) {
  const problem = { field: expect.any(String), code: expect.any(String), message: expect.any(String) };
  expect({ http: answer.status, ...answer.body }).toEqual({
    http: status,
    status,
    error: expect.any(String),
    message: typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message),
    ...(status === 400 && { errors: expect.arrayContaining([problem]) }),
  });
  return codesOf(answer.body.errors);
}

/** One group with one condition. */
export const when = (variable: string, operator: string, ...values: unknown[]) => [
  { conditions: [{ variable, operator, values }] },
];
