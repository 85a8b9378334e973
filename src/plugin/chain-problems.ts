/** What is allowed in a chain, but probably does not do what was meant. Each action judges its own steps. */
import { alwaysHolds } from './always-holds';
import type { ConditionGroup } from './conditions';
import { show } from './errors';
import { expandPath, referencesIn } from './references';
import { slug } from './slug';

export interface ChainProblem {
  code: string;
  message: string;
  /** The step on which it is shown, if that is not the one that found it. */
  stepId?: string;
}

/** Another step of the chain, as far as an action may know it. */
export interface Neighbour {
  id: string;
  title: string;
  makesCall: boolean;
  parksRows: boolean;
  releasesBatches: boolean;
  /** Where its calls go, if that is the same for every row. It may be part of a secret. */
  host?: string;
}

export interface Surroundings {
  before: Neighbour[];
  after: Neighbour[];
  hasColumn: (name: string) => boolean;
}

/** `consequence` completes "No call comes after this step, so it …". */
export function protectsNothing({ before, after }: Surroundings, consequence: string): ChainProblem[] {
  const call = before.findLast((step) => step.makesCall);
  if (!call || after.some((step) => step.makesCall)) return [];
  const message = `No call comes after this step, so it ${consequence}. Move it above ${show(call.title)}.`;
  return [{ code: 'protects_nothing', message }];
}

export function constantKey(key: string | undefined, { hasColumn }: Surroundings): ChainProblem[] {
  if (key === undefined || referencesIn(expandPath(key)).length > 0 || !hasColumn(key)) return [];
  const message = `The key is the text ${show(key)} for every row. To use that column, write {{input.${slug(key)}}}.`;
  return [{ code: 'constant_key', message }];
}

export function excludesEveryRow(exclude: ConditionGroup[] = []): ChainProblem[] {
  if (exclude.length === 0 || !alwaysHolds(exclude)) return [];
  const message = 'Every row matches the exclude conditions, so none is limited. Look for an OR that should be an AND.';
  return [{ code: 'matches_every_row', message }];
}
