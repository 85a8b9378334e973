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
const CODE_KEYS = /^(error|(error)?(code|type|reason|status))$/;
const MESSAGE_KEYS = /^(errors?|info|title|(error)?(message|msg|description|detail))$/;
/** What may stand around an error without being data. */
const ENVELOPE_KEYS =
  /^(ok|success|type|status(code)?|code|reason|message|msg|description|error\w*|extensions|parameters|warnings?|retry\w*|(request|trace|correlation|account)id|timestamp|documentationurl|responsemetadata|servedby)$/;
const FAILED_STATUS = /^(error|fail|failed|failure|over_query_limit)$/i;

const MAX_DEPTH = 4;
const MAX_ITEMS = 20;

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
    messages: messages.map((message) => message.trim()).filter(Boolean),
  };
}

/** GraphQL writes "no data" as `null`, or as a null for each field that was asked for. */
function isBlank(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return value === null || value === undefined || value === '';
  return depth < MAX_DEPTH && Object.values(value).every((item) => isBlank(item, depth + 1));
}

const saysNotOk = (body: Values) => body.ok === false || body.success === false;

/** Whether the body of a success is an error and nothing else. A record that holds an error, such as a job's, is not. */
export function isBareError(body: unknown): boolean {
  if (!isRecord(body)) return false;
  const hasError =
    saysNotOk(body) ||
    (typeof body.status === 'string' && FAILED_STATUS.test(body.status)) ||
    [body.error, body.errors, body.error_message].some((error) => error && !isBlank(error));
  if (!hasError || body.ok === true || body.success === true) return false;
  return Object.entries(body).every(([key, value]) => isBlank(value) || ENVELOPE_KEYS.test(plainName(key)));
}

/** The words in which the body of a success plainly reports a failure: `''` if it has none, undefined if all is well. */
export function failureIn(body: unknown): string | undefined {
  if (!isRecord(body) || !(saysNotOk(body) || isBareError(body))) return undefined;
  return [...new Set(complaintIn(body).messages)].join('; ');
}
