/** Finds each row's entry in the lists of a batch's reply. It judges nothing. */
import { readPath } from '../../src/plugin/references';
import { toText } from '../../src/plugin/values';
import type { BatchInputs } from './batch-inputs';

export interface Entries {
  /** By a row's place in the batch. A reply may list a row more than once. */
  results: Map<number, unknown[]>;
  errors: Map<number, unknown>;
  /** How many results the reply lists, of whichever rows. Undefined if it has no list of them. */
  resultsListed?: number;
  hasErrorList: boolean;
  /** A failure names no row of the batch, so it may be any row's. */
  hasStrayError: boolean;
}

/** The form in which names of rows are compared. */
export const plainId = (id: unknown) => toText(id).trim().toLowerCase();

const isList = (value: unknown): value is unknown[] => Array.isArray(value);

/** An entry that is just a text or a number is itself the name. */
const namesIn = (entry: unknown, path: string) => [typeof entry === 'object' ? readPath(entry, path) : entry].flat();

/** `ids` are the rows' names, as `plainId` gives them. The bare list of a refusal is of its errors, not of results. */
export function entriesIn(json: unknown, inputs: BatchInputs, ids: string[], isAccepted: boolean): Entries {
  const { batch_results, batch_errors, batch_result_id, batch_error_id = '' } = inputs;
  const places = new Map(ids.map((id, place) => [id, place]));
  const placesOf = (entry: unknown, path: string) =>
    namesIn(entry, path).flatMap((id) => places.get(plainId(id)) ?? []);

  const errorList = batch_errors === undefined ? undefined : readPath(json, batch_errors);
  const found: Entries = {
    results: new Map(),
    errors: new Map(),
    hasErrorList: isList(errorList),
    hasStrayError: false,
  };
  for (const error of isList(errorList) ? errorList : []) {
    const named = placesOf(error, batch_error_id);
    if (named.length === 0) found.hasStrayError = true;
    for (const place of named) if (!found.errors.has(place)) found.errors.set(place, error);
  }

  const named = batch_results === undefined ? undefined : [batch_results].flat().map((path) => readPath(json, path));
  const lists = (named ?? (isAccepted ? [json] : [])).filter(isList);
  if (lists.length === 0) return found;
  const results = lists.flat();
  found.resultsListed = results.length;
  if (batch_result_id !== undefined) {
    for (const result of results) {
      for (const place of placesOf(result, batch_result_id)) {
        if (!found.results.get(place)?.push(result)) found.results.set(place, [result]);
      }
    }
    return found;
  }
  const all = [...ids.keys()];
  const owners = [all, all.filter((place) => !found.errors.has(place))].find(({ length }) => length === results.length);
  owners?.forEach((place, index) => found.results.set(place, [results[index]]));
  return found;
}
