/** A step's unsaved edits, and the Configure Action body that they become. */

import type { ActionInput, Problem } from '../api';

/** While a value is typed as JSON, `json` holds that text and `value` is out of date. */
export interface Pair {
  name: string;
  value: unknown;
  json?: string;
}

export interface Condition {
  variable: string;
  operator: string;
  values?: unknown[];
  combinator?: string;
}

export interface ConditionGroup {
  conditions: Condition[];
  combinator?: string;
}

/** Only what the user has touched, so that saving leaves the rest as it is on the server. */
export interface Draft {
  inputs: Record<string, unknown>;
  run_if?: { conditions: unknown[] };
  continue_workflow_if_action_fails?: boolean;
}

export const isList = ({ type }: ActionInput): boolean => type === 'pairs' || type === 'json_pairs';

export const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** Gives the body to send, or the problems that keep it from being written as JSON. */
export function toBody(draft: Draft, definitions: ActionInput[]): { body: object; problems: Problem[] } {
  const problems: Problem[] = [];
  const inputs = { ...draft.inputs };

  function readPair(field: string, { name, value, json }: Pair): Pair {
    try {
      return { name, value: json === undefined ? value : JSON.parse(json) };
    } catch {
      const message = `The value of "${name}" is not JSON: ${json}. Choose Text to send it as it is.`;
      problems.push({ field, code: 'invalid_value', message });
      return { name, value };
    }
  }

  for (const { name } of definitions.filter(isList)) {
    const pairs = inputs[name] as Pair[] | undefined;
    if (!pairs) continue;
    inputs[name] = pairs.filter((pair) => pair.name || pair.value || pair.json).map((pair) => readPair(name, pair));
  }
  return { body: { ...draft, inputs }, problems };
}
