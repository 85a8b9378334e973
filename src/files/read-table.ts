import { show } from '../plugin/errors';
import { slug } from '../plugin/slug';
import { MAX_ROW_BYTES } from '../plugin/values';
import { isFilled, linesIn, type CsvRecord } from './csv-records';
import { unmark } from './formulas';
import { hasOnlyWords } from './heading-kinds';
import type { ReadOptions } from './read-options';
import { inputHeadings } from './result-columns';
import { STATUS_COLUMN } from './results-csv';
import { ColumnNames, RowsFileError, fitsRowLimit, rowTooLarge, type FileRow } from './row-rules';
import type { TableLayout } from './table-layout';

/** JSON spells a character in six bytes at most, so a row of no more characters than this need not be measured. */
const ALWAYS_FITS_LENGTH = MAX_ROW_BYTES / 6;

/** Makes rows of the records of a CSV file or a sheet. A table with no records has no layout. */
export async function* readTable(
  batches: AsyncIterable<CsvRecord[]>,
  layout: TableLayout | undefined,
  options: ReadOptions,
): AsyncGenerator<FileRow[]> {
  if (layout?.title) {
    const { header, title } = layout;
    options.onNotice?.(
      `The header is on line ${header.line}. What is above it, from ${show(title)} on, is left out as a title.`,
    );
  }
  const isResults = layout?.header.fields.includes(STATUS_COLUMN);

  let toRow: ((record: CsvRecord) => FileRow) | undefined;
  let last: CsvRecord | undefined;
  let firstNote: CsvRecord | undefined;
  for await (const records of batches) {
    const rows: FileRow[] = [];
    for (const record of records) {
      if (isResults) record.fields = record.fields.map(unmark);
      if (toRow && !last) refuseUnits(record);
      if (last) firstNote = firstNote && isLoneText(record) ? firstNote : noteAfter(last, record, layout);
      if (toRow) rows.push(toRow((last = record)));
      else if (record.line >= (layout?.header.line ?? 0)) toRow = rowMaker(record, layout, options);
    }
    yield rows;
  }
  if (!last || !layout || layout.header.fields.length === 1 || isResults) return;
  refuseFooter(last);
  if (firstNote) {
    throw new RowsFileError(
      firstNote.line,
      `${show(firstNote.fields.find(isFilled))} looks like a note under the table. ` +
        'Delete it or, if it is a row, delete the empty line above it.',
    );
  }
}

const isLoneText = (record: CsvRecord) => record.fields.filter(isFilled).length === 1 && hasOnlyWords(record);

/**
 * In a sheet, a note has as many fields as a row, so only the empty line above it sets it apart.
 * That means nothing in a file that has an empty line after every row.
 */
function noteAfter(previous: CsvRecord, record: CsvRecord, layout: TableLayout | undefined): CsvRecord | undefined {
  if (record.line === previous.line + 1 || layout?.rows[0]?.line !== (layout?.header.line ?? 0) + 1) return undefined;
  const isSetApart = record.line > previous.line + linesIn(previous.fields);
  return isSetApart && isLoneText(record) && previous.fields.filter(isFilled).length > 1 ? record : undefined;
}

const UNIT = /^([\p{Sc}%]|[([][^\d"]{1,12}[)\]])$/u;
const DASH = /^\p{Pd}$/u;

/** A second header line, with only such cells as `$`, `%` and `(kg)`, and a dash or nothing where there is no unit. */
function refuseUnits({ line, fields }: CsvRecord): void {
  const filled = fields.filter((field) => isFilled(field) && !DASH.test(field.trim()));
  if (fields.length === 1 || filled.length === 0 || !filled.every((field) => UNIT.test(field.trim()))) return;
  throw new RowsFileError(
    line,
    `${show(filled.join(' '))} looks like the header's units, not a row. Delete this line.`,
  );
}

/** Reports end in a total or a remark, which must not be sent as if it were a row. */
function refuseFooter(record: CsvRecord): void {
  const { line, fields } = record;
  const label = fields.find(isFilled) ?? '';
  const isRemark = fields.length === 1 && hasOnlyWords(record);
  const isTotal = /^\s*(grand )?totals?:?\s*$/i.test(label) && !fields.every(isFilled);
  if (!isRemark && !isTotal) return;
  throw new RowsFileError(
    line,
    `the last line, ${show(label)}, looks like a footer. Delete it or, if it is a row, fill its other columns.`,
  );
}

/** Gives each heading its column, and none to a column that is left out. One with no letter or digit goes by its place. */
function columnsOf(headings: (string | undefined)[], line: number): (string | undefined)[] {
  const spellings = headings.flatMap((heading, index) =>
    heading === undefined ? [] : slug(heading) === '' ? `Column ${index + 1}` : heading,
  );
  const names = new ColumnNames().resolve(spellings, line);
  return headings.map((heading) => (heading === undefined ? undefined : names.shift()));
}

function rowMaker(
  header: CsvRecord,
  layout: TableLayout | undefined,
  options: ReadOptions,
): (record: CsvRecord) => FileRow {
  const headings = header.fields.slice(0, header.fields.findLastIndex(isFilled) + 1);
  const names = columnsOf(inputHeadings(headings, layout?.rows ?? [], options), header.line);
  const fieldLimit = Math.max(layout?.maxFields ?? 0, header.fields.length);
  const blank = Object.fromEntries(names.filter((name) => name !== undefined).map((name) => [name, '']));
  const blankLength = JSON.stringify(blank).length;

  return ({ line, fields }) => {
    // One spare empty field is refused too: a stray separator may have pushed an empty last value out.
    const stray = fields.slice(names.length).find(isFilled);
    if (stray !== undefined || fields.length > fieldLimit) {
      throw new RowsFileError(
        line,
        `too many fields: the row has ${fields.length}, and the header on line ${header.line} names ${names.length}` +
          `${stray === undefined ? '' : `, which leaves ${show(stray)} without a column`}. ` +
          'Put quotation marks around a value that holds the separator, name every column, ' +
          'and delete any lines above the real header.',
      );
    }
    if (names.length > 1 && headings.every((heading, index) => heading === fields[index])) {
      throw new RowsFileError(line, `the header from line ${header.line} appears again. Delete this line.`);
    }

    const values = { ...blank };
    names.forEach((name, index) => {
      if (name === undefined) return;
      if (fields[index]) values[name] = fields[index];
      else if (!isFilled(headings[index]!)) delete values[name];
    });
    const length = fields.reduce((sum, field) => sum + field.length, blankLength);
    if (length > ALWAYS_FITS_LENGTH && !fitsRowLimit(values)) throw rowTooLarge(line);
    return { line, values };
  };
}
