import { RowgateError, show } from '../plugin/errors';
import type { Effect } from '../store/store';
import { FIRST_ROWS } from './adding/add-rows';
import type { Chain } from './chain';
import type { Context } from './context';
import { CutOffCalls, limiterOf } from './in-flight';
import { isInAll, sizeOf, withStatus } from './labels';
import { hasOpenCall, stopped, type Row, type Stored } from './model';
import { fromFailedStep, hasReached, hasUnknownOutcome, startedAgain } from './step-again';
import { baselineOf, saving } from './store/records';
import { type Parts, type Run } from './store/row-store';
import type { FailureCounts } from './views';
import { lineUp } from './work/line-up';

/** With neither `row_ids` nor `first_10`, all rows. */
export interface RunRequest {
  row_ids?: string[];
  first_10?: boolean;
  rerun?: boolean;
}

/** With no `row_ids`, all rows. */
export interface StepRunRequest {
  row_ids?: string[];
  run_next_action?: boolean;
}

/** With no `row_ids`, all failed rows. */
export interface RunFailedRequest {
  row_ids?: string[];
  /** True unless it is given. */
  skip_may_have_arrived?: boolean;
}

const FINISHED = withStatus('complete', 'has_failures');
const AT_REST = withStatus('pending', 'complete', 'has_failures');

/** Starts and stops rows. A method gives the number of rows that it moved. */
export class Runs {
  constructor(private readonly context: Context) {}

  /** Starts pending rows, from where they were stopped. `rerun` also starts finished ones, from the beginning. */
  async run(workflowId: string, request: RunRequest = {}): Promise<number> {
    const chain = await this.context.chain(workflowId);
    const mayStart = [request.rerun ? AT_REST : withStatus('pending')];
    const rowIds = await this.chosenIds(workflowId, request);
    // First, so that a row which stops at this very moment is found pending below.
    const run = await this.context.call<Run>('run.begin', { sheet: workflowId, ids: rowIds });
    const { rows } = this.context;
    const parts = rowIds ? rows.parts(workflowId, rowIds) : rows.scan(workflowId, 'first', mayStart);
    return this.start(chain, run, parts, (row) => {
      if (!isInAll(mayStart, row)) return undefined;
      return row.status === 'pending' && !row.startsOver ? row : startedAgain(row);
    });
  }

  /** Failed rows go ahead of those that wait. It also counts the rows that it left out because they may have arrived. */
  async runFailed(workflowId: string, request: RunFailedRequest = {}): Promise<{ queued: number; skipped: number }> {
    const { skip_may_have_arrived = true } = request;
    const chain = await this.context.chain(workflowId);
    const run = await this.context.call<Run>('run.begin', { sheet: workflowId, ids: [] });
    const parts = this.failedAmong(workflowId, await this.chosenIds(workflowId, request));
    const skippedIds = new Set<string>();
    const queued = await this.start(chain, run, parts, (row) => {
      if (row.status !== 'has_failures') return undefined;
      if (skip_may_have_arrived && hasUnknownOutcome(row)) return void skippedIds.add(row.id);
      return { ...fromFailedStep(chain, row), goesFirst: true };
    });
    return { queued, skipped: skippedIds.size };
  }

  /** What `runFailed` would start. It reads every failed row. */
  async countFailed(workflowId: string, rowIds?: string[]): Promise<FailureCounts> {
    await this.context.chain(workflowId);
    const counts = { rows_failed: 0, rows_may_have_arrived: 0 };
    for await (const part of this.failedAmong(workflowId, rowIds)) {
      const failed = part.filter(({ value }) => value.status === 'has_failures');
      counts.rows_failed += failed.length;
      counts.rows_may_have_arrived += failed.filter(({ value }) => hasUnknownOutcome(value)).length;
    }
    return counts;
  }

