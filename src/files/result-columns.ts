/** A file of results that is read again gives the inputs that went in, so that it can be mended and sent once more. */
import { CELL_STATUSES, ROW_STATUSES } from '../engine/views';
import { show } from '../plugin/errors';
import { slug } from '../plugin/slug';
import { isRecord } from '../plugin/values';
import { isFilled, type CsvRecord } from './csv-records';
import type { ReadOptions } from './read-options';
import { STATUS_COLUMN } from './results-csv';

const STEP_COLUMN = /^([\w-]+)\.(status|error|warning|other_outputs|outputs\..*)$/s;
/** `ResultsCsv` puts this before an input that is named like one of its own columns. */
const SET_APART = /^(input\.)+/;

/**
 * The places of the result columns. A user's own column may have such a name, so names alone prove nothing: the file
 * must have `row_status` and then a step's columns, and both must hold rowgate's own statuses.
 */
function resultPlaces(headings: string[], rows: CsvRecord[]): Set<number> {
  const valuesAt = (place: number) => rows.map(({ fields }) => fields[place] ?? '').filter(isFilled);
  const holdsOnly = (statuses: readonly string[], place: number) =>
    valuesAt(place).every((value) => statuses.includes(value));

  const start = headings.indexOf(STATUS_COLUMN);
  if (start < 0 || valuesAt(start).length === 0 || !holdsOnly(ROW_STATUSES, start)) return new Set();
  const placesByStep = new Map<string, number[]>();
  headings.forEach((heading, place) => {
    const stepId = place > start && STEP_COLUMN.exec(heading)?.[1];
    if (stepId) placesByStep.set(stepId, [...(placesByStep.get(stepId) ?? []), place]);
  });
  const ofSteps = [...placesByStep].flatMap(([stepId, places]) => {
    const status = headings.indexOf(`${stepId}.status`, start);
    return status >= 0 && places.length > 1 && holdsOnly(CELL_STATUSES, status) ? places : [];
  });
  return new Set(ofSteps.length > 0 ? [start, ...ofSteps] : []);
}

/** The heading under which to read each column of a table, or nothing for one that is left out. */
export function inputHeadings(
  headings: string[],
  rows: CsvRecord[],
  { usedInputs, onNotice }: ReadOptions,
): (string | undefined)[] {
  const places = resultPlaces(headings, rows);
  if (places.size === 0) return headings;

  const results = new Set([...places].map((place) => headings[place]));
  const inputs = headings.map((heading, place) => {
    if (places.has(place)) return undefined;
    const own = heading.replace(SET_APART, '');
    const wasSetApart = results.has(own) && !headings.includes(`input.${heading}`);
    return wasSetApart && !usedInputs?.has(slug(heading)) ? own : heading;
  });
  // One run's results may be the next run's rows, whose steps then read an output of the first.
  const taken = new Set(inputs.map((heading) => slug(heading ?? '')));
  for (const place of places) {
    const key = slug(headings[place]!);
    if (usedInputs?.has(key) && !taken.has(key)) inputs[place] = headings[place];
    taken.add(key);
  }

  const leftOut = headings.filter((_, place) => inputs[place] === undefined);
  if (leftOut.length > 0) onNotice?.(leftOutNotice(leftOut));
  return inputs;
}

/** A step that reads one of these wants the whole result. A name such as `created_at` may be an input that a row lacks. */
const RESULT_KEYS = ['row_status', 'inputs', 'cells'];

/** The inputs of a row as `--format jsonl` and the API give it. Nothing for any other object, or if steps read the rest. */
export function inputsOfResult(
  row: Record<string, unknown>,
  { usedInputs }: ReadOptions,
): Record<string, unknown> | undefined {
  const { inputs, cells, row_status } = row;
  if (!isRecord(inputs) || !isRecord(cells) || !ROW_STATUSES.some((status) => status === row_status)) return undefined;
  if (!('row_id' in row && 'created_at' in row)) return undefined;
  const ownKeys = Object.keys(inputs).map(slug);
  return RESULT_KEYS.some((key) => usedInputs?.has(key) && !ownKeys.includes(key)) ? undefined : inputs;
}

const NAMES_SHOWN = 3;

export function leftOutNotice(names: string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
  const listed = names.slice(0, NAMES_SHOWN).map(show).join(', ');
  return `This is a file of results, so its result columns are left out: ${listed}${more}.`;
}
