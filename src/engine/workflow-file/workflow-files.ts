import type { SharedLimitControls } from '../../gate/shared/controls';
import { differencesOf } from '../../gate/shared/declare';
import { namesSharedLimit } from '../../plugin/configure';
import { hasCode, invalidValue, refuseIfAny, type Problem } from '../../plugin/errors';
import { referencesIn, expandPath } from '../../plugin/references';
import { slug } from '../../plugin/slug';
import { mapStrings, type Values } from '../../plugin/values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { encode } from '../store/records';
import { MAX_WORKFLOW_NAME_LENGTH, type Column, type WorkflowView } from '../views';
import { setExpiry } from '../work/expiry';
import { workflowView } from '../workflows';
import { build, type Blueprint, type Built } from './build';
import { readWorkflow, type WorkflowSpec } from './format';
import { withoutTokens } from './without-tokens';

const ON_DUPLICATE_NOT_KEPT: Problem = {
  field: 'on_duplicate',
  code: 'not_applied',
  message: 'on_duplicate is for rowgate run, and was not kept. Here each import says what becomes of known rows.',
};

/** Workflows to and from their files. */
export class WorkflowFiles {
  constructor(
    private readonly context: Context,
    private readonly sharedLimits: SharedLimitControls,
  ) {}

  /** Stores nothing. `comingLimits` are shared limits that the caller will store before any row runs. */
  async build(spec: Blueprint, comingLimits: Iterable<string> = []): Promise<Built> {
    const { actions, store } = this.context;
    // Reading the shared limits migrates them, which would stop the processes of an earlier version that use them.
    const needsNames = spec.steps.some(({ actionId, body }) => {
      const action = actions.get(actionId);
      return action && namesSharedLimit(action, body);
    });
    const stored = needsNames ? await this.sharedLimits.names() : [];
    return build(spec, actions, [...new Set([...stored, ...comingLimits])], await store.now());
  }

  /** Stores a workflow that was built, with its limiters, in one script. */
  async store(chain: Chain, keepFinishedDays?: number): Promise<WorkflowView> {
    const { workflow } = chain;
    const effects = this.context.limiterEffects(chain);
    if (keepFinishedDays) effects.push(setExpiry(workflow, keepFinishedDays, workflow.createdAtMs));
    const record = encode(workflow);
    await this.context.call('workflow.write', { id: workflow.id, from: '', record, effects });
    return workflowView({ record });
  }

  /** Makes the whole workflow, or nothing. A shared limit that exists already stays as it is, since others may use it. */
  async upload(file: unknown): Promise<{ workflow: WorkflowView; warnings: Problem[] }> {
    const spec = readWorkflow(file);
    if (spec.name.length > MAX_WORKFLOW_NAME_LENGTH) {
      refuseIfAny([invalidValue('name', `at most ${MAX_WORKFLOW_NAME_LENGTH} characters`, spec.name)]);
    }
    const columns = spec.columns ?? this.columnsReadBy(spec);
    const { chain, errors, warnings } = await this.build({ ...spec, columns }, spec.sharedLimits.keys());
    refuseIfAny(errors);
    if (spec.onDuplicate) warnings.push(ON_DUPLICATE_NOT_KEPT);

    const created: string[] = [];
    try {
      for (const [name, declaration] of spec.sharedLimits) {
        const existing = await this.sharedLimits.declareIfNew(name, declaration);
        if (!existing) created.push(name);
        for (const { key, stored, declared } of existing ? differencesOf(existing, declaration) : []) {
          const message =
            `The shared limit ${name} exists already and was not changed, since others may use it. ` +
            `Its ${key} setting is ${stored}, where the file has ${declared}.`;
          warnings.push({ field: 'shared_limits', code: 'shared_limit_differs', message });
        }
      }
      return { workflow: await this.store(chain, spec.keepFinishedDays), warnings };
    } catch (error) {
      // The first failure is the one to tell. A limit that someone has joined meanwhile cannot be removed, and stays.
      await Promise.allSettled(created.map((name) => this.sharedLimits.remove(name)));
      throw error;
    }
  }

  /** The warnings say which secrets have taken the place of typed tokens. */
  async download(workflowId: string): Promise<{ file: Values; warnings: Problem[] }> {
    const chain = await this.context.chain(workflowId);
    const { name, columns, steps, expiry } = chain.workflow;
    const file = {
      name,
      inputs: columns.map(({ name, type, description }) => ({ name, type, description })),
      unique_by: columns.find(({ unique }) => unique)?.name,
      keep_finished_days: expiry?.days,
      steps: steps.map(({ id, actionId, name, ...settings }) => ({ id, action_id: actionId, name, ...settings })),
      shared_limits: await this.limitsNamedBy(chain),
    };
    return withoutTokens(file, chain);
  }

  private async limitsNamedBy(chain: Chain): Promise<Values | undefined> {
    const limits = new Map<string, Values>();
    for (const step of chain.steps) {
      for (const [field, input] of Object.entries(chain.action(step).inputs)) {
        const name = input.namesSharedLimit && (step.inputs[field] as string | undefined);
        if (!name || limits.has(name)) continue;
        const settings = await this.sharedLimits.settingsOf(name).catch((error: unknown) => {
          if (!hasCode(error, 'not_found')) throw error;
        });
        // `upstream` belongs to this server's proxy, which no step uses, and its path can hold a token.
        if (settings) limits.set(name, { ...settings, upstream: undefined });
      }
    }
    return limits.size > 0 ? Object.fromEntries(limits) : undefined;
  }

  /** A file for `rowgate run` need not list its inputs, as the rows file gives them. It gets those that its steps read. */
  private columnsReadBy({ steps, uniqueBy }: WorkflowSpec): Column[] {
    const columns = new Map<string, Column>();
    const bodies = steps.map(({ body }) => mapStrings([body.inputs, body.run_if], expandPath));
    for (const { source, path, type } of referencesIn(bodies)) {
      const name = slug(path[0] ?? '');
      if (source !== 'input' || name === '' || columns.get(name)?.type === 'json') continue;
      const isNested = path.length > 1 || type === 'json';
      columns.set(name, { name: name === slug(uniqueBy ?? '') ? uniqueBy! : name, type: isNested ? 'json' : 'string' });
    }
    return [...columns.values()];
  }
}
