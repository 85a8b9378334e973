/** Reads the true costs of a call from its reply, as that passes. */
import type { Transform } from 'node:stream';
import { finished } from 'node:stream/promises';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { JSONParser } from '@streamparser/json';
import { createParser } from 'eventsource-parser';
import type { Cost } from '../../plugin/action';
import { own } from '../../plugin/values';
import { JSON_TYPE, STREAM_TYPE } from '../../http/replies/parsed-body';
import { readCosts } from '../shared/cost';
import type { Units } from '../shared/rules';

/** Past these a reply keeps its estimate, since one string or one event must be kept whole to be read. */
const MAX_JSON_BYTES = 64 * 1024 * 1024;
const MAX_EVENT_BYTES = 16 * 1024 * 1024;
const UNPACKERS: Record<string, () => Transform> = {
  gzip: createUnzip,
  deflate: createUnzip,
  br: createBrotliDecompress,
};

/** Throws when it can read no further. */
type Parser = (chunk: Uint8Array) => void;
type OnCosts = (costs: Cost | undefined) => void;

function jsonParser(units: Units, onCosts: OnCosts): Parser {
  const paths = Object.values(units).flatMap(({ readFrom = [] }) => readFrom.map((path) => `$.${path}`));
  const parser = new JSONParser({ paths, keepStack: false, stringBufferSize: 64 * 1024 });
  parser.onValue = ({ value, key, stack }) => {
    const keys = [...stack.slice(1).map((parent) => parent.key), key];
    onCosts(
      readCosts(
        units,
        keys.reduceRight<unknown>((inner, name) => ({ [String(name)]: inner }), value),
      ),
    );
  };
  let bytes = 0;
  return (chunk) => {
    if ((bytes += chunk.length) > MAX_JSON_BYTES) throw new RangeError('The reply is too long.');
    parser.write(chunk);
  };
}

function eventParser(units: Units, onCosts: OnCosts): Parser {
  const decoder = new TextDecoder();
  let bytes = 0;
  const parser = createParser({
    onEvent({ data }) {
      bytes = 0;
      try {
        onCosts(readCosts(units, JSON.parse(data)));
      } catch {
        // Not every event is JSON: OpenAI's last one is `[DONE]`.
      }
    },
  });
  return (chunk) => {
    if ((bytes += chunk.length) > MAX_EVENT_BYTES) throw new RangeError('An event is too long.');
    parser.feed(decoder.decode(chunk, { stream: true }));
  };
}

export interface CostReader {
  /** Resolves when the chunk has been read. It never rejects: a reply that cannot be read states no cost. */
  write(chunk: Uint8Array): Promise<void> | void;
  end(): Promise<Cost | undefined>;
}

/** Gives nothing if no cost can be read from such a reply. `packing` is how its bytes are compressed. */
export function costReader(units: Units, contentType: string, packing = ''): CostReader | undefined {
  const parserFor = JSON_TYPE.test(contentType) ? jsonParser : STREAM_TYPE.test(contentType) && eventParser;
  if (!parserFor || !Object.values(units).some(({ readFrom }) => readFrom)) return undefined;
  const unpacker = own(UNPACKERS, packing.toLowerCase())?.();
  let costs: Cost | undefined;
  let parse: Parser | undefined;
  let isBroken = false;
  const read = (chunk: Uint8Array) => {
    try {
      if (!isBroken) (parse ??= parserFor(units, (found) => (costs = found ? { ...costs, ...found } : costs)))(chunk);
    } catch {
      isBroken = true;
      unpacker?.destroy();
    }
  };
  if (!unpacker) return { write: read, end: () => Promise.resolve(costs) };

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
      return costs;
    },
  };
}
