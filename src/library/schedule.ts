import { invalidValue, refusal } from '../plugin/errors';
import { refusalOf, RetryLater } from './retry-later';
import { discard, isResponse, judgeResponse, mayHideFailure, peek } from './response';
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
        if (isResponse(result)) return (await finishWith(attempt, result)) ?? result;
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

/** Gives `AGAIN` for a refusal that the caller need not see. */
async function finishWith(attempt: Attempt, response: Response): Promise<typeof AGAIN | undefined> {
  const rules = sharedRulesIn(attempt.limit.replyRules);
  const text = !response.ok || mayHideFailure(response, rules) ? await peek(response) : undefined;
  const { name, feedback, body } = judgeResponse(response, text, rules);
  attempt.finish(feedback, readCosts(attempt.limit.units, body));
  // The server that redirected may have done the work, whatever the next one answers.
  if (name !== 'slow_down' || !attempt.mayRepeat || response.redirected) return undefined;
  discard(response);
  return AGAIN;
}
