import { isDeepStrictEqual } from 'node:util';
import type { RequestPreview } from '../plugin/action';
import { configure, missingInputs, namesSharedLimit } from '../plugin/configure';
import { invalidValue, refusal, refuseIfAny, RowgateError, show, type Problem } from '../plugin/errors';
import { refuseIfChanged } from '../plugin/revision';
import { IDLE_FLAG } from '../plugin/run-if';
import { own, type Values } from '../plugin/values';
import type { Chain } from './chain';
import type { Context, Edit } from './context';
import { atLimiter, sizeOf, withCell, yetToPass } from './labels';
import type { Row, Step } from './model';
import { graphView, INPUT_NODE, inputNodeView, nodeView, outputView, stepRevision } from './nodes';
import { readRow } from './row-input';
import { MAX_STEPS, type NodeView, type OutputView } from './views';
import { applyFilter, freeExcludedRows, rezoneRows } from './waiting-rows';
import { previewedIdOf } from './work/call-id';

interface Edited {
  node: NodeView;
  warnings: Problem[];
}

/** With no `after`, at the end. */
function insert(chain: Chain, step: Step, after?: string): void {
  const index = after === undefined ? chain.steps.length : chain.steps.findIndex(({ id }) => id === after) + 1;
  chain.steps.splice(index, 0, step);
}

function checkAfter(chain: Chain, after = INPUT_NODE): Problem[] {
  const isKnown = after === INPUT_NODE || chain.steps.some((step) => step.id === after);
  return isKnown ? [] : [invalidValue('after', '"input" or another step\'s id', after)];
}

const idleFor = (chain: Chain, step: Step, what: string) => ({
  stepId: step.id,
  refusal: `Rows are waiting at ${show(chain.title(step))}, so ${what}.`,
});

export class Steps {
  constructor(
    private readonly context: Context,
    private readonly sharedLimits: { names(): Promise<string[]> },
  ) {}

  add(workflowId: string, { action_id, after, name }: { action_id: string; after?: string; name?: string }) {
    return this.context.edit(workflowId, (chain) => {
      const action = this.context.actions.get(action_id);
      const known = [...this.context.actions.keys()].join(', ');
      const misplaced = checkAfter(chain, after);
      if (!action) throw refusal([invalidValue('action_id', `one of ${known}`, action_id), ...misplaced]);
      refuseIfAny(misplaced);
      if (chain.steps.length >= MAX_STEPS)
        throw new RowgateError('conflict', `A chain has at most ${MAX_STEPS} steps.`);

      const { stepCounts } = chain.workflow;
      const number = (stepCounts[action_id] = (stepCounts[action_id] ?? 0) + 1);
      const { inputs } = configure(action, { inputs: {} }, {});
      const step = { id: `${action_id}_${number}`, actionId: action_id, name: name?.trim() || action.name, inputs };
      insert(chain, step, after);

      const { action_instance_id, display_name, outputs } = nodeView(chain, step);
      const declared = Object.entries(action.inputs).map(([name, { type, required = false, description }]) => ({
        name,
        type,
        required,
        description,
      }));
      return { result: { action_instance_id, action_id, display_name, inputs: declared, outputs } };
    });
  }

  /** Configure Action. */
  async configure(
    workflowId: string,
    stepId: string,
    body: unknown,
    { revision }: { revision?: string } = {},
  ): Promise<Edited> {
    const needsNames = [...this.context.actions.values()].some((action) => namesSharedLimit(action, body));
    const limits = needsNames ? await this.sharedLimits.names() : undefined;
    const { chain, step, changed, warnings } = await this.context.edit(workflowId, async (chain) => {
      const step = chain.step(stepId);
      refuseIfChanged(stepId, stepRevision(step), revision);
      const action = chain.action(step);
      const { warnings, ...settings } = configure(action, step, body, chain.sources(step), limits);
      const { inputs, run_if, continue_workflow_if_action_fails, note } = settings;
      const changed = Object.entries(action.inputs).filter(
        ([name]) => !isDeepStrictEqual(inputs[name], step.inputs[name]),
      );
      const [fixed] = changed.find(([, input]) => input.fixedWhileWaiting) ?? [];
      if (changed.length > 0) (chain.workflow.inputsChangedAtMs ??= {})[stepId] = await this.context.store.now();
      Object.assign(step, {
        inputs,
        run_if,
        continue_workflow_if_action_fails,
        note,
        [IDLE_FLAG]: settings[IDLE_FLAG],
      });
      return {
        result: { chain, step, changed, warnings },
        needsIdle:
          fixed === undefined ? undefined : idleFor(chain, step, `its ${chain.label(step, fixed)} cannot change`),
      };
    });
    if (chain.action(step).parksRows && changed.some(([, input]) => input.type === 'conditions')) {
      await freeExcludedRows(this.context, chain, step);
    }
    if (changed.some(([name]) => name === 'row_timezone')) await rezoneRows(this.context, chain, step);
    await applyFilter(this.context, chain, step);
    return { node: nodeView(chain, step), warnings };
  }

  rename(workflowId: string, stepId: string, name: string): Promise<NodeView> {
    return this.context.edit(workflowId, (chain) => {
      const step = chain.step(stepId);
      step.name = name.trim();
      return { result: nodeView(chain, step) };
    });
  }

