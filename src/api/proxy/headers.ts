/** Which headers pass the proxy, and those that are meant for it. */
import type { IncomingMessage } from 'node:http';
import { invalidValue, refusal } from '../../plugin/errors';
import { toNumber } from '../../plugin/values';
import type { CallOptions } from '../../gate/callers/options';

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

/** Each name, as it was spelt, with its values. */
function passing({ rawHeaders, headers }: IncomingMessage, isKeptBack: (name: string, value: string) => boolean) {
  const namedForHop = (headers.connection ?? '').toLowerCase().split(/\s*,\s*/);
  const passed = new Map<string, [name: string, values: string[]]>();
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const [spelt, value] = [rawHeaders[index]!, rawHeaders[index + 1]!];
    const name = spelt.toLowerCase();
    if (FOR_ONE_HOP.test(name) || namedForHop.includes(name) || isKeptBack(name, value)) continue;
    if (!passed.has(name)) passed.set(name, [spelt, []]);
    passed.get(name)![1].push(value);
  }
  return [...passed.values()];
}

/** The body's framing is set anew. A `Referer` can hold the token, which is no business of the upstream's. */
export const requestHeaders = (request: IncomingMessage, token: string) =>
  passing(request, (name, value) => /^(host|expect|content-length)$/.test(name) || value.includes(token));

/** The length goes last: Node garbles a `Content-Disposition` beyond ASCII if it knows the body's length by then. */
export function replyHeaders(reply: IncomingMessage) {
  const isLength = ([name]: [string, string[]]) => Number(name.toLowerCase() === 'content-length');
  return passing(reply, (name) => FOR_THE_ORIGIN.test(name)).sort((a, b) => isLength(a) - isLength(b));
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
