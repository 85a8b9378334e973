/** Configure Action: a body is cleaned, merged into what is stored, and the merged result is validated. */
import type { Action } from './action';
import type { ConditionGroup } from './conditions';
import { invalidValue, refusal, refuseIfAny, show, type Problem } from './errors';
import { faultsOf, isUnresolved } from './faults';
import { IDLE_FLAG, mergeRunIf } from './run-if';
import { nearestName, type Sources } from './unresolved';
import { schemaProblems } from './validate';
import { isNestedDeeperThan, isRecord, MAX_NESTING, own, type Values } from './values';

export interface Settings {
  inputs: Values;
  run_if?: { conditions: ConditionGroup[] };
  continue_workflow_if_action_fails?: boolean;
  [IDLE_FLAG]?: boolean;
  note?: string;
}

export interface Configured extends Settings {
  missing_inputs: string[];
  warnings: Problem[];
}

const OPTIONS = ['run_if', 'continue_workflow_if_action_fails', IDLE_FLAG, 'note'] as const;
const MAX_SETTINGS_BYTES = 256 * 1024;
const MAX_INPUTS_SENT = 100;
const NAMES_SHOWN = 50;

export function missingInputs(action: Action, inputs: Values): string[] {
  const isSet = (name?: string) => name !== undefined && inputs[name] !== undefined;
  return Object.entries(action.inputs)
    .filter(([name, { required, unless }]) => required && !isSet(name) && !isSet(unless))
    .map(([name]) => name);
}

/** Whether `configure` needs the names of the shared limits to judge this body. */
export function namesSharedLimit(action: Action, body: unknown): boolean {
  const sent = isRecord(body) && isRecord(body.inputs) ? body.inputs : {};
  return Object.entries(action.inputs).some(([name, input]) => input.namesSharedLimit && Boolean(sent[name]));
}

/** Throws with every problem at once. References and shared limits are checked only if their argument is given. */
export function configure(
  action: Action,
  stored: Settings,
  body: unknown,
  sources?: Sources,
  sharedLimits?: string[],
): Configured {
  const errors: Problem[] = [];
  const warnings: Problem[] = [];
  const { inputs: sent = {}, ...options } = readBody(body);
  if (!isRecord(sent)) errors.push(invalidValue('inputs', 'an object of input names and values', sent));

  const settings = {
    ...mergeOptions(action, stored, options, errors, warnings),
    inputs: mergeInputs(action, stored.inputs, isRecord(sent) ? sent : {}, errors, warnings),
  } as Settings;
  errors.push(...schemaProblems(action, settings));

  const isValid = (field: string) => !errors.some((error) => error.field === field);
  const validInputs = Object.fromEntries(Object.entries(settings.inputs).filter(([name]) => isValid(name)));
  const runIf = isValid('run_if') ? settings.run_if?.conditions : undefined;
  for (const fault of faultsOf(action, validInputs, runIf, sources)) {
    (isUnresolved(fault) && !action.inputs[fault.field]?.mustResolve ? warnings : errors).push(fault);
  }
  for (const [name, value] of Object.entries(validInputs)) {
    if (!sharedLimits || !action.inputs[name]?.namesSharedLimit) continue;
    errors.push(...checkKnown(name, value as string, sharedLimits));
  }
  refuseIfAny(errors);
  warnings.push(...(action.warn?.(settings.inputs) ?? []));
  warnings.sort((a, b) => a.field.localeCompare(b.field));
  return { ...settings, missing_inputs: missingInputs(action, settings.inputs), warnings };
}

function checkKnown(field: string, name: string, known: string[]): Problem[] {
  if (known.includes(name)) return [];
  const more = known.length > NAMES_SHOWN ? ` and ${known.length - NAMES_SHOWN} more` : '';
  const list = known.length > 0 ? known.slice(0, NAMES_SHOWN).join(', ') + more : 'there is none yet';
  return [invalidValue(field, `the name of a shared limit (${list})`, name)];
}

