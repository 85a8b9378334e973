/** The input `oauth`. oauth.ts applies it. */
import { invalidValue, show, type Problem } from '../../src/plugin/errors';
import { selectKind, type InputKind } from '../../src/plugin/inputs';
import { parseTemplate, referencesIn } from '../../src/plugin/references';
import { isRecord } from '../../src/plugin/values';
import { isEndpointTemplate } from './endpoint';

export interface OAuth {
  token_url: string;
  client_id: string;
  client_secret?: string;
  refresh_token?: string;
  scope?: string;
  params?: { name: string; value: string }[];
  client_auth?: 'body' | 'basic';
}

const TEXT = { type: 'string', minLength: 1, maxLength: 8192 };
const SECRET_FIELDS = ['client_secret', 'refresh_token'] as const;
const OWN_FIELDS = ['client_id', ...SECRET_FIELDS];
const clientAuth = selectKind({ body: 'body', basic: 'basic' });

function isOneSecret(template: string): boolean {
  const [only, ...rest] = parseTemplate(template);
  return typeof only === 'object' && only.source === 'secret' && rest.length === 0;
}

/** Whether the path or the query has begun before the first reference that is not to a secret. */
function hasTypedHost(template: string): boolean {
  let start = '';
  for (const part of parseTemplate(template)) {
    if (typeof part === 'string') start += part;
    else if (part.source === 'secret') start += start === '' ? 'https://host' : '1';
    else return /^https?:\/\/[^/\\?#]+[/?]/i.test(start);
  }
  return true;
}

function check(field: string, value: unknown): Problem[] {
  const oauth = value as OAuth;
  const messages: string[] = [];
  if (!isEndpointTemplate(oauth.token_url)) {
    messages.push(invalidValue(`${field}.token_url`, 'an http:// or https:// URL', oauth.token_url).message);
  } else if (!hasTypedHost(oauth.token_url)) {
    messages.push(`${field}.token_url is sent your secrets, so no row or reply may supply its host. Type the host.`);
  }
  // The value is not quoted, since it is probably the secret itself.
  for (const name of SECRET_FIELDS.filter((name) => oauth[name] !== undefined && !isOneSecret(oauth[name]))) {
    messages.push(
      `${field}.${name} must be one reference to a secret, such as {{secret.NAME}}, so it is never stored.`,
    );
  }
  if (SECRET_FIELDS.every((name) => oauth[name] === undefined)) {
    messages.push(`${field} needs client_secret, refresh_token or both.`);
  }
  for (const { name } of (oauth.params ?? []).filter(({ name }) => OWN_FIELDS.includes(name))) {
    messages.push(`${field}.params has ${show(name)}, which has a field of its own. Set it there.`);
  }
  if (referencesIn(oauth).some(({ source }) => source === 'oauth')) {
    messages.push(`${field} cannot read the token that it is to get.`);
  }
  return messages.map((message) => ({ field, code: 'invalid_value', message }));
}

/** `params` is the kind of that field. */
export const oauthKind = (params: InputKind): InputKind => ({
  type: 'oauth',
  rule: 'an object with token_url, client_id, and client_secret or refresh_token',
  schema: {
    type: 'object',
    required: ['token_url', 'client_id'],
    additionalProperties: false,
    properties: {
      token_url: TEXT,
      client_id: TEXT,
      client_secret: TEXT,
      refresh_token: TEXT,
      scope: TEXT,
      params: params.schema,
      client_auth: clientAuth.schema,
    },
  },
  clean(value) {
    if (!isRecord(value)) return value;
    const cleaned = {
      ...value,
      params: params.clean!(value.params),
      client_auth: clientAuth.clean!(value.client_auth),
    };
    const fields = Object.entries(cleaned).map(([name, item]) => [name, typeof item === 'string' ? item.trim() : item]);
    return Object.fromEntries(fields.filter(([, item]) => (item ?? '') !== '')) as unknown;
  },
  check,
  references: referencesIn,
});
