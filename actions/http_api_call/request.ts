/** Builds the request for one row. */
import { unescape } from 'node:querystring';
import type { RequestPreview } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { resolveText, resolveValue, type Lookup } from '../../src/plugin/references';
import { isRecord, mapStrings, toText } from '../../src/plugin/values';
import { percentEncode, resolveEndpoint } from './endpoint';
import type { HttpInputs, Pair } from './inputs';

export interface Request {
  method: HttpInputs['method'];
  url: URL;
  isHostFromRow: boolean;
  headers: Record<string, string>;
  body?: string;
  /** The login in the URL, as Basic authentication spells it. */
  basicToken?: string;
}

const CONTENT_TYPES = { json: 'application/json', form: 'application/x-www-form-urlencoded' };
/** How the body is framed is the sender's business. */
const FRAMING_HEADERS = ['content-length', 'transfer-encoding', 'trailer', 'expect'];

export function buildRequest(inputs: HttpInputs, lookup: Lookup, idempotencyKey?: string): Request {
  const { url, isHostFromRow } = resolveEndpoint(inputs.endpoint, lookup);
  const query = (inputs.query_params ?? []).map(
    ({ name, value }) => `${percentEncode(name)}=${percentEncode(resolveText(value, lookup))}`,
  );
  if (query.length > 0) url.search = [url.search, ...query].filter((part) => part !== '').join('&');

  const body = buildBody(inputs, lookup);
  const defaults = {
    'User-Agent': 'rowgate',
    Accept: 'application/json, */*',
    ...(body !== undefined && { 'Content-Type': CONTENT_TYPES[inputs.body_format ?? 'json'] }),
    ...(idempotencyKey && { 'Idempotency-Key': idempotencyKey }),
  };
  const headers = new Map(Object.entries(defaults).map((entry) => [entry[0].toLowerCase(), entry]));
  for (const header of inputs.headers ?? []) {
    const name = header.name.toLowerCase();
    if (!FRAMING_HEADERS.includes(name)) headers.set(name, [header.name, headerValue(header, lookup)]);
  }
  const login = unescape(`${url.username}:${url.password}`);
  const basicToken = login === ':' ? undefined : Buffer.from(login).toString('base64');
  return { method: inputs.method, url, isHostFromRow, headers: Object.fromEntries(headers.values()), body, basicToken };
}

function headerValue({ name, value }: Pair, lookup: Lookup): string {
  const text = resolveText(value, lookup).trim();
  if (!/[^\t\x20-\x7e\x80-\uffff]/.test(text)) return text;
  throw new RowgateError('invalid_header', `The header ${name} would hold a line break or another control character.`);
}

function buildBody({ body, body_format, omit_empty }: HttpInputs, lookup: Lookup): string | undefined {
  if (!body?.length) return undefined;
  const isKept = ([, value]: [string, unknown]) => !omit_empty || value !== '';
  // Walks the typed value, not the filled one: an object that comes from the row is sent as it is.
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (!isRecord(value)) return mapStrings(value, (text) => resolveValue(text, lookup));
    return Object.fromEntries(fillAll(Object.entries(value)));
  };
  const fillAll = (entries: [string, unknown][]) =>
    entries.map(([name, value]): [string, unknown] => [name, fill(value)]).filter(isKept);

  const entries = fillAll(body.map(({ name, value }) => [name, value]));
  if (body_format !== 'form') return JSON.stringify(Object.fromEntries(entries));
  return new URLSearchParams(entries.map(([name, value]): [string, string] => [name, toText(value)])).toString();
}

/** The request with each secret shown as its reference. No secret is read. */
export function previewRequest(inputs: HttpInputs, lookup: Lookup): RequestPreview {
  const standIns = new Map<string, string>();
  /** Gives a word that every part of a request leaves as it is. */
  const standInFor = (text: string) => {
    const standIn = `rowgate-${standIns.size}-stand-in`;
    standIns.set(standIn, text);
    return standIn;
  };
  // A word is no port and no start of a URL, so a secret in those places is moved to where a word may stand.
  const start = /^\{\{\s*secret\./.test(inputs.endpoint) ? 'https://stand-in/' : '';
  const endpoint = start + inputs.endpoint.replace(/:(?=\{\{\s*secret\.)/g, standInFor);
  const { method, url, headers, body } = buildRequest({ ...inputs, endpoint }, (reference) =>
    reference.source === 'secret' ? standInFor(reference.text) : lookup(reference),
  );
  const restore = (text: string) => text.replace(/rowgate-\d+-stand-in/g, (word) => standIns.get(word) ?? word);
  return mapStrings(
    { method, url: url.href.slice(start.length), headers, body: body ?? null },
    restore,
  ) as RequestPreview;
}