function readBody(body: unknown): Values {
  const refuse = (rule: string) => refusal([invalidValue('body', rule, body)]);
  if (!isRecord(body)) throw refuse('an object such as {"inputs": {...}}');
  if (isNestedDeeperThan(body, MAX_NESTING)) throw refuse(`nested at most ${MAX_NESTING} levels deep`);
  if (Buffer.byteLength(JSON.stringify(body)) > MAX_SETTINGS_BYTES) throw refuse(`at most ${MAX_SETTINGS_BYTES} bytes`);
  if (isRecord(body.inputs) && Object.keys(body.inputs).length > MAX_INPUTS_SENT) {
    throw refuse(`at most ${MAX_INPUTS_SENT} inputs`);
  }
  return body;
}

function mergeOptions(action: Action, stored: Settings, sent: Values, errors: Problem[], warnings: Problem[]): Values {
  for (const field of Object.keys(sent).filter((name) => !OPTIONS.some((option) => option === name))) {
    const hint = own(action.inputs, field) ? 'Put it inside "inputs".' : `Use inputs, ${OPTIONS.join(', ')}.`;
    errors.push({ field, code: 'unknown_field', message: `${show(field)} is not a key of this body. ${hint}` });
  }
  const given: Values = { ...sent, run_if: mergeRunIf(stored.run_if, sent.run_if, warnings) };
  const merged: Values = {};
  for (const name of OPTIONS) {
    const value = given[name] === undefined ? stored[name] : given[name];
    if (value !== undefined && value !== null && value !== '') merged[name] = value;
  }
  if (merged.run_if !== undefined && action.parksRows) {
    const message =
      `${action.id} takes no run_if, because a row that skipped it would not be limited. ` +
      'Use its exclude input to let rows through, or a filter step before it to stop them.';
    errors.push({ field: 'run_if', code: 'invalid_value', message });
    delete merged.run_if;
  }
  return merged;
}

function mergeInputs(action: Action, stored: Values, sent: Values, errors: Problem[], warnings: Problem[]): Values {
  const merged = { ...stored };
  for (const [name, input] of Object.entries(action.inputs)) {
    if (input.required && input.default !== undefined) merged[name] ??= input.default;
  }

  const unset: string[] = [];
  for (const [field, raw] of Object.entries(sent)) {
    if (raw === undefined) continue;
    const input = own(action.inputs, field);
    const trimmed = typeof raw === 'string' ? raw.trim() : raw;
    if (!input) {
      warnings.push({ field, code: 'unknown_field', message: unknownInputMessage(action, field) });
    } else if (typeof raw === 'number') {
      const message = `${field} was dropped because it is a raw JSON number. Quote it: "${raw}".`;
      warnings.push({ field, code: 'unknown_field', message });
    } else if (trimmed === null || trimmed === '') {
      unset.push(field);
      delete merged[field];
    } else {
      const value = input.clean ? input.clean(trimmed) : trimmed;
      const partner = input.changesWith;
      const partnerWasDropped = partner && typeof sent[partner] === 'number' && stored[partner] !== undefined;
      if (partnerWasDropped && value !== merged[field] && input.options?.some((option) => option.value === value)) {
        const message = `${field} was not changed, because the old ${partner} would have applied to it. Send both again.`;
        warnings.push({ field, code: 'not_applied', message });
      } else merged[field] = value;
    }
  }

  for (const field of missingInputs(action, merged)) {
    const { rule, unless = '' } = action.inputs[field]!;
    if (unset.includes(field)) {
      errors.push(invalidValue(field, rule, sent[field]));
    } else if (unset.includes(unless) && stored[unless] !== undefined) {
      errors.push(invalidValue(unless, `set while ${field} is unset`, sent[unless]));
    }
  }
  return merged;
}

function unknownInputMessage(action: Action, field: string): string {
  const names = Object.keys(action.inputs);
  const nearest = nearestName(field, names);
  const hint = nearest ? `Did you mean "${nearest}"?` : `Its inputs are ${names.join(', ')}.`;
  return `${show(field)} was dropped because ${action.id} has no such input. ${hint}`;
}
