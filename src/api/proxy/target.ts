/** Reads a proxied request's URL. Its path is passed on as it came, so nothing here may let it leave the upstream. */
import { RowgateError } from '../../plugin/errors';
import { noSuchProxy } from '../../gate/callers/proxied-limits';

export const PROXY_PATH = '/proxy/';
const PARTS = new RegExp(`^${PROXY_PATH}([\\w.-]{1,100})/([\\w-]{1,100})([/?].*)?$`, 's');
/** Servers differ in what they take for a separator, and some drop what follows a semicolon. */
const CLIMBS = /[/\\]\.\.[\s\0]*($|[/\\;?#])/;
/** Each server on the way may decode the path once. */
const MAX_DECODINGS = 4;

export function readTarget(url: string): { name: string; token: string; rest: string } {
  const [, name, token, rest = ''] = PARTS.exec(url) ?? [];
  if (!name || !token) throw noSuchProxy();
  return { name, token, rest };
}

function mayClimb(path: string, decodings = 0): boolean {
  const decoded = path.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return CLIMBS.test(path) || (decoded !== path && (decodings === MAX_DECODINGS || mayClimb(decoded, decodings + 1)));
}

export function pathUnder({ pathname }: URL, rest: string): string {
  if (mayClimb(rest.split('?', 1)[0]!))
    throw new RowgateError('invalid_path', 'A proxied path cannot have ".." in it.');
  return (rest.startsWith('/') ? pathname.replace(/\/+$/, '') : pathname) + rest;
}
