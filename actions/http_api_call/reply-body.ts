import { brotliDecompressSync, unzipSync } from 'node:zlib';
import { own } from '../../src/plugin/values';

export const MAX_REPLY_BYTES = 2 * 1024 * 1024;

export interface ReplyBody {
  text: string;
  /** Why `text` is not the whole reply. `detail` follows "the destination answered HTTP 200". */
  flaw?: { code: 'reply_too_large' | 'reply_unreadable'; detail: string };
}

const TOO_LARGE = { code: 'reply_too_large', detail: `with more than ${MAX_REPLY_BYTES} bytes` } as const;
const UNPACKERS = { gzip: unzipSync, deflate: unzipSync, br: brotliDecompressSync };

export function readBody(bytes: Buffer, contentEncoding = ''): ReplyBody {
  const packing = /gzip|deflate|br|zstd|compress/.exec(contentEncoding.toLowerCase())?.[0];
  const flaw = bytes.length > MAX_REPLY_BYTES ? TOO_LARGE : undefined;
  if (!packing || bytes.length === 0) return { text: new TextDecoder().decode(bytes), flaw };

  const unreadable = { code: 'reply_unreadable', detail: `in ${packing}, which could not be unpacked` } as const;
  const unpack = own(UNPACKERS, packing);
  if (flaw || !unpack) return { text: '', flaw: flaw ?? unreadable };
  try {
    return readBody(unpack(bytes, { maxOutputLength: MAX_REPLY_BYTES }));
  } catch (error) {
    return {
      text: '',
      flaw: (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? TOO_LARGE : unreadable,
    };
  }
}
