/** One request to a token endpoint. Reading its reply never throws, since that may hold the only good refresh token. */
import { RowgateError } from '../../plugin/errors';
import type { Departure } from '../../plugin/feedback';
import { isRecord, toText, type Values } from '../../plugin/values';
import { basicTokenOf } from '../forward-proxy';
import { isSuccess, judgeReply, startOf } from '../replies/verdict';
import type { Request } from '../request';
import { send, type Reply } from '../send';
import type { Credentials, Mask } from './credentials';

/** What calls get of a token's reply. */
export interface TokenContent {
  /** Its texts by name, `access_token` among them. The refresh token is not. */
  texts: Record<string, string>;
  /** What no cell or log may show. */
  secrets: string[];
}

export type Answer = { refreshToken?: string } & (
  | { type: 'token'; content: TokenContent; lifeMs?: number }
  /** `lost`: the request was sent, and no reply came. */
  | { type: 'refused' | 'down' | 'lost'; reason: string; waitMs?: number }
);

export interface Asking {
  refreshToken?: string;
  timeoutMs: number;
  depart: Departure;
  mask: Mask;
}

const PASSING_ERRORS = ['temporarily_unavailable', 'server_error', 'slow_down'];
const SECRET_NAME = /token$|secret|signature|password|key$/i;
const LONGEST_LIFE_MS = 365 * 86_400_000;

function requestOf({ tokenUrl, clientId, clientSecret, usesBasic, params }: Credentials, refreshToken?: string) {
  const form = new URLSearchParams(params);
  // A few providers have a name of their own for the grant.
  if (!form.has('grant_type')) form.set('grant_type', refreshToken ? 'refresh_token' : 'client_credentials');
  if (refreshToken) form.set('refresh_token', refreshToken);
  if (!usesBasic) form.set('client_id', clientId);
  if (!usesBasic && clientSecret) form.set('client_secret', clientSecret);
  // RFC 6749, section 2.3.1, has each half encoded before the two are joined.
  const login = [clientId, clientSecret ?? ''].map((half) => encodeURIComponent(half.toWellFormed())).join(':');
  const url = new URL(tokenUrl);
  return {
    method: 'POST',
    url,
    isHostFromRow: false,
    headers: {
      'User-Agent': 'rowgate',
      Accept: 'application/json',
      'Content-Type': 'application/x-www-form-urlencoded',
      // A kept connection can be closed just as it is used again, and that would count as a lost reply.
      Connection: 'close',
    },
    body: form.toString(),
    basicToken: usesBasic ? Buffer.from(login).toString('base64') : basicTokenOf(url),
  } satisfies Request;
}

/** Some providers answer with a form, whatever they are asked for. */
function fieldsOf(text: string): Values {
  try {
    const json: unknown = JSON.parse(text);
    return isRecord(json) ? json : {};
  } catch {
    return Object.fromEntries(new URLSearchParams(text.trim()));
  }
}

function read(reply: Reply, sent: string[], mask: Mask): Answer {
  const { status, headers, text } = reply;
  const fields = fieldsOf(text);
  const scalars = Object.entries(fields).filter(([, value]) => typeof value === 'string' || typeof value === 'number');
  const all = Object.fromEntries(scalars.map(([name, value]) => [name, String(value)]));
  const { refresh_token: refreshToken, ...texts } = all;
  const secrets = Object.entries(all).flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value] : []));

  if (isSuccess(status) && /^[ -~]+$/.test(texts.access_token ?? '')) {
    const statedMs = Number(texts.expires_in) * 1000;
    const lifeMs = statedMs > 0 ? Math.min(statedMs, LONGEST_LIFE_MS) : undefined;
    return { type: 'token', content: { texts, secrets: [...secrets, ...sent] }, lifeMs, refreshToken };
  }

  // The rest of the reply is not quoted, as it could hold a token under any name.
  const said = [fields.error, fields.error_description ?? fields.message].filter(Boolean).map(toText).join(': ');
  const words = startOf(mask(said, [...secrets, ...sent]).replace(/\s+/g, ' '));
  const reason = `HTTP ${status}${words ? `: ${words}` : isSuccess(status) ? ', with no access_token' : ''}`;
  const { name, feedback } = judgeReply({ method: 'POST', status, headers, text });
  const mayPass = name === 'slow_down' || status === 408 || status >= 500 || PASSING_ERRORS.includes(all.error ?? '');
  return {
    type: mayPass ? 'down' : 'refused',
    reason,
    waitMs: feedback.holdMs,
    refreshToken: isSuccess(status) ? refreshToken : undefined,
  };
}

export async function requestToken(credentials: Credentials, asking: Asking): Promise<Answer> {
  const { refreshToken, timeoutMs, depart, mask } = asking;
  const request = requestOf(credentials, refreshToken);
  const sent = [refreshToken, request.basicToken].filter((value) => value !== undefined);
  const hide: Mask = (text, values) => mask(text, [...values, ...credentials.secrets]);
  try {
    const result = await send(request, timeoutMs, depart);
    if (result.type === 'reply') return read(result, sent, hide);
    if (result.type === 'unsent') return { type: 'down', reason: 'no connection' };
    return { type: result.type === 'unanswered' ? 'lost' : 'down', reason: hide(result.cause, sent) };
  } catch (error) {
    if (error instanceof RowgateError) return { type: 'refused', reason: hide(error.message, sent) };
    throw error;
  }
}
