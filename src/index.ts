/** The package's entry point. All that it exports is a promise to users, so it exports no more than it must. */
import type { Action, ActionDefinition } from './plugin/action';
import { configure, type Configured, type Settings } from './plugin/configure';
import { isRecord, type Values } from './plugin/values';
import { ACTIONS } from './registry';

export { forecast, type Forecast, type ForecastRequest } from './library/forecast';
export { createRateLimiter } from './library/rate-limiter';
export { RetryLater } from './library/retry-later';
export { GiveUp } from './library/give-up';
export type * from './library/types';
export {
  createSharedLimit,
  type SharedLimit,
  type SharedLimitInput,
  type SharedLimitOptions,
} from './library/shared-limit';
export type { CallOptions } from './gate/callers/options';
export { createThrottle, type Throttle, type ThrottleOptions } from './library/throttle';
export type { ActionDefinition };

type ActionId = 'rate_limiter' | 'http_api_call' | 'throttle' | 'filter' | 'delay_step';
type ById<T> = Readonly<Record<ActionId, T> & Record<string, T | undefined>>;

/** The action definitions, by id. */
export const actions = Object.fromEntries(
  ACTIONS.map((action) => [action.id, action]),
) as unknown as ById<ActionDefinition>;

/** The JSON Schema of each action's complete Configure Action body, by id. */
export const schemas = Object.fromEntries(ACTIONS.map((action) => [action.id, action.schema])) as ById<Values>;

/**
 * Configure Action as a plain function. `stored` is the inputs so far, or an earlier result of this function.
 * Throws an error with `errors` where the API answers 400. It knows no chain, so it does not check references.
 */
export function configureAction(
  definition: ActionDefinition,
  stored: Values | Settings | null | undefined,
  body: unknown,
): Configured {
  const settings = isRecord(stored?.inputs) ? (stored as Settings) : { inputs: { ...stored } };
  return configure(definition as Action, settings, body);
}
