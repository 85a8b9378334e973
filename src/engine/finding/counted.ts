/**
 * The rows that a count found, as a text that the client hands back: the first row's number, and a compressed bitmap
 * of the numbers from there. So the server keeps nothing, and a million rows take 170 KB at most.
 */
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { invalidValue, refusal } from '../../plugin/errors';
import type { RowRange } from '../model';

const MAX_BITMAP_BYTES = 32 * 1024 * 1024;

/** `numbers` are in order. */
export function writeCounted(numbers: number[]): string {
  const [first = 1, last = 1] = [numbers[0], numbers.at(-1)];
  const bits = new Uint8Array(((last - first) >>> 3) + 1);
  for (const seq of numbers) bits[(seq - first) >>> 3]! |= 1 << ((seq - first) % 8);
  return `${first}.${deflateRawSync(bits).toString('base64url')}`;
}

export function readCounted(counted: string): { range: RowRange; has: (seq: number) => boolean } {
  const [, first, packed = ''] = /^([1-9]\d{0,14})\.([\w-]+)$/.exec(counted) ?? [];
  const firstSeq = Number(first);
  let bits: Uint8Array;
  try {
    bits = inflateRawSync(Buffer.from(packed, 'base64url'), { maxOutputLength: MAX_BITMAP_BYTES });
  } catch {
    throw refusal([invalidValue('counted', 'the text that rows/count gave', counted)]);
  }
  const has = (seq: number) => ((bits[Math.floor((seq - firstSeq) / 8)] ?? 0) & (1 << ((seq - firstSeq) % 8))) !== 0;
  return { range: { firstSeq, lastSeq: firstSeq + bits.length * 8 - 1 }, has };
}
