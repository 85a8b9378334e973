/** Fills in the body for one row, and writes it as JSON or as a form. */
import { LosslessNumber } from 'lossless-json';
import { RowgateError, show } from '../../src/plugin/errors';
import { isAbsent, resolveValue, type Lookup } from '../../src/plugin/references';
import { isRecord, type Values } from '../../src/plugin/values';
import type { HttpInputs } from './inputs';

type Entry = [name: string, value: unknown];

const FORM = 'application/x-www-form-urlencoded';

export const withIndex =
  (lookup: Lookup, index: number): Lookup =>
  (reference) =>
    reference.source === 'batch' ? index : lookup(reference);

/** One row's part of a batch. */
export const buildItem = (inputs: HttpInputs, lookup: Lookup, index: number) =>
  filler(inputs, withIndex(lookup, index)).fill(inputs.batch_item);

/** Walks what was typed, not what was filled in: an object that comes from the row is sent as it is. */
function filler({ omit_empty }: HttpInputs, lookup: Lookup) {
  const fill = (typed: unknown): unknown => {
    if (typeof typed === 'string') return resolveValue(typed, lookup, (digits) => new LosslessNumber(digits));
    if (Array.isArray(typed)) return typed.map(fill);
    return isRecord(typed) ? Object.fromEntries(fillAll(Object.entries(typed))) : typed;
  };
  const fillAll = (entries: Entry[]) =>
    entries.flatMap(([name, typed]): Entry[] => {
      const value = fill(typed);
      // A null that was typed is meant: it clears a field at the destination.
      const isEmpty = value === '' || (value === null && typed !== null);
      // The path may be mistyped, and an empty value would then blank the field for every row.
      const isLeftOut = isEmpty && (omit_empty || (typeof typed === 'string' && isAbsent(typed, lookup)));
      return isLeftOut ? [] : [[name, value]];
    });
  return { fill, fillAll };
}

/** `items` are those of a batch. They go in as values, so nothing in them is read as a reference or as JSON. */
export function buildBody(
  inputs: HttpInputs,
  lookup: Lookup,
  items?: unknown[],
): { text: string; contentType: string } | undefined {
  const { body = [], body_json, body_format = 'json' } = inputs;
  if (!body_json && body.length === 0) return items && { text: asJson(items), contentType: 'application/json' };

  const { fill, fillAll } = filler(
    inputs,
    items ? (found) => (found.source === 'batch' ? items : lookup(found)) : lookup,
  );
  const entries = () => fillAll(body_json ? Object.entries(body_json) : body.map(({ name, value }) => [name, value]));

  if (body_format === 'json') {
    return {
      text: asJson(body_json ? fill(body_json) : Object.fromEntries(entries())),
      contentType: 'application/json',
    };
  }
  const isNested = body_format === 'form_nested';
  const fields = isNested ? entries().flatMap(flatten) : entries();
  return { text: fields.map((field) => formField(field, isNested)).join('&'), contentType: FORM };
}

/** lossless-json would take any object with the key `isLosslessNumber` for a number, and a row can hold such a one. */
export function asJson(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (value instanceof LosslessNumber) return value.value;
  if (Array.isArray(value)) return `[${value.map(asJson).join()}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${asJson(field)}`).join()}}`;
}

/** Gives `a[b][0]` for each value inside `a`. */
function flatten([name, value]: Entry): Entry[] {
  if (typeof value !== 'object' || value === null || value instanceof LosslessNumber) return [[name, value]];
  return Object.entries(value as Values).flatMap(([key, item]) => {
    if (!/[[\]]/.test(key)) return flatten([`${name}[${key}]`, item]);
    throw new RowgateError(
      'invalid_value',
      `The key ${show(key)} in ${name} has a bracket, which a nested form cannot send.`,
    );
  });
}

function formField([name, value]: Entry, keepsBrackets: boolean): string {
  const text = typeof value === 'string' ? value : value === null ? '' : asJson(value);
  const field = new URLSearchParams([[name, text]]).toString();
  return keepsBrackets ? field.replace(/^[^=]*/, (key) => key.replace(/%5[BD]/g, decodeURIComponent)) : field;
}
