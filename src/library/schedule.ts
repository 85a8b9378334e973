import { invalidValue, refusal } from '../plugin/errors';
import { refusalOf, RetryLater } from './retry-later';
import { discard, headOf, isResponse, judgeResponse, lateCostReader, mayHideFailure, peek } from './response';
import { withBody } from './with-body';
import { bodyOfStream, receive, type Body } from '../gate/callers/reply';
import type { Attempt } from '../gate/callers/attempt';
import { readCosts } from '../gate/shared/stated-costs';
import { sharedRulesIn } from '../http/replies/shared-rules';
import { AGAIN, type Callers } from '../gate/callers/callers';
import { readCallOptions, type CallOptions } from '../gate/callers/options';

export async function schedule<Result>(
  callers: Callers,
  task: () => Result,
  options?: CallOptions,
): Promise<Awaited<Result>> {
  if (typeof task !== 'function') throw refusal([invalidValue('task', 'a function', task)]);
  return await callers.run<Awaited<Result>>(
    readCallOptions(options),
    async (attempt): Promise<Awaited<Result> | typeof AGAIN> => {
      try {
        const result = await task();
        if (isResponse(result)) return (await finishWith(attempt, result, callers)) as Awaited<Result> | typeof AGAIN;
        attempt.finish({ verdict: 'ok' }, readCosts(attempt.limit.units, result));
        return result;
      } catch (error) {
        if (!(error instanceof RetryLater)) throw error;
        attempt.finish(refusalOf(error));
        if (attempt.mayRepeat) return AGAIN;
        throw error;
      }
    },
  );
}

/** Gives the reply to pass on, or `AGAIN` for a refusal that the caller need not see. */
async function finishWith(attempt: Attempt, response: Response, { store }: Callers): Promise<Response | typeof AGAIN> {
  const rules = sharedRulesIn(attempt.limit.replyRules);
  const text = !response.ok || mayHideFailure(response, rules) ? await peek(response) : undefined;
  const { name, feedback, body } = judgeResponse(response, text, rules);
  if (name === 'complete' && lateCostReader(response, text, attempt.limit.units)) {
    // The cost is read as the caller reads the body. Reading a copy would keep the caller from cancelling it.
    const reader = (response.body as ReadableStream<Uint8Array>).getReader();
    const reply = { ...headOf(response), body: bodyOfStream(reader), isRepeatable: false };
    return withBody(response, (await receive(attempt, reply, store.timings.unreadReplyMs)) as Body, reader.closed);
  }
  attempt.finish(feedback, readCosts(attempt.limit.units, body));
  // The server that redirected may have done the work, whatever the next one answers.
  if (name !== 'slow_down' || !attempt.mayRepeat || response.redirected) return response;
  discard(response);
  return AGAIN;
}
