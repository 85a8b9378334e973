import type { Script } from '../../support/destination';
import { allowance, tokenOf, TOO_FAST, UNKNOWN_TOKEN } from './limits';

/** 20 calls a second in all. A token has the rate of its customer's plan. */
export function shopApi() {
  const admitsAny = allowance(20, 1000);
  const plans = new Map([
    ['token-1', allowance(15, 1000)],
    ['token-2', allowance(5, 1000)],
    ['token-3', allowance(2, 1000)],
    ['token-4', allowance(2, 1000)],
  ]);
  const updates: { order: string; token: string }[] = [];

  const script: Script = (call) => {
    const admits = plans.get(tokenOf(call));
    if (!admits) return UNKNOWN_TOKEN;
    if (!admits(call) || !admitsAny(call)) return TOO_FAST;
    updates.push({ order: call.url.replace('/orders/', ''), token: tokenOf(call) });
    return { body: { ok: true } };
  };
  return { script, updates };
}
