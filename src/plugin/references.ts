import { RowgateError, show } from './errors';
import { slug } from './slug';
import { isRecord, mapStrings, own, toText, type Values } from './values';

/** `{{input.user.id}}` has the source `input` and the path `user`, `id`. */
export interface Reference {
  text: string;
  source: string;
  path: string[];
}

export type TemplatePart = string | Reference;

/** What references can read: `input` (by slug) and the outputs of each earlier step (by step id). */
export type Scope = Record<string, Values>;

export type Lookup = (reference: Reference) => unknown;

const MAX_TEXT_LENGTH = 10_000_000;
const REFERENCE = /(\{\{[^{}]*\}\})/;
const BARE_PATH = /^(\.[^.{}]+)+$/;

export function parseTemplate(template: string): TemplatePart[] {
  const parts = template.split(REFERENCE).map((text, index) => {
    if (index % 2 === 0) return text;
    const [source = '', ...path] = text.slice(2, -2).trim().split('.');
    return { text, source, path };
  });
  return parts.filter((part) => part !== '');
}

/** In a key and in a condition's variable, `.user.id` is short for `{{input.user.id}}`. */
export function expandPath(template: string): string {
  return BARE_PATH.test(template) ? `{{input${template}}}` : template;
}

/** The references in the strings of a JSON value, at any depth. */
export function referencesIn(value: unknown): Reference[] {
  const found: Reference[] = [];
  mapStrings(value, (text) => found.push(...parseTemplate(text).filter((part) => typeof part !== 'string')));
  return found;
}

/** The first name of a path may itself hold dots (an output called `@odata.count`), so the whole path is tried first. */
export function lookupIn(scope: Scope): Lookup {
  return ({ source, path }) => {
    const values = own(scope, source);
    if (!values || path.length === 0) return undefined;
    const read = (name: string) => own(values, source === 'input' ? slug(name) : name);
    const [first = '', ...rest] = path;
    if (rest.length === 0) return read(first);
    return rest.reduce(field, read(first)) ?? (source === 'input' ? undefined : read(path.join('.')));
  };
}

function field(value: unknown, name: string): unknown {
  if (Array.isArray(value)) return /^\d+$/.test(name) ? value[Number(name)] : undefined;
  return isRecord(value) ? own(value, name) : undefined;
}

/** Fills a template in one pass, so that a value is never read as a reference itself. */
export function resolveText(template: string, lookup: Lookup): string {
  let text = '';
  for (const part of parseTemplate(template)) {
    text += typeof part === 'string' ? part : toText(lookup(part));
    if (text.length > MAX_TEXT_LENGTH) {
      throw new RowgateError(
        'too_large',
        `${show(template)} comes to more than ${MAX_TEXT_LENGTH} characters for this row.`,
      );
    }
  }
  return text;
}

/** Like `resolveText`, but a template that is exactly one reference keeps the value's JSON type. */
export function resolveValue(template: string, lookup: Lookup): unknown {
  const [only, ...rest] = parseTemplate(template);
  if (typeof only === 'object' && rest.length === 0) return lookup(only) ?? '';
  return resolveText(template, lookup);
}
