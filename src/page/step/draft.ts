/** A step's unsaved edits, and the Configure Action body that they become. */

import type { NodeView } from '../../engine/views';
import type { ActionInput, Problem } from '../api';
import { toStored, type ValueType } from './body-values';

/** Once a body's value is edited, `value` is the text in its box, and `type` what that is to be sent as. */
export interface Pair {
  name: string;
  value: unknown;
  type?: ValueType;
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
  /** The step as it was when the editing began. */
  base: NodeView;
  inputs: Record<string, unknown>;
  run_if?: { conditions: unknown[] };
  continue_workflow_if_action_fails?: boolean;
}

export const isList = ({ type }: ActionInput): boolean => type === 'pairs' || type === 'json_pairs';

export const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

const hasPairs = (input: ActionInput): boolean => isList(input) || input.type === 'picks';

/** Blank lines are not sent. They must leave the form too, or an error would count lines otherwise than the user. */
export function withoutBlankLines(draft: Draft, definitions: ActionInput[]): Draft {
  const inputs = { ...draft.inputs };
  for (const { name } of definitions.filter(hasPairs)) {
    if (inputs[name]) inputs[name] = (inputs[name] as Pair[]).filter((pair) => pair.name || pair.value);
  }
  const oauth = inputs.oauth as { params?: Pair[] } | null | undefined;
  if (oauth?.params) inputs.oauth = { ...oauth, params: oauth.params.filter((pair) => pair.name || pair.value) };
  return { ...draft, inputs };
}

/** Gives the body to send, or the problems that keep it from being written as JSON. */
export function toBody({ base, ...draft }: Draft, definitions: ActionInput[]): { body: object; problems: Problem[] } {
  const problems: Problem[] = [];
  const inputs = { ...draft.inputs };

  function readPair(field: string, { name, value, type }: Pair): Pair {
    const stored = type ? toStored(value as string, type) : value;
    if (stored === undefined) {
      const wanted = type === 'json' ? 'JSON' : type === 'number' ? 'a number' : 'yes or no';
      const message = `The value of "${name}" is not ${wanted}: ${value as string}. Choose Text to send it as it is.`;
      problems.push({ field, code: 'invalid_value', message });
    }
    return { name, value: stored };
  }

  for (const { name } of definitions.filter(hasPairs)) {
    const pairs = inputs[name] as Pair[] | undefined;
    if (!pairs) continue;
    inputs[name] = pairs.map((pair) => readPair(name, pair));
  }
  return { body: { ...draft, inputs, revision: base.revision }, problems };
}
