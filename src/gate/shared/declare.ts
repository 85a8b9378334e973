/**
 * Settings that a workflow file or a program declares. It declares them again at every start, and that must not undo
 * what an operator has changed since.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Values } from '../../plugin/values';
import { readSettings, type SharedLimitSettings } from './settings';
import type { Saved } from './shared-limits';

/** Clean settings, and `null` for each key that is named in order to unset it. */
export type Declaration = Values;

const DEFAULTS: Values = { per_key: false, learn: true };

/** Throws with every problem at once. */
export function readDeclaration(sent: unknown): Declaration {
  const settings = readSettings(sent);
  const named = Object.entries(sent as Values).filter(([, value]) => value !== undefined);
  return { ...Object.fromEntries(named.map(([key]) => [key, null])), ...settings };
}

/** What is to be stored, or undefined if the declaration is the same as before. */
export function applyDeclaration(stored: Saved | undefined, declaration: Declaration): Saved | undefined {
  const isAsBefore = Object.keys(declaration).every((key) =>
    isDeepStrictEqual(stored?.declared?.[key], declaration[key]),
  );
  if (isAsBefore) return undefined;
  // Other programs may declare other keys, and their restarts must find those as they left them.
  return {
    settings: readSettings({ ...stored?.settings, ...declaration }),
    declared: { ...stored?.declared, ...declaration },
  };
}

/** Each declared key whose stored value is another, with both values as a message quotes them. */
export function differencesOf(settings: SharedLimitSettings, declaration: Declaration) {
  const words = (value: unknown) => JSON.stringify(value) ?? 'unset';
  return Object.keys(declaration).flatMap((key) => {
    const [stored, declared] = [{ ...settings } as Values, declaration].map((values) => values[key] ?? DEFAULTS[key]);
    return isDeepStrictEqual(stored, declared) ? [] : { key, stored: words(stored), declared: words(declared) };
  });
}

export function describeDifferences(name: string, settings: SharedLimitSettings, declaration: Declaration): string[] {
  return differencesOf(settings, declaration).map(
    ({ key, stored, declared }) =>
      `The shared limit ${name} was changed after it was declared, and stays so: ` +
      `its ${key} setting is ${stored}, where the declaration has ${declared}.`,
  );
}
