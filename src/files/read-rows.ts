/** The one reader of rows files. The builder page bundles this folder, so it uses nothing that only Node has. */
import { csvRecords } from './csv-records';
import { decode, textOf, type Piece } from './decode';
import { EncodingError, UTF_8 } from './encodings';
import { readJson } from './read-json';
import type { ReadOptions } from './read-options';
import { readTable } from './read-table';
import { RoundedIds } from './rounded-ids';
import { RowsFileError, SheetChoiceError, type FileRow } from './row-rules';
import { findContainer } from './signature';
import { findLayout } from './table-layout';

export { RowsFileError, SheetChoiceError, type FileRow, type ReadOptions };

/** How much of the file's start decides its layout. Fixed, so the size of the chunks cannot change the result. */
const SAMPLE_LENGTH = 512 * 1024;
/** What some programs save under the name of a workbook. */
const MARKUP = /^\s*<(\?xml|!doctype|html|table)[\s>]/i;

/**
 * Streams the rows of a CSV, TSV, JSON, JSON Lines or .xlsx file, leaving out empty ones.
 * It throws a `RowsFileError` on reaching a fault, so a caller that wants all or nothing reads to the end first.
 */
export async function* readRows(...args: Parameters<typeof readBatches>): AsyncIterable<FileRow> {
  for await (const rows of readBatches(...args)) yield* rows;
}

/** The same rows, many at a time, since waiting for a row costs more than reading it. */
export async function* readBatches(
  file: AsyncIterable<Uint8Array>,
  fileName: string,
  options: ReadOptions = {},
): AsyncIterable<FileRow[]> {
  const source = file[Symbol.asyncIterator]();
  try {
    const { container, bytes } = await findContainer(source);
    // The libraries for workbooks are larger than the rest of the page, so they are loaded only when one is read.
    const batches = container
      ? (await import('./workbook/read-workbook.js')).readWorkbook(bytes, container, options)
      : readText(bytes, fileName, options);

    const roundedIds = new RoundedIds();
    let empty = true;
    for await (const rows of batches) {
      empty &&= rows.length === 0;
      for (const row of rows) roundedIds.look(row);
      yield rows;
    }
    if (empty) throw new RowsFileError(1, 'the file holds no rows. It needs column names and at least one row.');
    const notice = roundedIds.notice();
    if (notice) options.onNotice?.(notice);
  } finally {
    await source.return?.();
  }
}

async function* readText(
  bytes: AsyncIterable<Uint8Array>,
  fileName: string,
  options: ReadOptions,
): AsyncGenerator<FileRow[]> {
  const { encoding = UTF_8, sheet } = options;
  if (sheet !== undefined) {
    throw new RowsFileError(undefined, 'This is not an .xlsx workbook, so it has no sheets. Leave out --sheet.');
  }
  const rest = decode(bytes, encoding);
  const head: Piece[][] = [];
  let sample = '';
  while (sample.length < SAMPLE_LENGTH) {
    const next = await rest.next();
    if (next.done) break;
    head.push(next.value);
    sample += textOf(next.value);
  }
  sample = sample.slice(0, SAMPLE_LENGTH);
  // UTF-16 can pass for text in another encoding that is full of NULs.
  if (/^[^\r\n]*\0/.test(sample)) throw new EncodingError(1, encoding);
  if (sample.startsWith('```'))
    throw new RowsFileError(1, 'the rows are inside a Markdown fence. Delete both ``` lines.');
  if (MARKUP.test(sample)) {
    throw new RowsFileError(1, 'this is a web page or XML. Open it in a spreadsheet, and save it as .xlsx or CSV.');
  }

  const batches = (async function* () {
    yield* head.splice(0);
    yield* rest;
  })();
  if (isJson(fileName, sample)) {
    yield* readJson(batches, sample, fileName, options);
  } else {
    const layout = await findLayout(sample, fileName);
    yield* readTable(csvRecords(texts(batches), layout?.separators ?? [',']), layout, options);
  }
}

async function* texts(batches: AsyncIterable<Piece[]>): AsyncGenerator<string> {
  for await (const pieces of batches) yield textOf(pieces);
}

function isJson(fileName: string, sample: string): boolean {
  return /\.(json|jsonl|ndjson)$/i.test(fileName) || /^\s*(\[\s*)?\{\s*"/.test(sample);
}
