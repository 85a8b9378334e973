import { Parser } from 'htmlparser2';
import { damaged, type Archive } from './archive';

const MAX_DEPTH = 100;

export type Attributes = Record<string, string | undefined>;

/** Elements go by their local names, since some writers give each a prefix, as in `x:row`. */
export interface XmlHandler {
  open(name: string, attributes: Attributes, parent: string | undefined): void;
  /** One text may come in several pieces. */
  text?(piece: string): void;
  close?(name: string): void;
}

/** Parses a part, and pauses after each piece of it so that the caller can pass on what the handler has gathered. */
export async function* parseInSteps(archive: Archive, path: string, handler: XmlHandler): AsyncGenerator<void> {
  const open: string[] = [];
  let isEmpty = true;
  const parser = new Parser(
    {
      onopentag(tag, attributes) {
        const name = tag.slice(tag.indexOf(':') + 1);
        handler.open(name, attributes, open.at(-1));
        isEmpty = false;
        if (open.push(name) > MAX_DEPTH) throw damaged(`its part ${path} is nested too deeply`);
      },
      ontext: (piece) => handler.text?.(piece),
      onclosetag() {
        const name = open.pop()!;
        handler.close?.(name);
      },
    },
    { xmlMode: true },
  );

  let endsInReturn = false;
  for await (const text of archive.texts(path)) {
    // XML reads each line end as a line feed, which this parser leaves to its caller. Excel writes them as CRLF.
    parser.write((endsInReturn && text[0] === '\n' ? text.slice(1) : text).replace(/\r\n?/g, '\n'));
    endsInReturn = text.endsWith('\r');
    yield;
  }
  if (isEmpty || open.length > 0) throw damaged(`its part ${path} is not complete`);
}

export async function parse(archive: Archive, path: string, handler: XmlHandler): Promise<void> {
  const steps = parseInSteps(archive, path, handler);
  while (!(await steps.next()).done);
}

export const isOn = (flag: string | undefined): boolean => flag === '1' || flag === 'true';
