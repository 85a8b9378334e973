/**
 * What is wrong with settings that fit their schema. Configure Action asks this of what it is sent. The engine asks it
 * of what is stored, which an earlier release may have accepted, or an edit elsewhere in the chain may have broken.
 */
import type { Action } from './action';
import type { ConditionGroup } from './conditions';
import { conditionsKind } from './conditions-input';
import { show, type Problem } from './errors';
import type { InputKind } from './inputs';
import { whyUnresolved, type Sources } from './unresolved';
import type { Values } from './values';

const REFERENCES_LISTED = 20;

/** References are held against `sources` only if those are given. */
export function faultsOf(action: Action, inputs: Values, runIf?: ConditionGroup[], sources?: Sources): Problem[] {
  const ofInputs = Object.entries(action.inputs).flatMap(([name, input]) =>
    faultsIn(name, input, inputs[name], sources && { ...sources, getsToken: inputs.oauth !== undefined }),
  );
  const isRefused = (name: string) => ofInputs.some(({ field, code }) => field === name && !isUnresolved({ code }));
  const validInputs = Object.fromEntries(Object.entries(inputs).filter(([name]) => !isRefused(name)));
  return [
    ...ofInputs,
    // Only a call reads secrets; the run_if before it does not.
    ...faultsIn('run_if', conditionsKind, runIf, sources && { ...sources, readsSecrets: false }),
    ...(action.check?.(validInputs) ?? []),
  ];
}

export const isUnresolved = ({ code }: { code: string }): boolean => code === 'unresolved_reference';

function faultsIn(field: string, kind: InputKind, value: unknown, sources?: Sources): Problem[] {
  if (value === undefined) return [];
  const references = [...new Map(kind.references?.(value).map((found) => [found.text, found])).values()];
  const flawed = references.filter(({ flaw }) => flaw).slice(0, REFERENCES_LISTED);
  if (flawed.length > 0) {
    return flawed.map(({ text, flaw }) => ({
      field,
      code: 'invalid_value',
      message: `${field} has ${show(text)}, which ${flaw}.`,
    }));
  }

  const unresolved: Problem[] = [];
  for (const reference of references) {
    const cause = sources && whyUnresolved(reference, sources);
    if (!cause) continue;
    const message = `${field} refers to ${show(reference.text)}, which matches nothing earlier in the chain. ${cause}`;
    if (unresolved.push({ field, code: 'unresolved_reference', message }) === REFERENCES_LISTED) break;
  }
  return [...(kind.check?.(field, value) ?? []), ...unresolved];
}
