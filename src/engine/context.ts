import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Action } from '../plugin/action';
import { RowgateError, show } from '../plugin/errors';
import { isGated, type Gate } from '../gate/gate';
import type { Effect, Program, Store, TextProgram } from '../store/store';
import { Chain } from './chain';
import { atLimiter, busyAt } from './labels';
import type { Step, Workflow } from './model';
import { decode, encode } from './store/records';
import { Tally } from './operations/tally';
import { RowStore } from './store/row-store';
import { CallsUnderWay } from './work/calls-under-way';

const lua = (name: string) => join(__dirname, 'store', `${name}.lua`);
const LUA_FILES = ['layout', 'row-index', 'stops', 'sheets', 'select', 'agenda', 'adding', 'history'].map(lua);

export interface WorkflowReply {
  record: string;
  lastRunAt?: number;
}

export interface Edit<Result> {
  result: Result;
  /** The edit is refused while rows wait at this step. `refusal` says why. */
  needsIdle?: { stepId: string; refusal: string };
  deletes?: boolean;
  effects?: Effect[];
}

function noSuchWorkflow(id: string): RowgateError {
  return new RowgateError('not_found', `There is no workflow ${show(id)}.`);
}

/** What the parts of the engine share: the store, the actions and their gates, and reading and editing a workflow. */
export class Context {
  readonly call: Program;
  readonly callWithTexts: TextProgram;
  readonly rows: RowStore;
  readonly actions: Map<string, Action>;
  readonly callsUnderWay = new CallsUnderWay();
  readonly tally = new Tally();
  /** By action id. */
  readonly gates = new Map<string, Gate>();

  constructor(
    readonly store: Store,
    actions: Action[],
    readonly log: Logger,
  ) {
    // The gates' Lua joins ours, so that a row and its place in a lane change in one script.
    const gated = actions.filter(isGated);
    const files = [...gated.flatMap(({ gate }) => gate.lua), ...LUA_FILES];
    this.call = store.program(files);
    this.callWithTexts = store.textProgram(files);
    this.rows = new RowStore(this.callWithTexts);
    this.actions = new Map(actions.map((action) => [action.id, action]));
    for (const { id, gate } of gated) this.gates.set(id, gate.open(store));
  }

  gateOf(step: Step): Gate {
    const gate = this.gates.get(step.actionId);
    if (!gate) throw new RowgateError('not_found', `The step ${step.id} is not a limiter.`);
    return gate;
  }

  async read(id: string): Promise<WorkflowReply> {
    const reply = await this.call<WorkflowReply | false>('workflow.read', { id });
    if (!reply) throw noSuchWorkflow(id);
    return reply;
  }

  chainOf(record: string): Chain {
    const { rev, value } = decode<Workflow>(record);
    return new Chain(value, this.actions, rev);
  }

  async chain(id: string): Promise<Chain> {
    return this.chainOf((await this.read(id)).record);
  }

  /** Lets `change` alter the workflow in place, and saves it. It runs again if someone else saved first. */
  async edit<Result>(id: string, change: (chain: Chain) => Edit<Result> | Promise<Edit<Result>>): Promise<Result> {
    for (;;) {
      const chain = await this.chain(id);
      const { rev, workflow } = chain;
      const limitersBefore = this.limiters(chain);
      const unconfiguredBefore = chain.afresh().unconfigured() ?? [];
      const { result, needsIdle, deletes, effects: ownEffects = [] } = await change(chain);
      const edited = chain.afresh();
      if (!deletes) edited.refuseBrokenReferences();

      const kept = deletes ? [] : this.limiters(chain);
      const removed = limitersBefore.filter((step) => !kept.includes(step));
      // Every limiter is told of every edit, which makes its owner read the chain again before the next release.
      const effects: Effect[] = [
        ...(deletes ? [] : this.limiterEffects(edited)),
        ...removed.map((step) => this.gateOf(step).remove(chain.keyOf(step.id))),
        ...removed.map((step): Effect => ['releases.drop', { sheet: id, step: step.id }]),
        ...ownEffects,
      ];
      if (unconfiguredBefore.some((stepId) => !edited.unconfigured()?.includes(stepId))) {
        workflow.setUps = (workflow.setUps ?? 0) + 1;
        effects.push(['agenda.noteSetUp', { sheet: id, setUps: workflow.setUps }]);
      }
      const record = deletes ? undefined : encode({ ...workflow, updatedAtMs: await this.store.now() });
      const mustBeEmpty = needsIdle && [atLimiter(needsIdle.stepId), busyAt(needsIdle.stepId)];
      const write = { id, from: rev, record, effects, mustBeEmpty };
      const answer = await this.call<'made' | 'lost' | 'busy'>('workflow.write', write);
      if (answer === 'busy') {
        throw new RowgateError('conflict', `${needsIdle?.refusal} Let them finish, or stop the run first.`);
      }
      if (answer === 'made') {
        for (const step of removed) await this.gateOf(step).purge();
        return result;
      }
    }
  }

  /** Gives each of the chain's limiters its step's settings. */
  limiterEffects(chain: Chain): Effect[] {
    const source = `${this.store.prefix}sheet:${chain.id}:rows`;
    return this.limiters(chain).map((step) => {
      const title = `${chain.workflow.name}: ${chain.title(step)}`;
      return this.gateOf(step).configure(chain.keyOf(step.id), step.inputs, source, title, chain.batchSizeBehind(step));
    });
  }

  private limiters(chain: Chain): Step[] {
    return chain.steps.filter((step) => this.gates.has(step.actionId));
  }
}
