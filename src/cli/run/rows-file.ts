/** The rows file is read twice, so that none of it need be held: once to check all of it, and once to store it. */
import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { UTF_8 } from '../../files/encodings';
import { readBatches, RowsFileError, type FileRow, type ReadOptions } from '../../files/read-rows';
import { RowgateError } from '../../plugin/errors';
import { hasRoundedNumber, ROUNDED_RULE } from '../../plugin/long-numbers';
import { inputsReadBy } from '../../plugin/references';
import { slug } from '../../plugin/slug';
import type { Progress } from './progress';
import type { RunOptions } from './run-options';
import { count } from './wording';
import { badFile, unreadable, type WorkflowFile } from './workflow-file';

const SHOW_EVERY_ROWS = 10_000;

export interface RowsFile {
  path: string;
  readOptions: ReadOptions;
  /**
   * Of the text in UTF-8, so that a name for the encoding which changes no letter does not make it another file.
   * For a workbook it is of the rows: each sheet is a run of its own, and saving changes bytes even if no cell changes.
   */
  sha256: string;
  /** Of each chunk of bytes, so that a second reading finds a change before it gives a row from it. */
  chunkDigests: string[];
  /** The places, from 0, of rows that the run does not take. They are neither counted nor read again. */
  leftOut?: Set<number>;
  rowCount: number;
  columnNames: string[];
}

const chunksOf = (path: string): AsyncIterable<Buffer> => createReadStream(path);
const digestOf = (chunk: Buffer) => createHash('sha256').update(chunk).digest('base64');

function inputsUsedBy({ steps, uniqueBy, columns = [] }: WorkflowFile): Set<string> {
  const names = steps.flatMap(({ body }) => inputsReadBy(body));
  return new Set(
    [...names, ...columns.map(({ name }) => name), uniqueBy].filter((name) => name !== undefined).map(slug),
  );
}

/** Reads the whole file, and throws at its first fault. */
export async function checkRowsFile(
  path: string,
  { encoding, sheet }: RunOptions,
  workflow: WorkflowFile,
  progress: Progress,
): Promise<RowsFile> {
  const stats = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (!stats.isFile()) throw badFile(path, ['the rows must be in a file, not a folder or a pipe.']);

  const hash = createHash('sha256');
  let rowsHash: Hash | undefined;
  const decoder = encoding === UTF_8 ? undefined : new TextDecoder(encoding, { ignoreBOM: true });
  const chunkDigests: string[] = [];
  async function* hashed() {
    for await (const chunk of chunksOf(path)) {
      hash.update(decoder?.decode(chunk, { stream: true }) ?? chunk);
      chunkDigests.push(digestOf(chunk));
      yield chunk;
    }
  }

  const columnNames = new Set<string>();
  let rowCount = 0;
  const onNotice = (message: string) => progress.say(`Notice: ${path}: ${message}`);
  const onSheets = () => (rowsHash = createHash('sha256'));
  const readOptions = { encoding, sheet, usedInputs: inputsUsedBy(workflow) };
  try {
    for await (const rows of read(path, hashed(), { ...readOptions, onNotice, onSheets })) {
      for (const { line, values } of rows) {
        if (hasRoundedNumber(values)) throw badFile(path, [`Line ${line}: a long number must be ${ROUNDED_RULE}.`]);
        if (++rowCount % SHOW_EVERY_ROWS === 0) progress.flash(`Checking ${count(rowCount)} rows`);
        for (const name of Object.keys(values)) columnNames.add(name);
        rowsHash?.update(JSON.stringify(values));
      }
    }
  } finally {
    progress.clear();
  }
  const sha256 = (rowsHash ?? hash).digest('hex');
  return { path, readOptions, sha256, chunkDigests, rowCount, columnNames: [...columnNames] };
}

/** Reads a checked file again. Gives only rows that were checked, and throws where the file has changed since. */
export async function* rowsOf({ path, readOptions, chunkDigests, leftOut }: RowsFile): AsyncGenerator<FileRow> {
  const changed = () => badFile(path, ['the file changed while it was being read.']);
  async function* unchanged() {
    let index = 0;
    for await (const chunk of chunksOf(path)) {
      if (digestOf(chunk) !== chunkDigests[index++]) throw changed();
      yield chunk;
    }
    if (index < chunkDigests.length) throw changed();
  }
  let place = 0;
  for await (const rows of read(path, unchanged(), readOptions))
    yield* leftOut ? rows.filter(() => !leftOut.has(place++)) : rows;
}

async function* read(path: string, chunks: AsyncGenerator<Buffer>, options: ReadOptions): AsyncGenerator<FileRow[]> {
  try {
    yield* readBatches(chunks, path, options);
  } catch (error) {
    if (error instanceof RowsFileError) throw badFile(path, [error.message]);
    throw error instanceof RowgateError ? error : unreadable(path, error);
  }
}
