/** What a click in a sample reply means for a batch's paths, and which rows the sample is about. */
import { readPath } from '../../plugin/references';
import { asText } from '../format';
import { isBranch } from './sample';

export type Inputs = Record<string, unknown>;
export type PathName = 'batch_results' | 'batch_result_id' | 'batch_errors' | 'batch_error_id';

const ROWS_IF_UNKNOWN = 3;
const MOST_ROWS = 1000;

/** Several lists of results are typed with commas. */
const pathsIn = (value: unknown): string[] =>
  (Array.isArray(value) ? (value as string[]) : asText(value ?? '').split(','))
    .map((path) => path.trim())
    .filter(Boolean);

/** The lists whose entries have a name. With no list of results, the reply may itself be one, whose path is empty. */
function listsFor(name: PathName, inputs: Inputs): string[] {
  if (name === 'batch_error_id') return pathsIn(inputs.batch_errors);
  const lists = pathsIn(inputs.batch_results);
  return lists.length > 0 ? lists : [''];
}

function entriesAt(sample: unknown, list: string): unknown[] {
  const found = list === '' ? sample : readPath(sample, list);
  return Array.isArray(found) ? found : [];
}

/** The path that a line of the sample gives this input, or undefined if the line is of the wrong kind. */
export function pathFor(name: PathName, line: string[], sample: unknown, inputs: Inputs): string | undefined {
  const path = line.join('.');
  const value = readPath(sample, path);
  if (name === 'batch_results' || name === 'batch_errors') return Array.isArray(value) ? path : undefined;
  if ([value].flat().some(isBranch)) return undefined;
  for (const list of listsFor(name, inputs)) {
    const depth = list === '' ? 0 : list.split('.').length;
    if (line.slice(0, depth).join('.') !== list || entriesAt(sample, list).length === 0) continue;
    const inEntry = line.slice(depth + 1);
    // One failure may name several rows, so a click on one of those names means their list.
    if (inEntry.length > 1 && Array.isArray(readPath(sample, line.slice(0, -1).join('.')))) inEntry.pop();
    if (inEntry.length > 0) return inEntry.join('.');
  }
  return undefined;
}

export const hasPath = (name: PathName, path: string | undefined, inputs: Inputs): boolean =>
  path !== undefined && pathsIn(inputs[name]).includes(path);

/** A second click takes a path back. Only results can be in several lists. */
export function toggled(name: PathName, path: string, inputs: Inputs): string | string[] {
  const others = name === 'batch_results' ? pathsIn(inputs[name]).filter((other) => other !== path) : [];
  const paths = hasPath(name, path, inputs) ? others : [...others, path];
  return paths.length > 1 ? paths : (paths[0] ?? '');
}

/** A sample seldom comes from the sheet's own rows, so its rows are taken to be those that it tells of. */
export function rowsIn(sample: unknown, inputs: Inputs): string[] {
  const [results, errors] = (['batch_result_id', 'batch_error_id'] as const).map((name) => {
    const entries = listsFor(name, inputs).flatMap((list) => entriesAt(sample, list));
    const [path] = pathsIn(inputs[name]);
    const names = path ? entries.flatMap((entry) => (isBranch(entry) ? readPath(entry, path) : entry) ?? []) : [];
    return { count: Math.max(entries.length, names.length), names: names.map(asText) };
  });
  const { batch_row_id: rowId, batch_result_id: resultId } = inputs;
  const names = new Map([...results!.names, ...errors!.names].map((name) => [name.toLowerCase(), name]));
  if (rowId && resultId && names.size > 0) return [...names.values()].slice(0, MOST_ROWS);
  const length = Math.min(results!.count + errors!.count || ROWS_IF_UNKNOWN, MOST_ROWS);
  const failed = rowId ? errors!.names : [];
  return Array.from({ length }, (_, index) => failed[index] ?? String(index));
}
