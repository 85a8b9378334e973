/** Brings the stored run in line with the workflow file. Nothing is sent meanwhile: the engine has not been started. */
import type { Engine } from '../../engine/engine';
import type { NodeView } from '../../engine/views';
import { hasCode, RowgateError } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { columnsOf } from './input-types';
import type { Job } from './job';
import type { RowsFile } from './rows-file';
import { Sheet } from './sheet';

/** The area tells runs apart. Within it, a name that starts so tells the run from a workflow that is being checked. */
const RUN = 'run';

/** The name in the workflow file, if this is the stored workflow of a run. */
export const runNameOf = (storedName: string): string | undefined =>
  storedName.startsWith(RUN) ? storedName.slice(RUN.length + 1) : undefined;

/** Rows keep their results by step id, so an id that does not follow from the step's place is part of the chain. */
export function chainOf(steps: NodeView[]): string {
  const names = steps.map(({ action_id, action_instance_id: id }, index) => {
    const number = steps.slice(0, index + 1).filter((step) => step.action_id === action_id).length;
    return id === `${action_id}_${number}` ? action_id : id;
  });
  return names.join(' -> ');
}

export async function findRun(engine: Engine, signal: AbortSignal): Promise<Sheet | undefined> {
  const found = (await engine.workflows.list()).find((workflow) => runNameOf(workflow.name) !== undefined);
  return found && new Sheet(engine, found.workflow_id, signal);
}

/** Takes the place of any run that was stored. A shared limit lists it under `name`. */
export async function createRun(
  engine: Engine,
  name: string,
  steps: NodeView[],
  rows: RowsFile,
  signal: AbortSignal,
): Promise<Sheet> {
  const old = await findRun(engine, signal);
  if (old) await engine.workflows.remove(old.id);
  const bare = steps.map((step) => ({ id: step.action_instance_id, actionId: step.action_id, body: {} }));
  const { chain } = await engine.workflowFiles.build({ name: `${RUN} ${name}`, columns: columnsOf(rows), steps: bare });
  const { workflow_id: id } = await engine.workflowFiles.store(chain);
  return new Sheet(engine, id, signal);
}

/** Gives the stored columns the types that the workflow file has for them now. */
export async function applyTypes({ engine, rows, workflow }: Job, { id }: Sheet): Promise<void> {
  const types = new Map(columnsOf(rows, workflow).map(({ name, type }) => [slug(name), type]));
  const changed = (await engine.columns.list(id)).flatMap(({ name, type: stored }) => {
    const type = types.get(slug(name)) ?? stored;
    return type === stored ? [] : [{ name, type }];
  });
  if (changed.length > 0) await engine.columns.add(id, changed);
}

/** Configure Action merges, so what the file no longer has is unset by name. */
export async function applySteps(sheet: Sheet, steps: NodeView[]): Promise<void> {
  const { engine, id } = sheet;
  const stored = await sheet.steps();
  for (const [index, step] of steps.entries()) {
    const { inputs, run_if = null, continue_workflow_if_action_fails = null, note = null } = step;
    const unset = Object.fromEntries(Object.keys(stored[index]?.inputs ?? {}).map((name) => [name, null]));
    const body = { inputs: { ...unset, ...inputs }, run_if, continue_workflow_if_action_fails, note };
    if (stored[index]?.display_name !== step.display_name) {
      await engine.steps.rename(id, step.action_instance_id, step.display_name);
    }
    const configure = () => engine.steps.configure(id, step.action_instance_id, body);

    await configure().catch(async (error: unknown) => {
      if (!hasCode(error, 'conflict')) throw error;
      // A key cannot change under waiting rows. They are taken out here, and start again in their new lanes.
      await engine.runs.stop(id);
      await configure().catch(explainConflict);
    });
  }
}

function explainConflict(error: unknown): never {
  if (!hasCode(error, 'conflict')) throw error;
  throw new RowgateError(
    'conflict',
    'The key cannot change yet, because calls were in flight when the run was killed. ' +
      'Run it with the old key until rows move, stop it with Ctrl-C, and then change the key.',
  );
}
