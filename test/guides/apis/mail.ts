import type { Script } from '../../support/destination';
import { allowance, tokenOf, TOO_FAST, UNKNOWN_TOKEN } from './limits';

/** 10 calls a second, and 50 messages on one date in London. */
export function mailApi(now: () => Date) {
  const admits = allowance(10, 1000);
  const messages: { to: string; date: string }[] = [];

  const script: Script = (call) => {
    if (tokenOf(call) !== 'your-token') return UNKNOWN_TOKEN;
    const date = now().toLocaleDateString('en-CA', { timeZone: 'Europe/London' });
    if (!admits(call) || messages.filter((message) => message.date === date).length >= 50) return TOO_FAST;
    return { body: { id: `m${messages.push({ to: call.json.to, date })}` } };
  };
  return { script, messages };
}
