/** The fields of a step's form, and where each is read and written. */
import type { ActionInput } from '../api';
import type { Step } from '../workflow/context';
import { type Draft, isList, isSet } from './draft';
import type { ReplyRule } from './reply-rules';

const RUN_IF: ActionInput = {
  name: 'run_if',
  label: 'Run only if',
  type: 'conditions',
  description: 'A row that does not match skips this step and goes on to the next.',
  required: false,
  accepts_references: true,
};

const CONTINUE: ActionInput = {
  name: 'continue_workflow_if_action_fails',
  label: 'Go on if this step fails',
  type: 'boolean',
  description: 'Otherwise a row stops at its failed cell.',
  required: false,
  accepts_references: false,
};

const NEEDS_SHARED_LIMIT = ['priority', 'cost'];

export interface Entry {
  input: ActionInput;
  value: unknown;
  saved?: unknown;
  write: (draft: Draft, value: unknown) => Draft;
}

/** The action's own inputs, then the options of any step. A limiter has neither option: it lets no row slip past. */
export function listEntries(step: Step, draft?: Draft): Entry[] {
  const shown = { ...step, ...draft, inputs: { ...step.inputs, ...draft?.inputs } };
  const entries = step.action.inputs.map((input): Entry => ({
    input,
    value: shown.inputs[input.name],
    saved: step.inputs[input.name],
    write: (draft, value) => ({ ...draft, inputs: { ...draft.inputs, [input.name]: value } }),
  }));
  if (step.action.is_limiter) return entries;
  return [
    ...entries,
    {
      input: RUN_IF,
      value: shown.run_if?.conditions,
      write: (draft, value) => ({ ...draft, run_if: { conditions: value as unknown[] } }),
    },
    {
      input: CONTINUE,
      value: shown.continue_workflow_if_action_fails,
      write: (draft, value) => ({ ...draft, continue_workflow_if_action_fails: value as boolean }),
    },
  ];
}

export const isAboutPolling = ({ input }: Entry): boolean => ['poll_every', 'poll_for'].includes(input.name);

/** How often a row asks again matters only once a reply rule says "not ready yet". */
export function isOffered(entry: Entry, _index: number, entries: Entry[]): boolean {
  if (!isAboutPolling(entry) || isSet(entry.value)) return true;
  const rules = entries.find(({ input }) => input.type === 'reply_rules')?.value as ReplyRule[] | undefined;
  return rules?.some(({ then }) => then === 'not_ready') ?? false;
}

export function isUpFront({ input, saved }: Entry, entries: Entry[]): boolean {
  if (input.type === 'json' || input.type === 'oauth') return isSet(saved);
  if (!NEEDS_SHARED_LIMIT.includes(input.name)) return input.required || isList(input) || input.name === 'shared_limit';
  return entries.some((entry) => entry.input.name === 'shared_limit' && isSet(entry.value));
}

/** The labels of the fields that someone else has saved since a draft was begun. */
export function changedSince(step: Step, { base }: Draft): string[] {
  const before = listEntries({ ...base, action: step.action, title: step.title });
  return listEntries(step)
    .filter(({ value }, index) => JSON.stringify(value) !== JSON.stringify(before[index]!.value))
    .map(({ input }) => input.label);
}
