/** Works out, from the start of a delimited file, which separator it uses and which line is its header. */
import { show } from '../plugin/errors';
import { csvRecords, isFilled, type CsvRecord } from './csv-records';
import { hasOnlyWords, headsValues, mayBeNames, valueAmongNames } from './heading-kinds';
import { RowsFileError } from './row-rules';

const SEPARATORS = [',', ';', '\t', '|'];
export const SAMPLE_RECORDS = 50;
const SEP_LINE = /^"?sep=([^"\r\n])"?[,;\t ]*[\r\n]/i;

export interface TableLayout {
  header: CsvRecord;
  /** The first rows under it. */
  rows: CsvRecord[];
  /** The first text above the header, if there is any. */
  title?: string;
  /** The most fields that a row may have: more than the header's if every row ends in a spare separator. */
  maxFields: number;
}

/** The first records of a table, told apart. */
interface Parts {
  above: CsvRecord[];
  header: CsvRecord;
  rows: CsvRecord[];
}

/** The sample as one separator splits it. */
interface Reading extends Parts {
  separator: string;
}

/** Gives nothing if the sample holds no record. */
export async function findLayout(
  sample: string,
  fileName: string,
): Promise<(TableLayout & { separators: string[] }) | undefined> {
  const stated = SEP_LINE.exec(sample)?.[1];
  const readings: Reading[] = [];
  for (const separator of stated ? [stated] : SEPARATORS) {
    const parts = partsOf((await firstRecords(sample, separator)).slice(stated ? 1 : 0));
    if (parts) readings.push({ separator, ...parts });
  }
  const reading = choose(readings, /\.(tsv|tab)$/i.test(fileName) ? '\t' : undefined);
  if (!reading) return undefined;

  refuseDoubtfulTitle(reading, sample);

  const { separator, header, rows } = reading;
  // People who put a space after each separator leave it out before an empty value or a quoted one.
  const hasSpace = (field: string) => field[0] === ' ';
  const mayLackSpace = (field: string) => field === '' || field.includes(separator);
  const firstValues = rows[0]?.fields.slice(1) ?? [];
  const spaced =
    header.fields.slice(1).every(hasSpace) && firstValues.every((field) => hasSpace(field) || mayLackSpace(field));
  const separators = spaced && header.fields.length > 1 ? [`${separator} `, separator] : [separator];
  return { ...layoutOf(reading), separators };
}

/** The same for records that need no separator, as those of a workbook. */
export function findRecordsLayout(records: CsvRecord[]): TableLayout | undefined {
  const parts = partsOf(records);
  return parts && layoutOf(parts);
}

function partsOf(records: CsvRecord[]): Parts | undefined {
  const index = headerIndex(records);
  const [header, ...rows] = records.slice(index);
  return header && { above: records.slice(0, index), header, rows };
}

function layoutOf(parts: Parts): TableLayout {
  refuseRowAsHeader(parts);
  refuseTwoLineHeader(parts);
  const { above, header, rows } = parts;
  return {
    header,
    rows,
    title: above[0]?.fields.find(isFilled),
    maxFields: Math.max(header.fields.length, Math.min(...rows.map((row) => row.fields.length))),
  };
}

async function firstRecords(sample: string, separator: string): Promise<CsvRecord[]> {
  const records: CsvRecord[] = [];
  try {
    for await (const batch of csvRecords(sample.match(/[^]{1,2048}/gu) ?? [], [separator])) {
      if (records.push(...batch) >= SAMPLE_RECORDS) break;
    }
  } catch (error) {
    // The sample may end inside a value, or this may be the wrong separator. The real pass reports a real fault.
    if (!(error instanceof RowsFileError)) throw error;
  }
  return records.slice(0, SAMPLE_RECORDS);
}

const filledCount = (record: CsvRecord) => record.fields.filter(isFilled).length;
const isComment = (record: CsvRecord) => record.fields[0]?.startsWith('# ');

