import { show } from '../plugin/errors';
import { slug } from '../plugin/slug';
import { csvRecords, isFilled, type CsvRecord } from './csv-records';
import { notUtf8, textOf, type Piece } from './decode';
import { ColumnNames, RowsFileError, fitsRowLimit, rowTooLarge, type FileRow } from './row-rules';
import { findLayout, looksLikeNames } from './table-layout';

/** Reads CSV or TSV. `sample` is the start of the same text that `batches` gives from its beginning. */
export async function* readTable(
  batches: AsyncIterable<Piece[]>,
  sample: string,
  fileName: string,
): AsyncGenerator<FileRow> {
  // UTF-16 with no byte-order mark passes for UTF-8 that has a NUL beside each letter.
  if (sample.slice(0, 2).includes('\0')) throw notUtf8(1);
  const layout = await findLayout(sample, fileName);

  let toRow: ((record: CsvRecord) => FileRow) | undefined;
  let last: CsvRecord | undefined;
  for await (const record of csvRecords(texts(batches), layout?.separators ?? [','])) {
    if (toRow && !last) refuseUnits(record);
    if (toRow) yield toRow((last = record));
    else if (record.line >= (layout?.header.line ?? 0)) toRow = rowMaker(record, layout?.maxFields ?? 0);
  }
  if (last && layout && layout.header.fields.length > 1) refuseFooter(last);
}

/** A second header line, with only such cells as `$`, `%` and `(kg)`. */
function refuseUnits({ line, fields }: CsvRecord): void {
  const filled = fields.filter(isFilled);
  if (fields.length === 1 || !filled.every((field) => /^([\p{Sc}%]|[([][^\d"]{1,12}[)\]])$/u.test(field.trim())))
    return;
  throw new RowsFileError(
    line,
    `${show(filled.join(' '))} looks like the header's units, not a row. Delete this line.`,
  );
}

/** Reports end in a total or a remark, which must not be sent as if it were a row. */
function refuseFooter(record: CsvRecord): void {
  const { line, fields } = record;
  const label = fields.find(isFilled) ?? '';
  const isRemark = fields.length === 1 && looksLikeNames(record);
  const isTotal = /^\s*(grand )?totals?:?\s*$/i.test(label) && !fields.every(isFilled);
  if (!isRemark && !isTotal) return;
  throw new RowsFileError(
    line,
    `the last line, ${show(label)}, looks like a footer. Delete it or, if it is a row, fill its other columns.`,
  );
}

async function* texts(batches: AsyncIterable<Piece[]>): AsyncGenerator<string> {
  for await (const pieces of batches) yield textOf(pieces);
}

function rowMaker(header: CsvRecord, maxFields: number): (record: CsvRecord) => FileRow {
  const headings = header.fields.slice(0, header.fields.findLastIndex(isFilled) + 1);
  const names = new ColumnNames().resolve(
    headings.map((heading, index) => (slug(heading) === '' ? `Column ${index + 1}` : heading)),
    header.line,
  );
  const fieldLimit = Math.max(maxFields, header.fields.length);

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

    const entries = names.map((name, index) => [name, fields[index] ?? ''] as const);
    const values = Object.fromEntries(entries.filter(([, value], index) => value !== '' || isFilled(headings[index]!)));
    if (!fitsRowLimit(values)) throw rowTooLarge(line);
    return { line, values };
  };
}
