/** The problems of a chain as it stands. They are worked out on each reading, and never stored. */
import type { Neighbour } from '../plugin/chain-problems';
import type { Chain } from './chain';
import type { Step } from './model';
import type { NodeProblem } from './views';

/** By step id. */
export function problemsOf(chain: Chain): Map<string, NodeProblem[]> {
  const neighbours = chain.steps.map((step) => neighbourOf(chain, step));
  const hasColumn = (name: string) => chain.column(name) !== undefined;
  const problems = new Map(chain.steps.map(({ id }) => [id, [] as NodeProblem[]]));
  for (const [index, step] of chain.steps.entries()) {
    const surroundings = { before: neighbours.slice(0, index), after: neighbours.slice(index + 1), hasColumn };
    const own = chain.action(step).problems?.(step.inputs, surroundings) ?? [];
    for (const { code, message, stepId = step.id } of own) problems.get(stepId)?.push({ code, message });
    for (const { code, message } of chain.faults(step)) problems.get(step.id)?.push({ code, message });
  }
  return problems;
}

function neighbourOf(chain: Chain, step: Step): Neighbour {
  const { makesCall = false, parksRows = false } = chain.action(step);
  const title = chain.title(step);
  const releasesBatches = chain.action(step).releasesBatches?.(step.inputs) ?? false;
  return { id: step.id, title, makesCall, parksRows, releasesBatches, host: chain.fixedHost(step) };
}
