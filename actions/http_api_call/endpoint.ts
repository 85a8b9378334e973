/** Fills in `endpoint` so that row text cannot change the shape of the URL. */
import { RowgateError, show } from '../../src/plugin/errors';
import {
  parseTemplate,
  isFromSettings,
  resolveText,
  valueOf,
  type Lookup,
  type TemplatePart,
} from '../../src/plugin/references';
import { toText } from '../../src/plugin/values';

const IN_AUTHORITY = /^https?:[/\\]*[^/\\?#]*$/i;
const DOT_SEGMENT = /[/\\](\.|%2e){1,2}(?=[/\\]|$)/gi;

export const percentEncode = (text: string) => encodeURIComponent(text.toWellFormed());

function httpUrl(text: string): URL | undefined {
  return /^https?:\/\/[^/\\]/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** One that starts with a reference can be judged only with a row. */
export function isEndpointTemplate(template: string): boolean {
  if (typeof parseTemplate(template)[0] === 'object') return true;
  return ['a', '1'].some((sample) => httpUrl(resolveText(template, () => sample)));
}

function refuse(cause: string): never {
  throw new RowgateError('invalid_endpoint', `endpoint cannot be called for this row: ${cause}`);
}

export interface Endpoint {
  url: URL;
  /** Row data chose some of the host or the port. The host must then be a public one. */
  isHostFromRow: boolean;
  /** The end of the host's name that no row can change, such as `.myshopify.com`. A whole name has a dot before it. */
  typedHostEnd: string;
}

/** Stands for row text in a host. No URL can hold it there. */
const FROM_ROW = '<';

export function resolveEndpoint({ endpoint, method }: { endpoint: string; method: string }, lookup: Lookup): Endpoint {
  const parts = parseTemplate(endpoint);
  let text = '';
  let withoutRowText = '';
  let typed = '';
  let isHostFromRow = false;
  /** The references that gave nothing, by the number of their segment. */
  const empties = new Map<number, string>();

  parts.forEach((part, index) => {
    const value = typeof part === 'string' ? part : toText(valueOf(part, lookup));
    const rest = parts.slice(index + 1);
    const namesHost = text === '' || (IN_AUTHORITY.test(text) && !isUserInfo(rest));
    if (typeof part === 'string' || (namesHost && isFromSettings(part))) {
      text += value;
      withoutRowText += value;
      typed += value;
    } else if (namesHost) {
      const piece = text === '' ? urlStart(value.trim(), rest) : hostPiece(value.trim(), text);
      isHostFromRow = true;
      typed += text === '' ? `//${FROM_ROW}` : FROM_ROW;
      text += piece;
      withoutRowText += piece;
    } else {
      text += percentEncode(value);
      withoutRowText += 'x';
      typed += FROM_ROW;
      if (value === '' && !/[?#]/.test(text)) empties.set(segmentsOf(text).length - 1, part.text);
    }
  });

  const segments = segmentsOf(text);
  for (const [index, reference] of empties) {
    // `POST /items/` creates an item, but `DELETE /items/` may delete them all.
    if (segments[index] !== '' || (method === 'POST' && index === segments.length - 1)) continue;
    const cause = `${reference} is empty for this row, so the ${method} would have gone to another path`;
    throw new RowgateError('empty_path_segment', `empty_path_segment: ${cause}.`);
  }

  // URL parsers resolve `..` even when it is percent-encoded.
  const dotSegments = (url: string) => url.split(/[?#]/, 1)[0]?.match(DOT_SEGMENT)?.length;
  if (dotSegments(text) !== dotSegments(withoutRowText)) refuse('a value of "." or ".." would change its path.');
  const url = httpUrl(text) ?? refuse('it does not come out as an http:// or https:// URL.');
  const typedHost = (segmentsOf(typed)[2] ?? '').replace(/^.*@/s, '').replace(/:[^\]]*$/, '');
  return { url, isHostFromRow, typedHostEnd: `.${typedHost}`.toLowerCase().split(FROM_ROW).at(-1) ?? '' };
}

const segmentsOf = (url: string) => url.replace(/[?#].*/s, '').split(/[/\\]/);

function isUserInfo(rest: TemplatePart[]): boolean {
  return /^[^/\\?#]*@/.test(rest.filter((part) => typeof part === 'string').join(''));
}

function urlStart(value: string, rest: TemplatePart[]): string {
  const swallowsRest = rest.length > 0 && /[?#]/.test(value);
  if (swallowsRest || !httpUrl(value)) refuse(`${show(value)} is not an http:// or https:// URL to start from.`);
  return value;
}

/** A value that starts a label may be a whole host. One that continues a typed label may not add a domain to it. */
function hostPiece(value: string, before: string): string {
  const allowed = /[/.@]$/.test(before) ? /^[\p{L}\p{N}_.:[\]-]+$/u : /^[\p{L}\p{N}_-]*$/u;
  return allowed.test(value) ? value : refuse(`${show(value)} cannot be part of its host.`);
}
