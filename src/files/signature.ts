/** Tells a workbook from text by its first bytes, whatever the file is called. */

/** An .xlsx file is a zip archive. Older workbooks, and those with a password, are Microsoft's compound files. */
const SIGNATURES = { zip: [0x50, 0x4b, 0x03, 0x04], compound: [0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, 0x1a, 0xe1] };
const LONGEST = SIGNATURES.compound.length;

export type Container = keyof typeof SIGNATURES;

/** Looks at the start of `source`, and gives all its bytes back. Text has no container. */
export async function findContainer(
  source: AsyncIterator<Uint8Array>,
): Promise<{ container?: Container; bytes: AsyncIterable<Uint8Array> }> {
  const head: Uint8Array[] = [];
  const start: number[] = [];
  while (start.length < LONGEST) {
    const next = await source.next();
    if (next.done) break;
    head.push(next.value);
    start.push(...next.value.subarray(0, LONGEST));
  }
  async function* bytes() {
    yield* head;
    yield* { [Symbol.asyncIterator]: () => source };
  }
  const containers = Object.keys(SIGNATURES) as Container[];
  const container = containers.find((name) => SIGNATURES[name].every((byte, index) => byte === start[index]));
  return { container, bytes: bytes() };
}