  /** Runs one step again, or it and all later ones, for those of the rows that have reached it and are not running. */
  async runStep(workflowId: string, stepId: string, request: StepRunRequest): Promise<number> {
    const chain = await this.context.chain(workflowId);
    const step = chain.step(stepId);
    const steps = request.run_next_action ? chain.steps.slice(chain.steps.indexOf(step)) : [step];
    const onlySteps = steps.map(({ id }) => id);
    const rowIds = await this.chosenIds(workflowId, request);
    const run = await this.context.call<Run>('run.begin', { sheet: workflowId, ids: [] });
    const { rows } = this.context;
    const parts = rowIds ? rows.parts(workflowId, rowIds) : rows.scan(workflowId, 'first', [AT_REST]);
    return this.start(chain, run, parts, (row) =>
      row.status !== 'running' && hasReached(chain, step, row) ? startedAgain({ ...row, onlySteps }) : undefined,
    );
  }

  /** How many of the rows `run` would pass over because they are finished. */
  async countFinished(workflowId: string, request: RunRequest): Promise<number> {
    const { rows } = this.context;
    if (request.rerun) return 0;
    const rowIds = request.first_10 ? await this.chosenIds(workflowId, request) : request.row_ids;
    if (!rowIds) return sizeOf(FINISHED, await rows.counts(workflowId));
    return (await rows.inOrder(workflowId, rowIds, (part) => part.filter(({ value }) => isInAll([FINISHED], value))))
      .length;
  }

  /**
   * A row whose call is under way stops when that ends. It works from the last row to the first, because a
   * limiter goes on releasing meanwhile, and would otherwise send later rows past those that were stopped.
   */
  async stop(workflowId: string): Promise<number> {
    const chain = await this.context.chain(workflowId);
    const { rows } = this.context;
    await this.context.call('run.stop', { sheet: workflowId });
    const cutOff = new CutOffCalls(this.context, chain);
    const running = cutOff.among(rows.scan(workflowId, 'last', [withStatus('running')]));
    return rows.update(workflowId, running, (stored) => {
      const row = stored.value;
      const limiter = limiterOf(chain, row);
      if (row.status !== 'running') return undefined;
      const isNotInHand: Effect | undefined = hasOpenCall(row)
        ? ['agenda.isWaiting', { sheet: workflowId, id: row.id, seq: row.seq }]
        : undefined;
      const guard = limiter ? this.context.gateOf(limiter).withdraw(chain.keyOf(limiter.id), row.id) : isNotInHand;
      return saving(workflowId, stopped(cutOff.notedIn(row)), baselineOf(stored), { guard, asksToStop: true });
    });
  }

  /** The rows of these ids, whatever their status, or with no ids all failed rows. */
  private failedAmong(sheet: string, rowIds?: string[]): Parts {
    const { rows } = this.context;
    return rowIds ? rows.parts(sheet, rowIds) : rows.scan(sheet, 'first', [withStatus('has_failures')]);
  }

  /** Undefined stands for all rows. */
  private async chosenIds(sheet: string, { row_ids, first_10 }: RunRequest): Promise<string[] | undefined> {
    const { rows } = this.context;
    if (first_10) return (await rows.page(sheet, 0, FIRST_ROWS)).rows.map(({ value }) => value.id);
    if (!row_ids) return undefined;
    const foundIds = new Set(await rows.inOrder(sheet, row_ids));
    const unknown = row_ids.find((id) => !foundIds.has(id));
    if (unknown) throw new RowgateError('not_found', `This sheet has no row ${show(unknown)}, so none was started.`);
    return [...foundIds];
  }

  /** Rows that were added after the run began are not part of it. */
  private start(chain: Chain, run: Run, parts: Parts, prepare: (row: Row) => Row | undefined): Promise<number> {
    async function* thatWereThere() {
      for await (const part of parts) {
        yield part.filter(({ value }) => value.seq <= run.lastSeq);
        if (part.some(({ value }) => value.seq >= run.lastSeq)) return;
      }
    }
    const failsAt = chain.unconfigured();
    const changeOf = async (stored: Stored<Row>) => {
      const prepared = prepare(stored.value);
      if (!prepared) return undefined;
      const row: Row = { ...prepared, status: 'running', failsAt };
      const admit = row.goesFirst ? await lineUp(this.context, chain, row) : undefined;
      return saving(chain.id, row, baselineOf(stored), admit ? { admit } : { dueAt: 0 });
    };
    return this.context.rows.update(chain.id, thatWereThere(), changeOf, run);
  }
}
