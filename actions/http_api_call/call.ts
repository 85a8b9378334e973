/** Makes one call, for one row or for many. */
import type { Outcome, RunContext } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { inTurnIfHeavy } from '../../src/timing/heavy-work';
import { send, type Result } from '../../src/http/send';
import { timeoutMsOf, type HttpInputs } from './inputs';
import { callWithToken } from './oauth';
import { refuseUnlessAllowed } from './refuse-host';
import { buildRequest } from './request';
import type { Secrets } from './secrets';

export interface Reader<T> {
  read(result: Result): T;
  /** For a call that was not made, or whose token was refused. */
  without(outcome: Outcome): T;
}

/** `items` are those of a batch, and `context` is then its first row's. */
export async function makeCall<T>(
  inputs: HttpInputs,
  context: RunContext,
  secrets: Secrets,
  reader: Reader<T>,
  items?: unknown[],
): Promise<T> {
  try {
    const result = await callWithToken(inputs, context, secrets, (inputs, lookup, depart) => {
      const request = buildRequest(inputs, lookup, context.callId, items);
      if (request.isHostFromRow) refuseUnlessAllowed(inputs, lookup, context.earlierHosts());
      if (request.basicToken) secrets.add(request.basicToken);
      return send(request, timeoutMsOf(inputs), depart);
    });
    if (result.type === 'retry') return reader.without(result);
    return await inTurnIfHeavy(result.type === 'reply' ? result.text.length : 0, () => reader.read(result));
  } catch (error) {
    return reader.without(failureOf(error, secrets));
  }
}

export function failureOf(error: unknown, secrets: Secrets): Outcome {
  if (error instanceof RowgateError) return { type: 'fail', error: secrets.hideIn(error.message) };
  throw error;
}
