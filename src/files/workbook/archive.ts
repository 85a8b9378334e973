/** An .xlsx file is a zip archive of XML files, which are called its parts. */
import { BlobReader, configure, ZipReader, type FileEntry } from '@zip.js/zip.js/index-native.js';
import { RowsFileError } from '../row-rules';
import type { Container } from '../signature';

const MB = 1024 * 1024;
const MAX_FILE_BYTES = 50 * MB;
const MAX_UNPACKED_BYTES = 500 * MB;
/** A workbook has a few parts for each sheet and picture. */
const MAX_PARTS = 20_000;
const AS_CSV = 'Save the sheet as "CSV UTF-8", which may have any size.';
export const SAVE_AS = 'Open it in a spreadsheet, and save it as .xlsx or as "CSV UTF-8".';

// The page may start no workers. Chunks are small, because one can unpack to a thousand times its size at once.
configure({ useWebWorkers: false, chunkSize: 16 * 1024 });

export const badWorkbook = (problem: string) => new RowsFileError(undefined, problem);
export const damaged = (detail: string) =>
  badWorkbook(`The workbook is damaged: ${detail}. Download or save it again.`);
export const tooLarge = (limit: string) => badWorkbook(`The workbook is past the limit of ${limit}. ${AS_CSV}`);

export class Archive {
  static async open(bytes: AsyncIterable<Uint8Array>, container: Container): Promise<Archive> {
    // A zip archive lists its parts at its end, so the packed file is held whole.
    const file = await collect(bytes);
    if (container === 'compound') throw await explainCompound(file);

    const zip = new ZipReader(new BlobReader(file), { checkCrc32: true });
    const parts = new Map<string, FileEntry>();
    let [count, unpackedBytes] = [0, 0];
    try {
      for await (const entry of zip.getEntriesGenerator()) {
        // The library stops a part that unpacks to more than it states, so the stated sizes can be trusted.
        unpackedBytes += entry.uncompressedSize;
        if (unpackedBytes > MAX_UNPACKED_BYTES) throw tooLarge(`${MAX_UNPACKED_BYTES / MB} MB when unpacked`);
        if (++count > MAX_PARTS) throw tooLarge(`${MAX_PARTS} parts`);
        if (entry.encrypted) throw badWorkbook('This is a zip archive with a password. Unpack it first.');
        if (!entry.directory) parts.set(keyOf(entry.filename), entry);
      }
    } catch (error) {
      throw error instanceof RowsFileError ? error : damaged('its end is missing or cannot be read');
    }
    return new Archive(parts);
  }

  private constructor(private readonly parts: Map<string, FileEntry>) {}

  has(path: string): boolean {
    return this.parts.has(keyOf(path));
  }

  /** Unpacks a part only as fast, and as far, as its text is taken. */
  async *texts(path: string): AsyncGenerator<string> {
    const part = this.parts.get(keyOf(path));
    if (!part) throw damaged(`its part ${path} is missing`);
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
    const reader = readable.getReader();
    let hasFailed = false;
    const unpacking = part.getData(writable).catch(async () => {
      hasFailed = true;
      await reader.cancel().catch(() => {});
    });
    const decoder = new TextDecoder('utf-8', { fatal: true });
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        yield decoder.decode(next.value, { stream: true });
      }
      await unpacking;
    } catch {
      hasFailed = true;
    } finally {
      await reader.cancel().catch(() => {});
    }
    if (hasFailed) throw damaged(`its part ${path} cannot be unpacked`);
  }
}

/** Writers differ in the letter case of a part's name, and in their slashes. */
const keyOf = (path: string) => path.replaceAll('\\', '/').replace(/^\//, '').toLowerCase();

async function collect(bytes: AsyncIterable<Uint8Array>): Promise<Blob> {
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw tooLarge(`${MAX_FILE_BYTES / MB} MB`);
    chunks.push(chunk as Uint8Array<ArrayBuffer>);
  }
  return new Blob(chunks);
}

/** A compound file names its streams in UTF-16, and an encrypted workbook is one of those. */
async function explainCompound(file: Blob): Promise<RowsFileError> {
  const text = new TextDecoder('utf-16le').decode(await file.arrayBuffer());
  return badWorkbook(
    text.includes('EncryptedPackage')
      ? 'The workbook is encrypted. Open it in a spreadsheet, and save a copy with no password.'
      : `This is an old .xls workbook, or another old Office file. ${SAVE_AS}`,
  );
}
