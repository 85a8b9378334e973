/** What a row of a file must be, whatever the file's format. */
import { MAX_COLUMN_NAME_LENGTH, MAX_COLUMNS } from '../engine/views';
import { RowgateError, show } from '../plugin/errors';
import { slug } from '../plugin/slug';
import { MAX_ROW_BYTES } from '../plugin/values';

export interface FileRow {
  /** The line of the file on which the row starts, counted from 1. In a workbook, its number in the sheet. */
  line: number;
  values: Record<string, unknown>;
}

/** A file that cannot be read without guessing. The message gives the line, the cause and the cure. */
export class RowsFileError extends RowgateError {
  /** A fault of the whole file has no line. */
  constructor(line: number | undefined, problem: string) {
    super('invalid_file', line === undefined ? problem : `Line ${line}: ${problem}`);
  }
}

/** A refusal that naming one of a workbook's `sheets` cures. */
export class SheetChoiceError extends RowsFileError {
  constructor(
    problem: string,
    readonly sheets: string[],
  ) {
    super(undefined, `${problem} Choose one with --sheet: ${sheets.map(show).join(', ')}.`);
  }
}

export function rowTooLarge(line: number, cure = 'Shorten its longest value.'): RowsFileError {
  return new RowsFileError(line, `the row is larger than the limit of ${MAX_ROW_BYTES / 1024} KiB. ${cure}`);
}

const encoder = new TextEncoder();

export function fitsRowLimit(values: Record<string, unknown>): boolean {
  const json = JSON.stringify(values);
  // A UTF-16 code unit takes three bytes at most, so few rows need encoding to tell.
  return json.length * 3 <= MAX_ROW_BYTES || encoder.encode(json).length <= MAX_ROW_BYTES;
}

const SIGNS = /[\p{Sc}\p{Sm}%#&*]/gu;
const SIGN_WORDS: Record<string, string> = {
  ...{ $: 'dollar', '€': 'euro', '£': 'pound', '¥': 'yen', '₹': 'rupee', '%': 'percent', '#': 'number' },
  ...{ '+': 'plus', '<': 'less', '>': 'more', '=': 'equal', '&': 'and', '*': 'star' },
};

const signsOf = (name: string) =>
  (name.match(SIGNS) ?? []).map((sign) => SIGN_WORDS[sign] ?? `u${sign.codePointAt(0)!.toString(16)}`).join(' ');

/**
 * The columns of one file. Spellings with the same slug are one column, named as it was first spelt. A slug has no
 * signs, so where only those tell two names apart they are spelt out: `Price € (euro)`.
 */
export class ColumnNames {
  private readonly bySlug = new Map<string, string>();
  /** By slug: the signs that the column which goes by it has in its name. */
  private readonly signs = new Map<string, string>();

  /** Gives the column for each name in a header, or for each key of one JSON row. */
  resolve(spellings: string[], line: number): string[] {
    const read = spellings.map((spelling) => ({ spelling, key: slug(spelling), signs: signsOf(spelling) }));
    // Names that meet in one header all spell their signs out, so that their order does not decide their references.
    for (const { key, signs } of read.filter(({ key }) => !this.signs.has(key))) {
      this.signs.set(key, (this.signs.get(key) ?? signs) === signs ? signs : '');
    }
    const seen = new Map<string, string>();
    return read.map(({ spelling, key, signs }) => {
      const isPlain = key === '' || this.signs.get(key) === signs;
      const name = this.columnFor(isPlain ? spelling : `${spelling} (${signs || 'plain'})`, line);
      const twin = seen.get(name);
      if (twin !== undefined) {
        throw new RowsFileError(
          line,
          `duplicate column: ${show(twin)} and ${show(spelling)} are both {{input.${slug(name)}}}. ` +
            'Rename or delete one of them.',
        );
      }
      seen.set(name, spelling);
      return name;
    });
  }

  private columnFor(spelling: string, line: number): string {
    const key = slug(spelling);
    const known = this.bySlug.get(key);
    if (known !== undefined) return known;

    const name = spelling.normalize('NFC').trim().replace(/\s+/g, ' ');
    const refuse = (problem: string) => new RowsFileError(line, `the column ${show(name)} ${problem}`);
    if (key === '') throw refuse('has no letter or digit in its name. Rename it.');
    if (name.length > MAX_COLUMN_NAME_LENGTH)
      throw refuse(`has a name of over ${MAX_COLUMN_NAME_LENGTH} characters. Shorten it.`);
    if (this.bySlug.size === MAX_COLUMNS) throw refuse(`is past the limit of ${MAX_COLUMNS} columns. Delete some.`);
    this.bySlug.set(key, name);
    return name;
  }
}
