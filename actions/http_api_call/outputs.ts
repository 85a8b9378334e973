/** Turns a reply into a cell's outputs. */
import { readOutput, readPath, WHOLE_REPLY } from '../../src/plugin/references';
import { isRecord, type Values } from '../../src/plugin/values';
import type { Pair } from './inputs';
import type { Reply } from '../../src/http/send';

/** A record's own `location`, such as a town, is not replaced by the header, except in a 303, which is about nothing else. */
function locationOf({ status, headers }: Reply, json: unknown): Values | undefined {
  if (status === 303) return { location: headers.location ?? '' };
  const isTaken = isRecord(json) && Object.hasOwn(json, 'location');
  return status < 300 && headers.location && !isTaken ? { location: headers.location } : undefined;
}

export function outputsOf(reply: Reply, json: unknown, picks: Pair[] = []): { outputs: Values; warning?: string } {
  const whole = { [WHOLE_REPLY]: json === undefined ? reply.text : json };
  const location = locationOf(reply, json);
  // Where the outputs are the reply and nothing else, `readOutput` gives them as the whole reply, which saves a copy.
  const isJustReply = isRecord(json) && !location && !Object.hasOwn(json, WHOLE_REPLY);
  const all = isJustReply ? json : { ...(isRecord(json) && json), ...whole, ...location };
  if (picks.length === 0) return { outputs: all };

  const found = picks.map(({ value: path }) =>
    Array.isArray(json) && /^\d/.test(path) ? readPath(json, path) : readOutput(all, path),
  );
  const outputs = Object.fromEntries(picks.map(({ name }, index) => [name, found[index] ?? null]));
  if (found.some((value) => value !== undefined)) return { outputs };
  // A mistyped path would otherwise lose every answer, and the call cannot always be made again.
  const paths = picks.map(({ value }) => value).join(' or ');
  return { outputs: { ...outputs, ...whole }, warning: `The reply has nothing at ${paths}.` };
}

/** The picked outputs and nothing else, even if none was found. */
export function picksOf(reply: Reply, json: unknown, picks: Pair[] = []): { outputs: Values; warning?: string } {
  if (picks.length === 0) return { outputs: {} };
  const { outputs, warning } = outputsOf(reply, json, picks);
  return { outputs: warning ? Object.fromEntries(picks.map(({ name }) => [name, null])) : outputs, warning };
}
