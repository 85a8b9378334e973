/** Reads the true costs of a call from its reply, as that passes. */
import type { Transform } from 'node:stream';
import { finished } from 'node:stream/promises';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { JSONParser } from '@streamparser/json';
import type { Cost } from '../../plugin/action';
import { own } from '../../plugin/values';
import { JSON_TYPE, STREAM_TYPE } from '../../http/replies/parsed-body';
import type { Units } from '../shared/rules';
import { END_OF_STREAM, StatedCosts, streamReader } from '../shared/stated-costs';

/** Past these a reply keeps its estimate, since one string or one event must be kept whole to be read. */
const MAX_JSON_BYTES = 64 * 1024 * 1024;
const MAX_EVENT_BYTES = 16 * 1024 * 1024;
const JSON_LINES_TYPE = /^[^;]*[/+-](nd-?json|jsonl|json-?lines|stream\+json)\s*(;|$)/i;
const UNPACKERS: Record<string, () => Transform> = {
  gzip: createUnzip,
  deflate: createUnzip,
  br: createBrotliDecompress,
};

/** It is given no chunk at the end, and throws when it can read no further. */
type Parser = (chunk?: Uint8Array) => void;

function jsonParser(stated: StatedCosts): Parser {
  const paths = stated.paths.map((path) => `$.${path}`);
  // With this separator it also reads JSON lines that are sent as plain JSON.
  const parser = new JSONParser({ paths, keepStack: false, stringBufferSize: 64 * 1024, separator: '' });
  parser.onValue = ({ value, key, stack }) => {
    const keys = [...stack.slice(1).map((parent) => parent.key), key];
    stated.note(keys.reduceRight<unknown>((inner, name) => ({ [String(name)]: inner }), value));
  };
  let bytes = 0;
  return (chunk) => {
    if (!chunk) return;
    if ((bytes += chunk.length) > MAX_JSON_BYTES) throw new RangeError('The reply is too long.');
    parser.write(chunk);
  };
}

function streamParser(stated: StatedCosts): Parser {
  const decoder = new TextDecoder();
  let bytes = 0;
  const read = streamReader(stated, () => (bytes = 0));
  return (chunk) => {
    if (!chunk) return read(END_OF_STREAM);
    if ((bytes += chunk.length) > MAX_EVENT_BYTES) throw new RangeError('An event is too long.');
    read(decoder.decode(chunk, { stream: true }));
  };
}

export interface CostReader {
  /** Resolves when the chunk has been read. It never rejects: a reply that cannot be read states no cost. */
  write(chunk: Uint8Array): Promise<void> | void;
  end(): Promise<Cost | undefined>;
}

/** Gives nothing if no cost can be read from such a reply. `packing` is how its bytes are compressed. */
export function costReader(units: Units, contentType: string, packing = ''): CostReader | undefined {
  const isStream = STREAM_TYPE.test(contentType) || JSON_LINES_TYPE.test(contentType);
  const parserFor = isStream ? streamParser : JSON_TYPE.test(contentType) && jsonParser;
  const stated = new StatedCosts(units);
  if (!parserFor || stated.paths.length === 0) return undefined;
  const unpacker = own(UNPACKERS, packing.toLowerCase())?.();
  let parse: Parser | undefined;
  let isBroken = false;
  const read = (chunk?: Uint8Array) => {
    try {
      if (!isBroken) (parse ??= parserFor(stated))(chunk);
    } catch {
      isBroken = true;
      unpacker?.destroy();
    }
  };
  const costsAtEnd = () => {
    read();
    return stated.costs;
  };
  if (!unpacker) return { write: read, end: () => Promise.resolve(costsAtEnd()) };

  let onWritten = () => {};
  const done = finished(unpacker.on('data', read)).catch(() => onWritten());
  return {
    write: (chunk) =>
      new Promise((resolve) => {
        onWritten = resolve;
        unpacker.write(chunk, () => resolve());
      }),
    async end() {
      unpacker.end();
      await done;
      return costsAtEnd();
    },
  };
}
