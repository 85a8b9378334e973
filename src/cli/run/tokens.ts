import { once } from 'node:events';
import type { NodeView } from '../../engine/views';
import { aboutStep } from './check';
import type { Job } from './job';
import { badFile } from './workflow-file';

/** Throws if a step's grant is refused. A token endpoint that is down only holds the rows, so the run may begin. */
export async function getTokens({ engine, workflow, progress, signal }: Job, steps: NodeView[]): Promise<void> {
  signal.throwIfAborted();
  const stopped = once(signal, 'abort').then(() => undefined);
  for (const [index, step] of steps.entries()) {
    const check = await Promise.race([engine.access.prepare(step), stopped]);
    signal.throwIfAborted();
    if (check?.type === 'refused') throw badFile(workflow.path, [aboutStep(index, step.action_id, check.reason)]);
    if (check?.type === 'unavailable') progress.say(`Warning: ${aboutStep(index, step.action_id, check.reason)}`);
  }
}
