/** Makes the workflow that a file describes, in memory, so that nothing is stored until all of it has been checked. */
import { randomUUID } from 'node:crypto';
import type { Action } from '../../plugin/action';
import { configure } from '../../plugin/configure';
import { invalidValue, problemsOf, type Problem } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { Chain } from '../chain';
import { merged } from '../columns';
import type { Step, Workflow } from '../model';
import { newRev } from '../store/records';
import type { Column } from '../views';
import { stepPlace, within, type StepSpec, type WorkflowSpec } from './format';

/** Configure Action only warns that it has dropped a value. A workflow without that value is not the one in the file. */
const DROPS_VALUE = 'unknown_field';

export interface Built {
  chain: Chain;
  /** The workflow cannot be made. */
  errors: Problem[];
  /** It can be made, but is probably not ready to run. */
  warnings: Problem[];
}

export type Blueprint = Pick<WorkflowSpec, 'name' | 'columns' | 'uniqueBy' | 'steps'>;

/** `limitNames` are the shared limits that a step may name. Throws if the columns are at fault. */
export function build(spec: Blueprint, actions: Map<string, Action>, limitNames: string[], now: number): Built {
  const columns = merged([], withUnique(spec.columns ?? [], spec.uniqueBy));
  const unique = columns.find((column) => column.unique);
  const workflow: Workflow = {
    id: randomUUID(),
    name: spec.name,
    createdAtMs: now,
    updatedAtMs: now,
    columns,
    steps: [],
    stepCounts: {},
    // An index of no rows is complete.
    uniqueIndexes: unique && [{ id: newRev(), slug: slug(unique.name), isReady: true }],
  };
  for (const { id, actionId, name } of spec.steps) {
    const action = actions.get(actionId);
    if (!action) continue;
    const { inputs } = configure(action, { inputs: {} }, {});
    workflow.steps.push({ id, actionId, name: name ?? action.name, inputs });
    const number = Number(id.slice(actionId.length + 1));
    workflow.stepCounts[actionId] = Math.max(workflow.stepCounts[actionId] ?? 0, number);
  }

  const built: Built = { chain: new Chain(workflow, actions, ''), errors: [], warnings: [] };
  for (const [index, sent] of spec.steps.entries()) {
    const step = workflow.steps.find(({ id }) => id === sent.id);
    const unknown = invalidValue('action_id', `one of ${[...actions.keys()].join(', ')}`, sent.actionId);
    const found = step ? setUp(built.chain, step, sent, limitNames) : { errors: [unknown], warnings: [] };
    const placed = (problem: Problem) => within('steps', stepPlace(index, sent.actionId), problem);
    built.errors.push(...found.errors.map(placed));
    built.warnings.push(...found.warnings.map(placed));
  }
  return built;
}

function withUnique(columns: Column[], uniqueBy?: string): Column[] {
  if (uniqueBy === undefined) return columns;
  const named = columns.find(({ name }) => slug(name) === slug(uniqueBy));
  return [...columns, { ...(named ?? { name: uniqueBy, type: 'string' }), unique: true }];
}

function setUp(chain: Chain, step: Step, { body }: StepSpec, limitNames: string[]): Omit<Built, 'chain'> {
  const found: Problem[] = [];
  const errors = problemsOf(() => {
    const configured = configure(chain.action(step), step, body, chain.sources(step), limitNames);
    const { warnings, missing_inputs, ...settings } = configured;
    Object.assign(step, settings);
    const untold = missing_inputs.filter((name) => !warnings.some(({ field }) => field === name));
    found.push(...warnings, ...untold.map((field) => ({ field, code: 'missing', message: `${field} is required.` })));
  });
  return {
    errors: [...errors, ...found.filter(({ code }) => code === DROPS_VALUE)],
    warnings: found.filter(({ code }) => code !== DROPS_VALUE),
  };
}
