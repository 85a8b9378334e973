import type { ColumnView } from '../../engine/views';
import { type FileRow, readRows } from '../../files/read-rows';
import { slug } from '../../plugin/slug';
import type { SheetApi } from '../api';

const SLICE_BYTES = 256 * 1024;
const MAX_BATCH_ROWS = 1000;
/** A character takes three bytes at most, so this stays under the 10 MiB that a request may hold. */
const MAX_BATCH_LENGTH = 3_000_000;

export interface ReadFile {
  rows: FileRow[];
  /** By the file's own names. A column that holds anything but text is `json`, so its values stay as they are. */
  columnTypes: Map<string, 'string' | 'json'>;
}

export interface ImportProgress {
  /** How many of the file's rows the server has answered for. */
  sent: number;
  rejected: { line?: number; message: string }[];
}

async function* bytesOf(file: File): AsyncIterable<Uint8Array> {
  for (let offset = 0; offset < file.size; offset += SLICE_BYTES) {
    yield new Uint8Array(await file.slice(offset, offset + SLICE_BYTES).arrayBuffer());
  }
}

/** Reads to the end, so that a fault on the last line is found before any row is added. */
export async function readFile(file: File): Promise<ReadFile> {
  const { rows, columnTypes }: ReadFile = { rows: [], columnTypes: new Map() };
  for await (const row of readRows(bytesOf(file), file.name)) {
    rows.push(row);
    for (const [name, value] of Object.entries(row.values)) {
      if (columnTypes.get(name) !== 'json') columnTypes.set(name, typeof value === 'string' ? 'string' : 'json');
    }
  }
  return { rows, columnTypes };
}

export const findColumn = (columns: ColumnView[], name: string): ColumnView | undefined =>
  columns.find((column) => slug(column.name) === slug(name));

/** Adds the file's new columns, then its rows in order. Given the progress of a try that failed, goes on from there. */
export async function* addToSheet(api: SheetApi, file: ReadFile, from: ImportProgress): AsyncIterable<ImportProgress> {
  const columns = await api.columns();
  const added = [...file.columnTypes].filter(([name]) => !findColumn(columns, name));
  if (added.length > 0) await api.addColumns(added.map(([name, type]) => ({ name, type })));
  const sheetNames = new Map(
    [...file.columnTypes.keys()].map((name) => [name, findColumn(columns, name)?.name ?? name]),
  );

  let { sent, rejected } = from;
  while (sent < file.rows.length) {
    const batch: { line: number; row: object; json: string }[] = [];
    let length = 0;
    for (const { line, values } of file.rows.slice(sent, sent + MAX_BATCH_ROWS)) {
      const row = Object.fromEntries(Object.entries(values).map(([name, value]) => [sheetNames.get(name)!, value]));
      const json = JSON.stringify(row);
      length += json.length;
      if (length > MAX_BATCH_LENGTH) break;
      batch.push({ line, row, json });
    }
    const reply = await api.addRows(batch.map(({ row }) => row));

    // The server echoes rejected rows in order, which leads back to their lines even when two are alike.
    const unmatched = [...batch];
    const refusals = reply.rejected.map(({ row, errors }) => {
      const echo = JSON.stringify(row);
      const match = unmatched.splice(0, unmatched.findIndex(({ json }) => json === echo) + 1).at(-1);
      return { line: match?.line, message: errors.map(({ message }) => message).join(' ') };
    });
    sent += batch.length;
    rejected = [...rejected, ...refusals];
    yield { sent, rejected };
  }
}
