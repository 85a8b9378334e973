import { readRows, type ReadOptions } from '../../src/files/read-rows';

async function* chunked(content: string | Buffer, size: number) {
  const bytes = Buffer.from(content);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export async function read(
  content: string | Buffer,
  fileName = 'rows.csv',
  chunkBytes = 65_536,
  options: ReadOptions = {},
) {
  const rows = [];
  for await (const row of readRows(chunked(content, chunkBytes), fileName, options)) rows.push(row);
  return rows;
}

export const valuesOf = async (...args: Parameters<typeof read>) => (await read(...args)).map((row) => row.values);

/** The rows' values, and what the user is told. */
export async function outcomeOf(content: string | Buffer, options: ReadOptions = {}) {
  const notices: string[] = [];
  const values = await valuesOf(content, 'rows', 65_536, { ...options, onNotice: (notice) => notices.push(notice) });
  return { values, notices };
}
