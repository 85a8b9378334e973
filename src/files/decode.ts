import { RowsFileError } from './row-rules';

const LF = 0x0a;
const CR = 0x0d;
const SLICE_BYTES = 64 * 1024;

/** Text from one line of the file: all of it with its line end, or a part. */
export interface Piece {
  line: number;
  text: string;
}

export function notUtf8(line: number): RowsFileError {
  return new RowsFileError(
    line,
    'this is not UTF-8 text. Save the file as UTF-8; in a spreadsheet, choose Save As and then "CSV UTF-8".',
  );
}

/**
 * Turns bytes into text, in batches of a bounded size, and drops a byte-order mark.
 * The decoder is fed a line at a time, because its own error does not say where the bad byte is.
 */
export async function* decode(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Piece[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let line = 1;
  let previous: number | undefined;

  const piece = (bytes?: Uint8Array): Piece => {
    try {
      return { line, text: decoder.decode(bytes, { stream: bytes !== undefined }) };
    } catch {
      throw notUtf8(line);
    }
  };

  for await (const chunk of chunks) {
    for (let offset = 0; offset < chunk.length; offset += SLICE_BYTES) {
      const bytes = chunk.subarray(offset, offset + SLICE_BYTES);
      const pieces: Piece[] = [];
      let start = 0;
      for (let at = 0; at < bytes.length; at++) {
        const byte = bytes[at];
        if (byte === CR || (byte === LF && previous !== CR)) {
          pieces.push(piece(bytes.subarray(start, at + 1)));
          start = at + 1;
          line++;
        }
        previous = byte;
      }
      pieces.push(piece(bytes.subarray(start)));
      yield pieces;
    }
  }
  yield [piece()];
}

export function textOf(pieces: Piece[]): string {
  return pieces.map((piece) => piece.text).join('');
}
