import type { ColumnView, ImportView } from '../../engine/views';
import { type FileRow, type ReadOptions, readRows } from '../../files/read-rows';
import { slug } from '../../plugin/slug';

const SLICE_BYTES = 256 * 1024;

export interface ReadFile {
  /** With the worksheet's, if the file has several. */
  name: string;
  isWorkbook: boolean;
  /** The same for the same rows, whatever the file is called. The id of each import of it starts with this. */
  fingerprint: string;
  notices: string[];
  rows: FileRow[];
  /** By the file's own names. A column that holds anything but text is `json`, so its values stay as they are. */
  columnTypes: Map<string, 'string' | 'json'>;
}

async function* bytesOf(file: File): AsyncIterable<Uint8Array> {
  for (let offset = 0; offset < file.size; offset += SLICE_BYTES) {
    yield new Uint8Array(await file.slice(offset, offset + SLICE_BYTES).arrayBuffer());
  }
}

/** Two 32-bit FNV-style sums. The browser's own digests are missing from a page that is served over plain HTTP. */
function fingerprintOf(rows: FileRow[]): string {
  let [one, two] = [0x811c9dc5, 0x2545f491];
  for (const { values } of rows) {
    const json = JSON.stringify(values);
    for (let index = 0; index < json.length; index++) {
      one = Math.imul(one ^ json.charCodeAt(index), 0x01000193);
      two = Math.imul(two ^ (two >>> 15) ^ json.charCodeAt(index), 0x5bd1e995);
    }
  }
  return [rows.length, one >>> 0, two >>> 0].map((part) => part.toString(36)).join('-');
}

/** Reads to the end, so that a fault on the last line is found before any row is added. */
export async function readFile(file: File, options: ReadOptions): Promise<ReadFile> {
  const rows: FileRow[] = [];
  const notices: string[] = [];
  const columnTypes: ReadFile['columnTypes'] = new Map();
  const origin = { name: file.name, isWorkbook: false };
  for await (const row of readRows(bytesOf(file), file.name, {
    ...options,
    onSheets(sheets, chosen) {
      origin.isWorkbook = true;
      if (sheets.length > 1) origin.name = `${file.name} (${chosen})`;
      options.onSheets?.(sheets, chosen);
    },
    onNotice: (notice) => notices.push(notice),
  })) {
    rows.push(row);
    for (const [name, value] of Object.entries(row.values)) {
      if (columnTypes.get(name) !== 'json') columnTypes.set(name, typeof value === 'string' ? 'string' : 'json');
    }
  }
  return { ...origin, fingerprint: fingerprintOf(rows), notices, rows, columnTypes };
}

export const findColumn = (columns: ColumnView[], name: string): ColumnView | undefined =>
  columns.find((column) => slug(column.name) === slug(name));

export const isUnfinished = ({ rows_received, total_rows }: ImportView): boolean => rows_received < total_rows;