  async get(workflowId: string, stepId: string): Promise<NodeView> {
    const chain = await this.context.chain(workflowId);
    return stepId === INPUT_NODE ? inputNodeView(chain) : nodeView(chain, chain.step(stepId));
  }

  async graph(workflowId: string): Promise<NodeView[]> {
    return graphView(await this.context.chain(workflowId));
  }

  /** The declared outputs, and those that the step gave to the first row that completed it. */
  async outputs(workflowId: string, stepId: string): Promise<OutputView[]> {
    const { outputs } = await this.get(workflowId, stepId);
    const chain = await this.context.chain(workflowId);
    const step = chain.steps.find(({ id }) => id === stepId);
    // Once outputs are picked no reference can read any other, though an earlier row may still have them.
    if (step && chain.action(step).outputsFor?.(step.inputs)) return outputs;
    const completed = withCell(stepId, (status) => status === 'complete');
    const { rows } = await this.context.rows.page(workflowId, 0, 1, [completed]);
    const seen = Object.entries(rows[0]?.value.cells[stepId]?.outputs ?? {})
      .filter(([name]) => !outputs.some((output) => output.name === name))
      .map(([name, value]) => outputView(stepId, name, typeof value === 'object' ? 'json' : typeof value));
    return [...outputs, ...seen];
  }

  /** The values that an input can take now, if they depend on what is stored. */
  async options(workflowId: string, stepId: string, field: string): Promise<{ value: string; label: string }[]> {
    const chain = await this.context.chain(workflowId);
    const { id, inputs } = chain.action(chain.step(stepId));
    const input = own(inputs, field);
    if (input?.namesSharedLimit) return (await this.sharedLimits.names()).map((name) => ({ value: name, label: name }));
    const why = input ? `It must be ${input.rule}.` : `${id} has no such input.`;
    throw refusal([{ field, code: 'invalid_value', message: `${show(field)} has no dynamic options. ${why}` }]);
  }

  async move(workflowId: string, stepId: string, after: string): Promise<Edited> {
    const moved = await this.rearrange(workflowId, (chain) => {
      const step = chain.step(stepId);
      chain.steps.splice(chain.steps.indexOf(step), 1);
      refuseIfAny(checkAfter(chain, after));
      insert(chain, step, after);
      return { result: nodeView(chain, step), needsIdle: idleFor(chain, step, 'it cannot be moved') };
    });
    const chain = await this.context.chain(workflowId);
    await applyFilter(this.context, chain, chain.step(stepId));
    return moved;
  }

  /** Gives the node as it was. */
  remove(workflowId: string, stepId: string): Promise<Edited> {
    return this.rearrange(workflowId, (chain) => {
      const step = chain.step(stepId);
      const result = nodeView(chain, step);
      chain.steps.splice(chain.steps.indexOf(step), 1);
      return { result, needsIdle: idleFor(chain, step, 'it cannot be deleted') };
    });
  }

  /** A limiter that is left with no call after it pauses, or its rows would complete without having been sent. */
  private rearrange(workflowId: string, change: (chain: Chain) => Edit<NodeView>): Promise<Edited> {
    return this.context.edit(workflowId, async (chain) => {
      const hadCalls = chain.limitersWithCalls();
      const { result: node, ...edit } = change(chain);
      const counts = await this.context.rows.counts(workflowId);
      const toPause = hadCalls.filter(
        (step) =>
          chain.steps.includes(step) &&
          !chain.limitersWithCalls().includes(step) &&
          sizeOf(yetToPass(step.id), counts) + sizeOf(atLimiter(step.id), counts) > 0,
      );
      const reason =
        'No call comes after it any more, so its rows would complete without being sent. Add one, then resume.';
      const effects = toPause.map((step) => this.context.gateOf(step).pause(chain.keyOf(step.id), reason));
      const warnings = toPause.map((step) => ({
        field: step.id,
        code: 'limiter_paused',
        message: `${show(chain.title(step))} is paused. ${reason}`,
      }));
      return { ...edit, effects, result: { node, warnings } };
    });
  }

  /** The request that a step would send for a stored row, or for these values. Sends nothing. */
  async preview(
    workflowId: string,
    stepId: string,
    of: { row_id: string } | { values: Values },
  ): Promise<RequestPreview> {
    const chain = await this.context.chain(workflowId);
    const step = chain.step(stepId);
    const action = chain.action(step);
    if (!action.preview) throw new RowgateError('not_found', `The step ${stepId} sends no request.`);
    refuseIfAny(missingInputs(action, step.inputs).map((name) => invalidValue(name, 'set for a preview', undefined)));

    const previewOf = (row: Pick<Row, 'inputs' | 'cells'>, callId?: string) => {
      const isToRun = (id: string) => [undefined, 'rate_limited', 'running'].includes(row.cells[id]?.status);
      const stepsToRun = chain.steps.map(({ id }) => id).filter(isToRun);
      return action.preview!(step.inputs, chain.lookup(row), callId, stepsToRun);
    };
    if ('values' in of) return previewOf({ ...readRow(chain, of.values), cells: {} });
    const [stored] = await this.context.rows.read(workflowId, [of.row_id]);
    if (!stored) throw new RowgateError('not_found', `This sheet has no row ${show(of.row_id)}.`);
    return previewOf(stored.value, previewedIdOf(chain, step, stored.value));
  }
}
