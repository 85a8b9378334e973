import { invalidValue, refusal } from '../plugin/errors';
import { refusalOf, RetryLater } from './retry-later';
import { readCosts } from '../gate/shared/cost';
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
