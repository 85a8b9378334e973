import { RowgateError, show } from './errors';
import { numberOrText } from './long-numbers';
import { REFERENCE_TYPES, type ReadNumber, type TypeName } from './reference-types';
import { slug } from './slug';
import { isRecord, mapStrings, own, toText, type Values } from './values';

/** `{{input.user.id}}` has the source `input` and the path `user`, `id`. */
export interface Reference {
  text: string;
  source: string;
  path: string[];
  /** Of `{{secret.TOKENS[input.tenant]}}`: the reference in the brackets, whose value names the entry to read. */
  entry?: Reference;
  /** Asked for with `| number`. It applies only where the reference is a whole string. */
  type?: TypeName;
  /** Of `{{12345678901234567890 | number}}`, which reads nothing: see long-numbers.ts. */
  digits?: string;
  /** Why it is no reference, though it starts like one. Completes the sentence "<text> …". */
  flaw?: string;
}

export type TemplatePart = string | Reference;

/** What references can read: `input` (by slug) and the outputs of each earlier step (by step id). */
export type Scope = Record<string, Values>;

export type Lookup = (reference: Reference) => unknown;

const MAX_TEXT_LENGTH = 10_000_000;
/** The escape for two braces, a reference, or a `{{` that starts neither. */
const BRACES = /(\{\{\{\{|\{\{[^{}]*\}\}|\{\{(?!\{)[^{}]*)/;
const BARE_PATH = /^(\.[^.{}]+)+$/;
const SECRET_ENTRY = /^secret\.([^[\]]+)\[\s*((?!secret\.)[\w-]+\.[^[\]]+)\]$/;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

/** The output that is a call's whole reply. A reply that is an object is stored only once, as the other outputs. */
export const WHOLE_REPLY = 'response_body';
export const BRACES_HINT = 'To send two braces as text, write {{{{';

/** What a name reads. Undefined if it is a secret's, and has brackets that name no entry. */
function targetOf(name: string): Pick<Reference, 'source' | 'path' | 'entry'> | undefined {
  const [source = '', ...path] = name.split('.');
  if (source !== 'secret' || !/[[\]]/.test(name)) return { source, path };
  const [, secret, inner] = SECRET_ENTRY.exec(name) ?? [];
  if (!secret || !inner) return undefined;
  return { source, path: secret.split('.'), entry: parseBraces(`{{${inner.trim()}}}`) as Reference };
}

function parseBraces(text: string): TemplatePart {
  if (text === '{{{{') return '{{';
  const flawed = (flaw: string) => ({ text, source: '', path: [], flaw: `${flaw}. ${BRACES_HINT}` });
  if (!text.endsWith('}}')) return flawed('is not closed by }} before the next brace or the end');

  const [name = '', ...types] = text
    .slice(2, -2)
    .split('|')
    .map((part) => part.trim());
  const target = targetOf(name);
  if (!target) return flawed('must name its entry by a column or an output, as {{secret.TOKENS[input.tenant]}} does');
  if (types.length === 0) return { text, ...target };
  const type = types.join('|');
  if (!own(REFERENCE_TYPES, type)) {
    return flawed(`asks for a type that is not one of ${Object.keys(REFERENCE_TYPES).join(', ')}`);
  }
  return { text, ...target, type: type as TypeName, ...(NUMBER.test(name) && { digits: name }) };
}

export function parseTemplate(template: string): TemplatePart[] {
  const parts = template.split(BRACES).map((text, index) => (index % 2 === 0 ? text : parseBraces(text)));
  return parts.filter((part) => part !== '');
}

/** In a key and in a condition's variable, `.user.id` is short for `{{input.user.id}}`. */
export function expandPath(template: string): string {
  return BARE_PATH.test(template) ? `{{input${template}}}` : template;
}

/** The references in the strings of a JSON value, at any depth. One that names a secret's entry follows that secret. */
export function referencesIn(value: unknown): Reference[] {
  const found: Reference[] = [];
  mapStrings(value, (text) => found.push(...parseTemplate(text).filter((part) => typeof part !== 'string')));
  return found.filter(({ digits }) => digits === undefined).flatMap((one) => (one.entry ? [one, one.entry] : one));
}

/** The slugs of the inputs that a step's settings refer to. */
export const inputsReadBy = (settings: unknown): string[] =>
  referencesIn(mapStrings(settings, expandPath)).flatMap(({ source, path: [name] }) =>
    source === 'input' && name !== undefined ? slug(name) : [],
  );

/** A secret, or a text of the step's OAuth token. No row chooses its value, and no preview or error shows it. */
export const isFromSettings = ({ source }: Reference) => source === 'secret' || source === 'oauth';

export function lookupIn(scope: Scope): Lookup {
  return ({ source, path }) => {
    const values = own(scope, source);
    const [first, ...rest] = path;
    if (!values || first === undefined) return undefined;
    if (source === 'input') return readPath(values, [slug(first), ...rest].join('.'));
    return readOutput(values, path.join('.'));
  };
}

export function readOutput(outputs: Values, path: string): unknown {
  const isWhole = path.startsWith(WHOLE_REPLY) && !Object.hasOwn(outputs, WHOLE_REPLY);
  return readPath(isWhole ? { ...outputs, [WHOLE_REPLY]: outputs } : outputs, path);
}

/** The value at a path such as `choices.0.text`. A key may itself hold dots, as `System.Title` does. */
export function readPath(value: unknown, path: string): unknown {
  const dot = path.indexOf('.');
  if (dot < 0 || typeof value !== 'object' || value === null) return field(value, path);
  const under = (key: string) =>
    key === path ? field(value, key) : readPath(field(value, key), path.slice(key.length + 1));

  const plain = under(path.slice(0, dot));
  if ((plain !== undefined && plain !== null) || Array.isArray(value)) return plain;
  const isStart = (key: string) => key.length > dot && path.startsWith(key) && (path[key.length] ?? '.') === '.';
  const dotted = Object.keys(value).filter(isStart).map(under);
  return [...dotted, plain].find((found) => found !== undefined);
}

/** `errors[0]` is the first item of `errors`, unless a key is spelled just so. */
function field(value: unknown, name: string): unknown {
  const found = item(value, name);
  if (found !== undefined || !name.endsWith(']')) return found;
  return name
    .split(/[[\]]/)
    .filter((key) => key !== '')
    .reduce(item, value);
}

function item(value: unknown, name: string): unknown {
  if (Array.isArray(value)) return /^\d+$/.test(name) ? value[Number(name)] : undefined;
  return isRecord(value) ? own(value, name) : undefined;
}

export function valueOf(reference: Reference, lookup: Lookup): unknown {
  if (reference.flaw) throw new RowgateError('invalid_value', `${show(reference.text)} ${reference.flaw}.`);
  return reference.digits ?? lookup(reference);
}

function typedValueOf(reference: Reference, type: TypeName, lookup: Lookup, readNumber: ReadNumber): unknown {
  const value = valueOf(reference, lookup) ?? '';
  if (type !== 'text' && typeof value === 'string' && value.trim() === '') return null;
  const typed = REFERENCE_TYPES[type].read(value, readNumber);
  if (typed !== undefined) return typed;
  const got = isFromSettings(reference) ? '' : `; got ${show(value)}`;
  throw new RowgateError('invalid_value', `${reference.text} must be ${REFERENCE_TYPES[type].rule}${got}.`);
}

const onlyReference = ([only, ...rest]: TemplatePart[]) =>
  typeof only === 'object' && rest.length === 0 ? only : undefined;

/**
 * Whether a template is one reference to a path that the row's JSON input, or an earlier step's reply, does not have.
 * A blank input is an empty value. So is an output of a step that was skipped or failed, and any that asks for text.
 */
export function isAbsent(template: string, lookup: Lookup): boolean {
  const only = onlyReference(parseTemplate(template));
  if (!only || only.type === 'text' || valueOf(only, lookup) !== undefined) return false;
  if (only.source === 'input') return only.path.length > 1;
  return !isFromSettings(only) && lookup({ ...only, path: [WHOLE_REPLY] }) !== undefined;
}

/** Fills a template in one pass, so that a value is never read as a reference itself. */
export function resolveText(template: string, lookup: Lookup): string {
  const parts = parseTemplate(template);
  const only = onlyReference(parts);
  if (only?.type) {
    const typed = typedValueOf(only, only.type, lookup, String);
    // JSON is checked, and then left as it was written.
    if (only.type !== 'json') return toText(typed);
  }

  let text = '';
  for (const part of parts) {
    text += typeof part === 'string' ? part : toText(valueOf(part, lookup));
    if (text.length > MAX_TEXT_LENGTH) {
      throw new RowgateError(
        'too_large',
        `${show(template)} comes to more than ${MAX_TEXT_LENGTH} characters for this row.`,
      );
    }
  }
  return text;
}

/** Like `resolveText`, but a template that is exactly one reference has the type that it asks for, or else its value's. */
export function resolveValue(template: string, lookup: Lookup, readNumber: ReadNumber = numberOrText): unknown {
  const only = onlyReference(parseTemplate(template));
  if (!only) return resolveText(template, lookup);
  return only.type ? typedValueOf(only, only.type, lookup, readNumber) : (valueOf(only, lookup) ?? '');
}
