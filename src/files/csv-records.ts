import { parse, type CsvError } from 'csv-parse';
import { show } from '../plugin/errors';
import { MAX_ROW_BYTES } from '../plugin/values';
import { RowsFileError, rowTooLarge } from './row-rules';

/** The widest sheet that spreadsheets save. It bounds the memory that a line of bare separators takes. */
const MAX_FIELDS = 16_384;
const LINE_END = /\r\n|\r|\n/g;
const QUOTE_CURE = 'Close the quotation mark, and double any that belongs to the text ("").';

export interface CsvRecord {
  line: number;
  fields: string[];
}

interface Parsed {
  record: string[];
  raw: string;
}

export function isFilled(field: string): boolean {
  return field.trim() !== '';
}

export const linesIn = (fields: string[]): number =>
  fields.reduce((count, field) => count + (field.match(LINE_END)?.length ?? 0), 1);

/** Splits text into batches of records, each with the line it starts on, and leaves out the empty ones. */
export async function* csvRecords(
  texts: AsyncIterable<string> | Iterable<string>,
  separators: string[],
): AsyncGenerator<CsvRecord[]> {
  let line = 1;
  const parsed: Parsed[] = [];

  const parser = parse({
    delimiter: separators,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    // A mark inside an unquoted value, as in 5" disk, is text.
    relax_quotes: true,
    raw: true,
    max_record_size: MAX_ROW_BYTES,
    ignore_last_delimiters: MAX_FIELDS + 1,
  });

  let settle: (error?: Error | null) => void = () => {};
  parser.on('error', (error) => settle(error));
  // A stream drops its records at a fault, and `on_record` makes the parser copy its counters for every record.
  parser.push = (one: Parsed | null) => {
    if (one) parsed.push(one);
    else settle();
    return true;
  };

  /** The records before a fault come out before its error does, so the first fault in the file is the one reported. */
  async function* drain(feed: (done: typeof settle) => void): AsyncGenerator<CsvRecord[]> {
    let error = await new Promise<Error | null | undefined>((resolve) => feed((settle = resolve)));
    const records: CsvRecord[] = [];
    for (const { record: fields, raw } of parsed.splice(0)) {
      const runOn = fields.find((field) => ranOn(field, raw, separators));
      if (runOn) {
        error = new RowsFileError(line, `the quoted value ${show(runOn)} does not end. ${QUOTE_CURE}`);
        break;
      }
      if (fields.some(isFilled)) records.push({ line, fields });
      // Only a quoted value can hold a line end.
      line += raw.includes('"') ? linesIn(fields) : 1;
    }
    yield records;
    if (error) throw explain(error, line);
  }

  for await (const text of texts) {
    if (text !== '') yield* drain((done) => parser.write(text, done));
  }
  yield* drain(() => parser.end());
}

/** True if an opening mark was never closed, and the value swallowed its neighbours up to some later mark. */
function ranOn(field: string, raw: string, separators: string[]): boolean {
  return (
    field.startsWith('"') &&
    ['\n', '\r', ...separators].some((boundary) => field.includes(boundary)) &&
    !raw.replaceAll('""', '"').includes(`${field}"`)
  );
}

function explain(error: Error, line: number): Error {
  switch ((error as CsvError).code) {
    case 'CSV_QUOTE_NOT_CLOSED':
      return new RowsFileError(line, `a quoted value does not end. ${QUOTE_CURE}`);
    case 'CSV_MAX_RECORD_SIZE':
      return rowTooLarge(line, 'Shorten its longest value, or close the quotation mark that is left open.');
    default:
      return error;
  }
}
