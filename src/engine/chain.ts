import type { Action } from '../plugin/action';
import { missingInputs } from '../plugin/configure';
import { RowgateError, show, type Problem } from '../plugin/errors';
import { faultsOf, isUnresolved } from '../plugin/faults';
import { lookupIn, referencesIn, type Lookup, type Reference, type Scope } from '../plugin/references';
import { slug } from '../plugin/slug';
import { stepTitle } from '../plugin/step-title';
import type { Sources } from '../plugin/unresolved';
import { own, toBoolean, toNumber, type Values } from '../plugin/values';
import { isFinished, type Row, type Step, type Workflow } from './model';
import type { Column } from './views';

type SluggedColumn = Column & { slug: string };

/** A double holds this many decimal digits exactly. */
const EXACT_DIGITS = 15;

/** A value typed into a file arrives as text. It is stored as typed, and read as the type that was declared. */
function asDeclared(value: unknown, type: Column['type']): unknown {
  if (typeof value !== 'string') return value;
  if (type === 'boolean') return toBoolean(value) ?? value;
  const isExact = type === 'number' && value.replace(/\D/g, '').length <= EXACT_DIGITS;
  return (isExact ? toNumber(value) : undefined) ?? value;
}

/** A workflow with its actions: what can be asked of its steps and columns. It remembers answers: see `afresh`. */
export class Chain {
  readonly columns: SluggedColumn[];
  /** By name and by slug. */
  readonly columnsByName = new Map<string, SluggedColumn>();
  private secrets?: Reference[];
  private readonly faultsByStep = new Map<Step, Problem[]>();

  constructor(
    readonly workflow: Workflow,
    private readonly actions: Map<string, Action>,
    /** The revision of the stored workflow that this was read from. */
    readonly rev: string,
  ) {
    this.columns = workflow.columns.map(({ name, type }) => ({ name, type, slug: slug(name) }));
    for (const column of this.columns) this.columnsByName.set(column.slug, column).set(column.name, column);
  }

  /** The chain as it is after its workflow has been changed in place. */
  afresh(): Chain {
    return new Chain(this.workflow, this.actions, this.rev);
  }

  get id(): string {
    return this.workflow.id;
  }

  get steps(): Step[] {
    return this.workflow.steps;
  }

  step(stepId: string): Step {
    const step = this.steps.find(({ id }) => id === stepId);
    if (!step) throw new RowgateError('not_found', `This workflow has no step ${show(stepId)}.`);
    return step;
  }

  /** The column that this name means, in any letter case and spacing. */
  column(name: string): SluggedColumn | undefined {
    return this.columnsByName.get(name) ?? this.columnsByName.get(slug(name));
  }

  action(step: Step): Action {
    const action = this.actions.get(step.actionId);
    if (!action) throw new RowgateError('format_too_new', `This rowgate has no action ${step.actionId}. Upgrade it.`);
    return action;
  }

  /** What people call the step. */
  title(step: Step): string {
    return stepTitle(step.id, step.name, this.action(step).name);
  }

  /** What people call one of the step's inputs. */
  label(step: Step, field: string): string {
    return this.action(step).inputs[field]?.label ?? field;
  }

  /** Names a step within the namespace. A limiter step's is its limiter's id. */
  keyOf(stepId: string): string {
    return `${this.id}:${stepId}`;
  }

  /** Every step runs once for a row, so a step that was added or moved behind a row is still its next. */
  nextStep(row: Row): Step | undefined {
    return this.steps.find(({ id }) => !isFinished(row.cells[id]) && (row.onlySteps?.includes(id) ?? true));
  }

  before(step: Step): Step[] {
    return this.steps.slice(0, this.steps.indexOf(step));
  }

  after(step: Step): Step[] {
    return this.steps.slice(this.steps.indexOf(step) + 1);
  }

  limiterBefore(step: Step): Step | undefined {
    return this.before(step).findLast((earlier) => this.action(earlier).parksRows);
  }

  /** The most rows in one of the step's calls, if it sends batches and the limiter directly before it gathers them. */
  batchSize(step: Step): number | undefined {
    const size = this.action(step).batch?.sizeOf(step.inputs);
    const limiter = size === undefined ? undefined : this.before(step).at(-1);
    return limiter && this.action(limiter).releasesBatches?.(limiter.inputs) ? size : undefined;
  }

