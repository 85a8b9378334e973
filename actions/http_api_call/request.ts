/** Builds the request for one row, or for a batch. */
import type { RequestPreview } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { resolveText, type Lookup } from '../../src/plugin/references';
import { mapStrings } from '../../src/plugin/values';
import { percentEncode, resolveEndpoint } from './endpoint';
import type { HttpInputs, Pair } from './inputs';
import { basicTokenOf } from '../../src/http/forward-proxy';
import type { Request } from '../../src/http/request';
import { buildBody, buildItem } from './request-body';

/** How the body is framed is the sender's business. */
const FRAMING_HEADERS = ['content-length', 'transfer-encoding', 'trailer', 'expect'];

const MAX_BATCH_REPLY_BYTES = 32 * 1024 * 1024;

/** Without `items`, a batch has just the row that `lookup` reads. */
export function buildRequest(inputs: HttpInputs, lookup: Lookup, idempotencyKey?: string, items?: unknown[]): Request {
  const { url, isHostFromRow } = resolveEndpoint(inputs, lookup);
  const query = (inputs.query_params ?? []).map(
    ({ name, value }) => `${percentEncode(name)}=${percentEncode(resolveText(value, lookup))}`,
  );
  if (query.length > 0) url.search = [url.search, ...query].filter((part) => part !== '').join('&');

  const body = buildBody(inputs, lookup, items ?? (inputs.batch_size ? [buildItem(inputs, lookup, 0)] : undefined));
  const defaults = {
    'User-Agent': 'rowgate',
    Accept: 'application/json, */*',
    ...(body && { 'Content-Type': body.contentType }),
    ...(idempotencyKey && { 'Idempotency-Key': idempotencyKey }),
  };
  const headers = new Map(Object.entries(defaults).map((entry) => [entry[0].toLowerCase(), entry]));
  for (const header of inputs.headers ?? []) {
    const name = header.name.toLowerCase();
    if (!FRAMING_HEADERS.includes(name)) headers.set(name, [header.name, headerValue(header, lookup)]);
  }
  return {
    method: inputs.method,
    url,
    isHostFromRow,
    headers: Object.fromEntries(headers.values()),
    body: body?.text,
    maxReplyBytes: inputs.batch_size ? MAX_BATCH_REPLY_BYTES : undefined,
    basicToken: basicTokenOf(url),
  };
}

function headerValue({ name, value }: Pair, lookup: Lookup): string {
  const text = resolveText(value, lookup).trim();
  if (!/[^\t\x20-\x7e\x80-\uffff]/.test(text)) return text;
  throw new RowgateError('invalid_header', `The header ${name} would hold a line break or another control character.`);
}

/** The request with each secret, and each output of a step that is still to run, shown as its reference. */
export function previewRequest(
  inputs: HttpInputs,
  lookup: Lookup,
  callId?: string,
  stepsToRun: string[] = [],
): RequestPreview {
  const unreadSources = ['secret', 'oauth', ...stepsToRun];
  const unread = String.raw`\{\{\s*(?:${unreadSources.join('|')})\.`;
  const standIns = new Map<string, string>();
  /** Gives a word that every part of a request leaves as it is. */
  const standInFor = (text: string) => {
    const standIn = `rowgate-${standIns.size}-stand-in`;
    standIns.set(standIn, text);
    return standIn;
  };
  // A word is no port and no start of a URL, so such a reference in those places is moved to where a word may stand.
  const start = new RegExp(`^${unread}`).test(inputs.endpoint) ? 'https://stand-in/' : '';
  const endpoint = start + inputs.endpoint.replace(new RegExp(`:(?=${unread})`, 'g'), standInFor);
  // Nor is a word a number, so its type is left out.
  const typed = new RegExp(String.raw`(${unread}[^{}|]*[^{}|\s])\s*\|\s*\w+\s*\}\}`, 'g');
  const untyped = mapStrings({ ...inputs, endpoint }, (text) => text.replace(typed, '$1}}')) as HttpInputs;
  const { method, url, headers, body, basicToken } = buildRequest(
    untyped,
    (reference) => (unreadSources.includes(reference.source) ? standInFor(reference.text) : lookup(reference)),
    callId,
  );
  const restore = (text: string) => text.replace(/rowgate-\d+-stand-in/g, (word) => standIns.get(word) ?? word);
  if (basicToken && !Object.keys(headers).some((name) => name.toLowerCase() === 'authorization')) {
    const login = Buffer.from(basicToken, 'base64').toString();
    // A colon before a secret has a stand-in too, so the password is then part of the user's name.
    const shown = restore(login).replace(/(:.*):$/, '$1');
    headers.Authorization = `Basic ${restore(login) === login ? basicToken : `<${shown} in Base64>`}`;
  }
  return mapStrings(
    { method, url: url.href.slice(start.length), headers, body: body ?? null },
    restore,
  ) as RequestPreview;
}
