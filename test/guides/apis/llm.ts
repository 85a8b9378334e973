import type { Script } from '../../support/destination';
import { allowance, tokenOf, TOO_FAST, UNKNOWN_TOKEN } from './limits';

const NO_CREDIT = { error: { code: 'insufficient_quota', message: 'Your credit is used up.' } };

/**
 * 500 requests and 60,000 tokens a minute. It also allows only a tenth of each in any three seconds, as such APIs do,
 * so a burst is refused without the test taking a minute.
 */
export function llmApi() {
  const requests = [allowance(500, 60_000), allowance(50, 3000)];
  const tokens = [allowance(60_000, 60_000), allowance(6000, 3000)];
  const account = { answersLeft: Infinity, answered: 0 };

  const script: Script = (call) => {
    if (tokenOf(call) !== 'your-key') return UNKNOWN_TOKEN;
    if (account.answersLeft <= 0) return { status: 429, body: NO_CREDIT };
    const prompt: string = call.json.messages[0].content;
    const total_tokens = Math.ceil(prompt.length / 4) + 1;
    if (!requests.every((admits) => admits(call)) || !tokens.every((admits) => admits(call, total_tokens))) {
      return TOO_FAST;
    }
    account.answersLeft--;
    account.answered++;
    const message = { role: 'assistant', content: prompt.includes('broke') ? 'bad' : 'good' };
    return { body: { choices: [{ message }], usage: { total_tokens } }, delayMs: 50 };
  };
  return { script, account };
}