  /** The most rows on one slot of a limiter, if it releases batches. */
  batchSizeBehind(limiter: Step): number | undefined {
    const [next] = this.after(limiter);
    return next && this.batchSize(next);
  }

  /** The call that a limiter's batch was for. An edit may since have put steps before it, or unset its size. */
  batchCallBehind(limiter: Step): Step | undefined {
    const calls = this.after(limiter).filter((step) => this.action(step).makesCall);
    return calls.find((step) => this.action(step).batch?.sizeOf(step.inputs)) ?? calls[0];
  }

  /** The ids of the steps that are not set up, or undefined if there is none. */
  unconfigured(): string[] | undefined {
    const ids = this.steps.filter((step) => !this.isSetUp(step)).map(({ id }) => id);
    return ids.length > 0 ? ids : undefined;
  }

  /** No row runs a step that is not set up: one that lacks inputs, or has a fault. */
  isSetUp(step: Step): boolean {
    return missingInputs(this.action(step), step.inputs).length === 0 && this.faults(step).length === 0;
  }

  /** The step's references to nothing, and whatever Configure Action would refuse in it today. */
  faults(step: Step): Problem[] {
    let faults = this.faultsByStep.get(step);
    if (faults) return faults;
    faults = faultsOf(this.action(step), step.inputs, step.run_if?.conditions, this.sources(step)).map((fault) => ({
      ...fault,
      message: fault.message.replace(/^\w+/, (word) => (word === fault.field ? this.label(step, word) : word)),
    }));
    this.faultsByStep.set(step, faults);
    return faults;
  }

  /** Where the step's calls go, if that does not depend on the row: two quite different rows share it. */
  fixedHost(step: Step): string | undefined {
    const action = this.action(step);
    if (missingInputs(action, step.inputs).length > 0) return undefined;
    const [one, other] = ['a', 'b'].map((value) => action.hostOf?.(step.inputs, () => value));
    return one === other ? one : undefined;
  }

  /** The limiters that have a call somewhere after them. */
  limitersWithCalls(): Step[] {
    const lastCall = this.steps.findLast((step) => this.action(step).makesCall);
    return lastCall ? this.before(lastCall).filter((step) => this.action(step).parksRows) : [];
  }

  secretReferences(): Reference[] {
    this.secrets ??= referencesIn(this.steps.map((step) => step.inputs)).filter(({ source }) => source === 'secret');
    return this.secrets;
  }

  sources(step: Step): Sources {
    const place = this.steps.indexOf(step);
    const steps = this.steps.map((other, index) => {
      const action = this.action(other);
      // Unless its outputs were chosen, a call has whatever the reply holds.
      const outputs = action.outputsFor?.(other.inputs) ?? (action.makesCall ? undefined : action.outputs);
      const source = { title: this.title(other), isEarlier: index < place, outputs: outputs?.map(({ name }) => name) };
      return [other.id, source] as const;
    });
    const columns = new Set(this.columns.map((column) => column.slug));
    return { columns, steps: new Map(steps), readsSecrets: this.action(step).makesCall === true };
  }

  /** An `exclude` that reads nothing could let every row past its limit, so no edit may leave one. */
  refuseBrokenReferences(): void {
    for (const step of this.steps) {
      const { inputs } = this.action(step);
      const broken = this.faults(step).find((fault) => isUnresolved(fault) && inputs[fault.field]?.mustResolve);
      if (!broken) continue;
      const message = `This would break ${show(this.title(step))}. ${broken.message} Change that step first.`;
      throw new RowgateError('conflict', message);
    }
  }

  lookup(row: Pick<Row, 'inputs' | 'cells'>): Lookup {
    const input: Values = {};
    for (const { slug, type } of this.columns) input[slug] = asDeclared(own(row.inputs, slug), type);
    const scope: Scope = { input };
    for (const [stepId, { outputs }] of Object.entries(row.cells)) if (outputs) scope[stepId] = outputs;
    return lookupIn(scope);
  }
}
