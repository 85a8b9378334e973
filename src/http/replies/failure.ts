/**
 * Finds the failure that the body of a 2xx reports. A success that is taken for a failure would be sent again by the
 * next retry of failed rows, so where the signs disagree, the reply is a success.
 */
import { isRecord, type Values } from '../../plugin/values';
import { plainName, valuesUnder } from './complaint';

export interface Failure {
  /** The part of the body that has the API's words. */
  error: unknown;
  /** The body holds data as well. Some of the work may be done, so it is never taken for a refusal. */
  hasData: boolean;
  /** The HTTP status that the error gives as its code. */
  status?: number;
}

const DATA_KEYS = ['data', 'result', 'results'];
const ID_KEYS = ['id', 'sid', 'uuid', 'jobid'];
const ERROR_KEYS = ['error', 'errors', 'errormessage'];

const FAILED = /^(error|fail|failed|failure|over_query_limit)$/i;
const SUCCEEDED = /^(ok|success|successful|succeeded)$/i;
/** Many APIs fill their error's place in every reply, and write one of these in it when all is well. */
const NO_ERROR = /^(ok|success(ful(ly)?)?|succeeded|none|null|false|no|no[ _-]?errors?|-|0+|20[0-4])[.!]?$/i;

const MAX_DEPTH = 8;

const says = (value: unknown, words: RegExp) =>
  ['string', 'number', 'boolean'].includes(typeof value) && words.test(String(value).trim());

/** `false`, 0, null, blank text, any of `words`, and lists or objects of only those. */
function isEmpty(value: unknown, words: RegExp, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return !value || says(value, /^$/) || says(value, words);
  return depth < MAX_DEPTH && Object.values(value).every((item) => isEmpty(item, words, depth + 1));
}

/** By plain name, so that `errorMessage` and XML's `ErrorMessage` are both `errormessage`. */
function fieldsOf(value: unknown): Map<string, unknown> {
  return new Map(Object.entries(isRecord(value) ? value : {}).map(([key, item]) => [plainName(key), item]));
}

/** The `id` of JSON-RPC only repeats the request's. Its first version has these three keys, and no `jsonrpc`. */
const isJsonRpc = (top: Map<string, unknown>) =>
  top.has('jsonrpc') || (top.size === 3 && ['id', 'result', 'error'].every((key) => top.has(key)));

/** A record, such as a job's, may tell of an error although the call that fetched or made it has succeeded. */
function holdsRecord(top: Map<string, unknown>, isOfRow: boolean): boolean {
  const keys = isOfRow || isJsonRpc(top) ? DATA_KEYS : [...DATA_KEYS, ...ID_KEYS];
  // A checker's `errors` are the answer that was asked for.
  const isCheckResult = typeof (top.get('valid') ?? top.get('isvalid')) === 'boolean';
  return isCheckResult || keys.some((key) => !isEmpty(top.get(key), FAILED));
}

/** Shopify also has `customerUserErrors` and the like. */
function userErrorsIn({ data }: Values): unknown[] {
  const mutations = isRecord(data) ? Object.values(data).filter(isRecord) : [];
  return valuesUnder(mutations, /usererrors$/).filter((error) => !isEmpty(error, NO_ERROR));
}

/** `isOfRow`: the body is one row's result in a batch, where an `id` only says which row has failed. */
export function failureIn(body: unknown, isOfRow = false): Failure | undefined {
  if (!isRecord(body)) return undefined;
  const userErrors = userErrorsIn(body);
  if (userErrors.length > 0) return { error: { errors: userErrors }, hasData: true };

  const top = fieldsOf(body);
  const error = fieldsOf(top.get('error'));
  const flagSays = (words: RegExp) => says(top.get('ok'), words) || says(top.get('success'), words);
  const hasError =
    !says(error.get('code') ?? top.get('errorcode'), NO_ERROR) &&
    ERROR_KEYS.some((key) => !isEmpty(top.get(key), NO_ERROR));
  const isDenied = flagSays(/^false$/i);
  if (!isDenied && !hasError && !says(top.get('status'), FAILED)) return undefined;

  const hasData = holdsRecord(top, isOfRow);
  if (!isDenied && (hasData || flagSays(/^(true|1)$/i) || says(top.get('status'), SUCCEEDED))) return undefined;
  const code = ['code', 'status', 'statuscode'].map((key) => error.get(key)).find((code) => says(code, /^[45]\d\d$/));
  return { error: body, hasData, status: hasData || !code ? undefined : Number(code) };
}

/** Such as `errors`, `numErrors`, `failed_count` and `UnprocessedItems`. */
const FAILED_ROWS_KEY =
  /^(num|total|has)?(errors?|failed|failures?|rejected|unprocessed)(put|entry|records?|items|rows)?(count)?$/;

/** Whether the reply to a batch has any sign that rows have failed, even beside data or inside a list. */
export function tellsOfFailedRows(body: unknown, depth = 0): boolean {
  if (Array.isArray(body)) return body.some((item) => failureIn(item, true) || hasFailedStatus(item));
  return [...fieldsOf(body)].some(
    ([key, value]) =>
      (FAILED_ROWS_KEY.test(key) && !isEmpty(value, NO_ERROR)) || (depth < 2 && tellsOfFailedRows(value, depth + 1)),
  );
}

const hasFailedStatus = (result: unknown) => isRecord(result) && says(result.status, /^[45]\d\d$/);
