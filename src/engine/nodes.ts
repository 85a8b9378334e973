/** Steps as the API shows them. */
import { missingInputs } from '../plugin/configure';
import { revisionOf } from '../plugin/revision';
import type { Chain } from './chain';
import { columnViews } from './columns';
import type { Step } from './model';
import { problemsOf } from './problems';
import type { NodeView, OutputView } from './views';

export const INPUT_NODE = 'input';

export function outputView(stepId: string, name: string, type: string): OutputView {
  return { name, type, reference: `{{${stepId}.${name}}}` };
}

export const stepRevision = ({ inputs, run_if, continue_workflow_if_action_fails, note }: Step): string =>
  revisionOf([inputs, run_if, continue_workflow_if_action_fails, note]);

function idsAt(chain: Chain, index: number): string[] {
  return chain.steps.slice(index, index + 1).map((step) => step.id);
}

export function nodeView(chain: Chain, step: Step, problems = problemsOf(chain)): NodeView {
  const { id, actionId, name, ...settings } = step;
  const action = chain.action(step);
  return {
    action_instance_id: id,
    action_id: actionId,
    display_name: name,
    revision: stepRevision(step),
    ...settings,
    missing_inputs: missingInputs(action, step.inputs),
    outputs: (action.outputsFor?.(step.inputs) ?? action.outputs).map((output) =>
      outputView(id, output.name, output.type),
    ),
    next: idsAt(chain, chain.steps.indexOf(step) + 1),
    problems: problems.get(id) ?? [],
  };
}

/** The first node of the graph. Its outputs are the sheet's inputs. */
export function inputNodeView(chain: Chain): NodeView {
  return {
    action_instance_id: INPUT_NODE,
    action_id: INPUT_NODE,
    display_name: 'Input',
    revision: revisionOf({}),
    inputs: {},
    missing_inputs: [],
    outputs: columnViews(chain.workflow.columns).map(({ name, type, reference }) => ({ name, type, reference })),
    next: idsAt(chain, 0),
    problems: [],
  };
}

export function graphView(chain: Chain): NodeView[] {
  const problems = problemsOf(chain);
  return [inputNodeView(chain), ...chain.steps.map((step) => nodeView(chain, step, problems))];
}
