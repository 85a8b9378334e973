/** The one reader of rows files. The builder page bundles this folder, so it uses nothing that only Node has. */
import { decode, textOf, type Piece } from './decode';
import { readJson } from './read-json';
import { readTable } from './read-table';
import { RowsFileError, type FileRow } from './row-rules';

export { RowsFileError, type FileRow };

/** How much of the file's start decides its layout. Fixed, so the size of the chunks cannot change the result. */
const SAMPLE_LENGTH = 512 * 1024;

/**
 * Streams the rows of a CSV, TSV, JSON or JSON Lines file, leaving out empty ones.
 * It throws a `RowsFileError` on reaching a fault, so a caller that wants all or nothing reads to the end first.
 */
export async function* readRows(bytes: AsyncIterable<Uint8Array>, fileName: string): AsyncIterable<FileRow> {
  const rest = decode(bytes);
  try {
    const head: Piece[][] = [];
    let sample = '';
    while (sample.length < SAMPLE_LENGTH) {
      const next = await rest.next();
      if (next.done) break;
      head.push(next.value);
      sample += textOf(next.value);
    }
    sample = sample.slice(0, SAMPLE_LENGTH);

    const batches = (async function* () {
      yield* head.splice(0);
      yield* rest;
    })();
    let empty = true;
    for await (const row of isJson(fileName, sample)
      ? readJson(batches, fileName)
      : readTable(batches, sample, fileName)) {
      empty = false;
      yield row;
    }
    if (empty) throw new RowsFileError(1, 'the file holds no rows. It needs column names and at least one row.');
  } finally {
    await rest.return(undefined);
  }
}

function isJson(fileName: string, sample: string): boolean {
  return /\.(json|jsonl|ndjson)$/i.test(fileName) || /^\s*(\[\s*)?\{\s*"/.test(sample);
}
