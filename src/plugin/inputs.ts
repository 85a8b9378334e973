/** How an action declares an input. The schema, validation, the catalogue and the page's forms all derive from it. */
import type { Problem } from './errors';
import { expandPath, referencesIn, type Reference } from './references';
import { MAX_NAME_LENGTH, toBoolean, type Values } from './values';

export interface InputKind {
  /** What a form shows. A `number` is sent quoted. */
  type:
    | 'number'
    | 'string'
    | 'select'
    | 'boolean'
    | 'list'
    | 'pairs'
    | 'json_pairs'
    | 'conditions'
    | 'json'
    | 'reply_rules'
    | 'oauth'
    | 'picks';
  /** Completes the sentence "<name> must be …". */
  rule: string;
  /** JSON Schema of the clean value. */
  schema: Values;
  options?: { value: string; label: string }[];
  /** Turns an ordinary spelling into the stored one. What it cannot read it returns as it is, for the schema to refuse. */
  clean?(value: unknown): unknown;
  /** Rules beyond the schema. Sees only values that passed it. */
  check?(field: string, value: unknown): Problem[];
  /** Present if the input takes references. */
  references?(value: unknown): Reference[];
}

export interface InputDefinition extends InputKind {
  label: string;
  description: string;
  required?: boolean;
  /** A required input may be left unset while the named input is set. */
  unless?: string;
  /** A required input's default is stored; an optional one's is only shown. */
  default?: string;
  example?: string;
  /** Not changed when the named input, which has a value already, is dropped from the same body. */
  changesWith?: string;
  /** An unresolved reference is refused here, not warned about. */
  mustResolve?: boolean;
  /** Cannot change while rows wait at the step. */
  fixedWhileWaiting?: boolean;
  /** Its value must be the name of a shared limit that exists. */
  namesSharedLimit?: boolean;
}

/** Lifts a cleaner of text into one that leaves other values alone. */
export const cleaningText = (clean: (text: string) => unknown) => (value: unknown) =>
  typeof value === 'string' ? (clean(value) ?? value) : value;

export const countKind: InputKind = {
  type: 'number',
  rule: 'a quoted whole number from "1" to "999999999"',
  schema: { type: 'string', pattern: '^[1-9][0-9]{0,8}$' },
};

export const booleanKind: InputKind = {
  type: 'boolean',
  rule: 'true or false',
  schema: { type: 'boolean' },
  clean: cleaningText(toBoolean),
};

export const keyKind: InputKind = {
  type: 'string',
  rule: `text of at most ${MAX_NAME_LENGTH} characters`,
  schema: { type: 'string', minLength: 1, maxLength: MAX_NAME_LENGTH },
  references: (value) => referencesIn(expandPath(value as string)),
};

/** One of a few values, accepted in any letter case. `labels` maps each value to what a form shows. */
export function selectKind(labels: Record<string, string>): InputKind {
  const values = Object.keys(labels);
  return {
    type: 'select',
    rule: `one of ${values.join(', ')}`,
    schema: { type: 'string', enum: values },
    options: Object.entries(labels).map(([value, label]) => ({ value, label })),
    clean: cleaningText((text) => values.find((value) => value.toLowerCase() === text.toLowerCase())),
  };
}
