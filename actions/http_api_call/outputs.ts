/** Turns a reply into a cell's outputs. */
import { parseKeepingIds } from '../../src/plugin/long-numbers';
import { readPath } from '../../src/plugin/references';
import { isNestedDeeperThan, isRecord, MAX_NESTING, type Values } from '../../src/plugin/values';
import type { Pair } from './inputs';
import type { Reply } from '../../src/http/send';

/** Undefined if the text is not JSON that can be stored. */
export function parseReply(text: string): unknown {
  try {
    const json = parseKeepingIds(text);
    return isNestedDeeperThan(json, MAX_NESTING) ? undefined : json;
  } catch {
    return undefined;
  }
}

function allOutputs({ status, headers, text }: Reply, json: unknown): Values {
  if (status === 303) return { ...(isRecord(json) && json), location: headers.location ?? '' };
  return isRecord(json) ? json : { response_body: json === undefined ? text : json };
}

export function outputsOf(reply: Reply, json: unknown, picks: Pair[] = []): { outputs: Values; warning?: string } {
  const all = allOutputs(reply, json);
  if (picks.length === 0) return { outputs: all };

  const found = picks.map(({ value: path }) => readPath(Array.isArray(json) && /^\d/.test(path) ? json : all, path));
  const outputs = Object.fromEntries(picks.map(({ name }, index) => [name, found[index] ?? null]));
  if (found.some((value) => value !== undefined)) return { outputs };
  // The reply is not kept, so a mistyped path would otherwise lose every answer without a word.
  return { outputs, warning: `The reply has nothing at ${picks.map(({ value }) => value).join(' or ')}.` };
}
