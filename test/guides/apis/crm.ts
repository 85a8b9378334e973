import type { Script } from '../../support/destination';
import { allowance, tokenOf, TOO_FAST, UNKNOWN_TOKEN } from './limits';

/** 5 calls a second, 100 contacts in a call, and tokens for client credentials. */
export function crmApi() {
  const admits = allowance(5, 1000);
  const contacts: string[] = [];
  const tokens = new Set<string>();
  let issued = 0;

  const create = ({ email, country }: Record<string, string>) =>
    /^[A-Z]{2}$/.test(country) ? { id: `c${contacts.push(email)}` } : { error: 'Unknown country' };

  const script: Script = (call) => {
    if (call.url === '/oauth/token') {
      const isKnown = new URLSearchParams(call.body).get('client_secret') === 'your-client-secret';
      if (!isKnown) return { status: 401, body: { error: 'invalid_client' } };
      const token = `access-token-${++issued}`;
      tokens.add(token);
      return { body: { access_token: token, token_type: 'Bearer', expires_in: 1800 } };
    }
    if (!tokens.has(tokenOf(call))) return UNKNOWN_TOKEN;
    if (!admits(call)) return TOO_FAST;
    if (call.json.contacts.length > 100) return { status: 413, body: { error: 'Too many contacts' } };
    return { body: { results: call.json.contacts.map(create) } };
  };
  return { script, contacts, expireTokens: () => tokens.clear() };
}
