/** Which headers pass the proxy, and those that are meant for it. */
import type { IncomingMessage } from 'node:http';
import { invalidValue, refusal } from '../../plugin/errors';
import { toNumber } from '../../plugin/values';
import type { CallOptions } from '../../gate/callers/options';
import { withProxiedAddresses, type Addresses } from './addresses';

const DEFAULT_MAX_WAIT_SECONDS = '300';
const FOR_ONE_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|rowgate-.*)$/;
/** A browser would apply these to all of this server, the builder page included. */
const FOR_THE_ORIGIN =
  /^(alt-svc|clear-site-data|nel|report-to|service-worker-allowed|strict-transport-security|x-content-type-options)$/;

/** A reply shares its origin with the builder page, which keeps the API key. In a sandbox it has neither. */
export const NO_SCRIPTS = {
  'Content-Security-Policy': "sandbox; default-src 'none'",
  'X-Content-Type-Options': 'nosniff',
};

/** A name, as it was spelt, with its values. */
type Header = [name: string, values: string[]];

function passing({ rawHeaders, headers }: IncomingMessage, isKeptBack: (name: string, value: string) => boolean) {
  const namedForHop = (headers.connection ?? '').toLowerCase().split(/\s*,\s*/);
  const passed = new Map<string, Header>();
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const [spelt, value] = [rawHeaders[index]!, rawHeaders[index + 1]!];
    const name = spelt.toLowerCase();
    if (FOR_ONE_HOP.test(name) || namedForHop.includes(name) || isKeptBack(name, value)) continue;
    if (!passed.has(name)) passed.set(name, [spelt, []]);
    passed.get(name)![1].push(value);
  }
  return [...passed.values()];
}

/** A reply in any other encoding could be neither judged nor counted. A weight of 0 only rules an encoding out. */
const READABLE_ENCODING = /^\s*(gzip|deflate|br|identity)\s*(;|$)|;\s*q=0(\.0*)?\s*$/i;

function onlyReadable(accepted: string): string {
  const readable = accepted.split(',').filter((encoding) => READABLE_ENCODING.test(encoding));
  return readable.join(',').trim() || 'identity';
}

const withValues = (headers: Header[], change: (name: string, value: string) => string) =>
  headers.map(([name, values]): Header => [name, values.map((value) => change(name, value))]);

/** The body's framing is set anew. A `Referer` can hold the token, which is no business of the upstream's. */
export const requestHeaders = (request: IncomingMessage, token: string) =>
  withValues(
    passing(request, (name, value) => /^(host|expect|content-length)$/.test(name) || value.includes(token)),
    (name, value) => (name.toLowerCase() === 'accept-encoding' ? onlyReadable(value) : value),
  );

/** The length goes last: Node garbles a `Content-Disposition` beyond ASCII if it knows the body's length by then. */
export function replyHeaders(reply: IncomingMessage, addresses: Addresses) {
  const isLength = ([name]: Header) => Number(name.toLowerCase() === 'content-length');
  const passed = passing(reply, (name) => FOR_THE_ORIGIN.test(name)).sort((a, b) => isLength(a) - isLength(b));
  return withValues(passed, (name, value) => withProxiedAddresses(name, value, addresses));
}

function readCost(text: string): Record<string, number> {
  return Object.fromEntries(
    text.split(',').map((pair) => {
      const [, unit = '', amount = ''] = /^([^=]+)=([^=]+)$/.exec(pair.trim()) ?? [];
      const number = toNumber(amount.trim()) ?? -1;
      if (number < 0) throw refusal([invalidValue('Rowgate-Cost', 'units and numbers, such as tokens=500', text)]);
      return [unit.trim(), number];
    }),
  );
}

export function optionsIn({ headers }: IncomingMessage): CallOptions {
  // Node reads each byte of a header as a character.
  const read = (name: string) => Buffer.from(String(headers[`rowgate-${name}`] ?? ''), 'latin1').toString();
  const [cost, maxWait] = [read('cost'), read('max-wait') || DEFAULT_MAX_WAIT_SECONDS];
  const seconds = toNumber(maxWait) ?? -1;
  if (seconds < 0) throw refusal([invalidValue('Rowgate-Max-Wait', 'a number of seconds from 0 up', maxWait)]);
  return {
    key: read('lane'),
    cost: cost ? readCost(cost) : undefined,
    priority: (read('priority').toLowerCase() || undefined) as CallOptions['priority'],
    maxWaitMs: seconds * 1000,
  };
}
