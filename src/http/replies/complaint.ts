/** Finds what a body says went wrong. It reads only where APIs put their errors, and never inside a record. */
import { isRecord, type Values } from '../../plugin/values';

export interface Complaint {
  /** The objects that describe the error. */
  parts: Values[];
  /** In the form that `plainName` gives. */
  codes: string[];
  messages: string[];
}

/** `RATE_LIMITED`, `rateLimited` and `com.example#rate-limited` are one name. */
export const plainName = (name: string) =>
  name
    .slice(name.lastIndexOf('#') + 1)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');

const NESTING_KEYS = /^(errors?|details?|extensions|parameters)$/;
const CODE_KEYS = /^(error|(error)?(code|type|reason|status|name))$/;
const MESSAGE_KEYS = /^(errors?|info|title|(error)?(message|msg|description|detail))$/;

const MAX_DEPTH = 4;
const MAX_ITEMS = 20;
const MAX_MESSAGE_CHARACTERS = 2000;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value.slice(0, MAX_ITEMS) : [value]);

/** The values under those keys of the objects whose plain names fit. */
export function valuesUnder(parts: Values[], keys: RegExp): unknown[] {
  return parts.flatMap((part) =>
    Object.keys(part)
      .filter((key) => keys.test(plainName(key)))
      .flatMap((key) => listOf(part[key])),
  );
}

function partsOf(values: unknown[], depth = 0): Values[] {
  const parts = values.filter(isRecord).slice(0, MAX_ITEMS);
  if (parts.length === 0 || depth === MAX_DEPTH) return parts;
  return [...parts, ...partsOf(valuesUnder(parts, NESTING_KEYS), depth + 1)];
}

/** `body` is parsed JSON, or else the text. */
export function complaintIn(body: unknown): Complaint {
  const parts = partsOf(listOf(body));
  const codes = valuesUnder(parts, CODE_KEYS).filter((code) => typeof code === 'string' || typeof code === 'number');
  const messages = [body, ...valuesUnder(parts, MESSAGE_KEYS)].filter((message) => typeof message === 'string');
  return {
    parts,
    codes: codes.map((code) => plainName(String(code))),
    messages: messages
      .map((message) => message.trim().slice(0, MAX_MESSAGE_CHARACTERS))
      .filter(Boolean)
      .slice(0, MAX_ITEMS),
  };
}
