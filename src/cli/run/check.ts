import type { Engine } from '../../engine/engine';
import type { NodeProblem, NodeView } from '../../engine/views';
import { RowgateError, type Problem } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import type { RowsFile } from './rows-file';
import { badFile, type WorkflowFile } from './workflow-file';

const COLUMNS_SHOWN = 30;

/** Columns take any JSON value, so that values reach the steps as the file had them. */
export async function createWorkflow(engine: Engine, name: string, rows: RowsFile): Promise<string> {
  const { workflow_id: id } = await engine.workflows.create(name);
  await engine.columns.add(
    id,
    rows.columnNames.map((column) => ({ name: column, type: 'json' })),
  );
  return id;
}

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
  const id = await createWorkflow(engine, 'check', rows);
  try {
    const declared = [...workflow.sharedLimits.keys()];
    const problems: Omit<Problem, 'field'>[] = [];
    for (const [index, { actionId, body }] of workflow.steps.entries()) {
      const found: Omit<Problem, 'field'>[] = [];
      try {
        const { action_instance_id } = await engine.steps.add(id, { action_id: actionId });
        const { node, warnings } = await engine.steps.configure(id, action_instance_id, body, {
          comingLimits: declared,
        });
        const missing = node.missing_inputs.filter((name) => !warnings.some(({ field }) => field === name));
        found.push(...warnings, ...missing.map((name) => ({ code: 'missing', message: `${name} is required.` })));
      } catch (error) {
        if (!(error instanceof RowgateError) || error.code.startsWith('store_')) throw error;
        found.push(...(error.errors ?? [error]));
      }
      problems.push(...found.map(({ code, message }) => ({ code, message: aboutStep(index, actionId, message) })));
    }

    const messages = problems.map((problem) => problem.message);
    if (problems.some((problem) => problem.code === 'unresolved_reference')) messages.push(describeColumns(rows));
    if (messages.length > 0) throw badFile(workflow.path, messages);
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
  `Step ${index + 1} (${actionId}): ${message}`;

export function chainProblems(steps: NodeView[]): NodeProblem[] {
  return steps.flatMap(({ action_id, problems }, index) =>
    problems.map(({ code, message }) => ({ code, message: aboutStep(index, action_id, message) })),
  );
}
