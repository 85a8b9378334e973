import { brotliDecompressSync, inflateRawSync, unzipSync, type ZlibOptions } from 'node:zlib';
import { own } from '../../plugin/values';

export const MAX_REPLY_BYTES = 2 * 1024 * 1024;

export interface ReplyBody {
  text: string;
  /** Why `text` is not the whole reply. `detail` follows "the destination answered HTTP 200". */
  flaw?: { code: 'reply_too_large' | 'reply_unreadable'; detail: string };
}

/** Some servers send `deflate` without the zlib header, whose first byte ends in 8 (or in 15, if it is really gzip). */
function inflate(bytes: Buffer, options: ZlibOptions): Buffer {
  return ([8, 15].includes(bytes[0]! % 16) ? unzipSync : inflateRawSync)(bytes, options);
}

const UNPACKERS = { gzip: unzipSync, deflate: inflate, br: brotliDecompressSync };

function decode(bytes: Buffer, contentType: string): string {
  const declared = /;\s*charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1] ?? 'utf-8';
  let decoder;
  try {
    // A byte order mark goes before the header, as in a browser.
    const start = bytes.toString('hex', 0, 3);
    decoder = new TextDecoder(start === 'efbbbf' ? 'utf-8' : start.startsWith('feff') ? 'utf-16be' : declared);
  } catch {
    decoder = new TextDecoder();
  }
  // Unless it streams, Node 20 reads windows-1252 as Latin-1, and loses "€" and the curly quotes.
  return decoder.decode(bytes, { stream: decoder.encoding === 'windows-1252' });
}

export function readBody(bytes: Buffer, contentEncoding = '', contentType = '', maxBytes = MAX_REPLY_BYTES): ReplyBody {
  const tooLarge = { code: 'reply_too_large', detail: `with more than ${maxBytes} bytes` } as const;
  const packing = /gzip|deflate|br|zstd|compress/.exec(contentEncoding.toLowerCase())?.[0];
  const flaw = bytes.length > maxBytes ? tooLarge : undefined;
  if (!packing || bytes.length === 0) return { text: decode(bytes, contentType), flaw };

  const unreadable = { code: 'reply_unreadable', detail: `in ${packing}, which could not be unpacked` } as const;
  const unpack = own(UNPACKERS, packing);
  if (flaw || !unpack) return { text: '', flaw: flaw ?? unreadable };
  try {
    return readBody(unpack(bytes, { maxOutputLength: maxBytes }), '', contentType, maxBytes);
  } catch (error) {
    return {
      text: '',
      flaw: (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge : unreadable,
    };
  }
}
