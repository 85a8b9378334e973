import type { Engine } from '../../engine/engine';
import type { NodeProblem, NodeView } from '../../engine/views';
import { stepPlace } from '../../engine/workflow-file/format';
import { slug } from '../../plugin/slug';
import { columnsOf } from './input-types';
import type { RowsFile } from './rows-file';
import { badFile, type WorkflowFile } from './workflow-file';

const COLUMNS_SHOWN = 30;

/**
 * Builds the chain on a workflow of its own, so that a bad file cannot leave a run half changed, and throws with
 * every problem and warning. `use` is given that workflow, which is then removed, and its clean steps.
 */
export async function withCheckedSteps<T>(
  engine: Engine,
  workflow: WorkflowFile,
  rows: RowsFile,
  use: (steps: NodeView[], workflowId: string) => T | Promise<T>,
): Promise<T> {
  const { steps, sharedLimits, path } = workflow;
  const blueprint = { name: 'check', columns: columnsOf(rows, workflow), steps };
  const { chain, errors, warnings } = await engine.workflowFiles.build(blueprint, sharedLimits.keys());
  const problems = [...errors, ...warnings];
  const messages = problems.map((problem) => problem.message);
  if (problems.some((problem) => problem.code === 'unresolved_reference')) messages.push(describeColumns(rows));
  if (messages.length > 0) throw badFile(path, messages);

  const { workflow_id: id } = await engine.workflowFiles.store(chain);
  try {
    return await use((await engine.steps.graph(id)).slice(1), id);
  } finally {
    await engine.workflows.remove(id);
  }
}

export function describeColumns({ path, columnNames }: RowsFile): string {
  const references = columnNames.slice(0, COLUMNS_SHOWN).map((name) => `{{input.${slug(name)}}}`);
  const more = columnNames.length - references.length;
  return `The columns of ${path} are ${references.join(', ')}${more > 0 ? ` and ${more} more` : ''}.`;
}

export const aboutStep = (index: number, actionId: string, message: string) =>
  `${stepPlace(index, actionId)}: ${message}`;

export function chainProblems(steps: NodeView[]): NodeProblem[] {
  return steps.flatMap(({ action_id, problems }, index) =>
    problems.map(({ code, message }) => ({ code, message: aboutStep(index, action_id, message) })),
  );
}
