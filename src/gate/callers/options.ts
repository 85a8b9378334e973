import type { Cost } from '../../plugin/action';
import { invalidValue, refusal, refuseIfAny } from '../../plugin/errors';
import { checkName, own } from '../../plugin/values';
import { checkOptions } from '../../plugin/options';
import { checkCost } from '../shared/cost';
import { PRIORITIES, type Priority } from '../shared/types';

export interface CallOptions {
  /** Keys take turns. Each has the rules with `per_key` to itself. */
  key?: string;
  /** Such as `{tokens: 500}`. */
  cost?: Cost;
  priority?: Priority;
  signal?: AbortSignal;
  /** Past this, the call rejects with `wait_too_long`. With 0 it goes now or not at all. */
  maxWaitMs?: number;
}

export interface CheckedOptions {
  key: string;
  cost?: Cost;
  priority: number;
  signal?: AbortSignal;
  maxWaitMs: number;
}

export function readCallOptions(options: CallOptions = {}): CheckedOptions {
  if (typeof options !== 'object' || options === null) {
    throw refusal([invalidValue('options', 'an object such as {maxWaitMs: 5000}', options)]);
  }
  checkOptions(options, ['key', 'cost', 'priority', 'signal', 'maxWaitMs']);
  const [key, signal] = [options.key ?? '', options.signal ?? undefined];
  const { cost, priority = 'normal', maxWaitMs = Infinity } = options;
  const isPriority = typeof priority === 'string' && own(PRIORITIES, priority) !== undefined;
  const isWait = typeof maxWaitMs === 'number' && maxWaitMs >= 0;
  refuseIfAny([
    ...checkName('key', key, 0),
    ...checkCost(cost),
    ...(isPriority ? [] : [invalidValue('priority', 'high, normal or low', priority)]),
    ...(signal === undefined || signal instanceof AbortSignal
      ? []
      : [invalidValue('signal', 'an AbortSignal', signal)]),
    ...(isWait ? [] : [invalidValue('maxWaitMs', 'a number from 0 up', maxWaitMs)]),
  ]);
  return { key, cost: cost ? { ...cost } : undefined, priority: PRIORITIES[priority], signal, maxWaitMs };
}