/** Lines are passed over as a title only on good evidence, since a wrong guess would lose a row. */
function headerIndex(records: CsvRecord[]): number {
  const found = records.findIndex((candidate, index) => {
    const above = records.slice(0, index);
    const below = records.slice(index + 1);
    const last = above.at(-1);
    if (!last || !mayBeNames(candidate) || valueAmongNames(candidate, below)) return false;

    const width = filledCount(candidate);
    const setApart = candidate.line > last.line + 1;
    const titles = above.every((record) => filledCount(record) === 1 || isComment(record));
    // One column has no shape to go by, so the header must be the only name above numbers or addresses.
    const isOnlyName = hasOnlyWords(candidate) && below.length > 0 && !below.some(hasOnlyWords);
    if (width === 1) return titles && (setApart || isComment(last)) && isOnlyName;

    const widestAbove = Math.max(...above.map(filledCount));
    const widerBelow = below.filter((record) => record.fields.length > widestAbove).length;
    return width > widestAbove && widerBelow * 2 > below.length && (titles || setApart);
  });
  return Math.max(found, 0);
}

/** One heading above values that hold a separator, such as `Smith, John`, has the very shape of a title above a table. */
function refuseDoubtfulTitle({ separator, above, header, rows }: Reading, sample: string): void {
  const [first, last] = [above[0], above.at(-1)];
  if (!first || !last) return;
  const isPadded = last.fields.length > 1 && filledCount(last) === 1;
  const isSetApart = header.line > last.line + 1 && rows[0]?.line === header.line + 1;
  if (isPadded || isSetApart || isComment(last) || headsValues(header, rows)) return;
  const unused = [',', ';', '|'].find((other) => !sample.includes(other)) ?? '~';
  throw new RowsFileError(
    first.line,
    `${show(first.fields.join(separator))} could be a title, or the heading of a single column whose values hold ` +
      `${JSON.stringify(separator)}. If it is a title, delete what is above line ${header.line}. ` +
      `If it is the heading, add the first line sep=${unused}`,
  );
}

function refuseRowAsHeader({ header, rows }: Parts): void {
  const value = valueAmongNames(header, rows);
  if (value === undefined) return;
  throw new RowsFileError(
    header.line,
    `the file seems to have no header: ${show(value)} looks like a value, not a column's name. ` +
      'Add a line of names above it or, if it is a name, put a word in it.',
  );
}

/** A merged cell is saved as its text and then empty fields. The line below has the names of the columns under it. */
function refuseTwoLineHeader({ header, rows: [second, ...rows] }: Parts): void {
  if (!second || !hasOnlyWords(second)) return;
  const hasName = (index: number) => isFilled(header.fields[index] ?? '');
  const isUnderMerged = (field: string, index: number) =>
    isFilled(field) && index < header.fields.length && !hasName(index) && hasName(index - 1);
  if (!second.fields.some(isUnderMerged)) return;
  // A row with a value past the last name is refused anyway. Any other could be real, and so needs more evidence.
  const isTooWide = second.fields.findLastIndex(isFilled) > header.fields.findLastIndex(isFilled);
  if (!isTooWide && !headsValues(second, rows)) return;
  throw new RowsFileError(
    second.line,
    `the header seems to go on here from line ${header.line}, as it does under merged cells. ` +
      'Make the two lines one, with a name for each column. If this line is a row, name every column.',
  );
}

/** Takes the separator under which most rows have the header's shape. */
function choose(readings: Reading[], preferred?: string): Reading | undefined {
  const tables = readings.filter((reading) => reading.header.fields.length > 1);
  const byName = tables.find((reading) => reading.separator === preferred);
  if (byName) return byName;

  const compare = (a: Reading, b: Reading) =>
    fit(b) - fit(a) || a.header.line - b.header.line || b.header.fields.length - a.header.fields.length;
  const [best, next] = tables.sort(compare);
  if (best && next && compare(best, next) === 0) {
    throw new RowsFileError(
      best.header.line,
      `either ${JSON.stringify(best.separator)} or ${JSON.stringify(next.separator)} could separate the columns. ` +
        `Say which with a first line such as sep=${next.separator}`,
    );
  }
  return best ?? readings.find((reading) => reading.separator === preferred) ?? readings[0];
}

function fit({ header, rows }: Reading): number {
  return rows.reduce((score, { fields }) => {
    if (fields.length === 1) return score - 2;
    return fields.length === header.fields.length ? score + 1 : score;
  }, 0);
}
