/** A row's record learns of a release only after its call has left, so whatever must not meet a call asks the limiter. */
import type { Effect } from '../store/store';
import type { Chain } from './chain';
import type { Context } from './context';
import { hasOpenCall, isFinished, type Row, type Step, type Stored } from './model';
import type { Parts } from './store/row-store';
import { keepIdOfCutOffCall } from './work/call-id';

export const limiterOf = (chain: Chain, row: Row): Step | undefined =>
  chain.steps.find(({ id }) => id === row.atLimiter);

/** A guard for a row that a limiter has: no call has left for it that its record does not tell of. */
export function isAsSaved(context: Context, chain: Chain, row: Row): Effect | undefined {
  const limiter = limiterOf(chain, row);
  if (!limiter) return undefined;
  const saved = { wasReleased: isFinished(row.cells[limiter.id]), wasInBatch: row.sentInBatch !== undefined };
  return context.gateOf(limiter).isAsSaved(chain.keyOf(limiter.id), row.id, saved);
}

/** The ids of those rows that a process is sending, or was sending when it died. */
export async function findInFlight(context: Context, chain: Chain, rows: Stored<Row>[]): Promise<Set<string>> {
  const found = new Set<string>();
  const asked: { id: string; guard: Effect }[] = [];
  for (const { value: row, wasAskedToStop } of rows) {
    const { id } = row;
    const guard = isAsSaved(context, chain, row);
    if (hasOpenCall(row) || (wasAskedToStop && (await isStopping(context, chain, id)))) found.add(id);
    else if (guard) asked.push({ id, guard });
  }
  for (const [id, holds] of await ask(context, asked)) if (!holds) found.add(id);
  return found;
}

/**
 * For taking rows out of their lanes. A row's call may have left from a process that died before it saved anything.
 * Only the limiter knows that, and it forgets with the row, so the row's record must learn it first.
 */
export class CutOffCalls {
  private readonly rowIds = new Set<string>();
  private readonly inBatches = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly chain: Chain,
  ) {}

  /** Gives the same parts, after asking the limiters about each. */
  async *among(parts: Parts): Parts {
    const { context, chain } = this;
    for await (const part of parts) {
      const held = part.flatMap(({ value: row }) => {
        const limiter = this.limiterNotPassedBy(row);
        return limiter ? { id: row.id, gate: context.gateOf(limiter), key: chain.keyOf(limiter.id) } : [];
      });
      const haveReturned = held.map(({ id, gate, key }) => ({ id, guard: gate.hasReturned(key, id) }));
      for (const [id, holds] of await ask(context, haveReturned)) if (holds) this.rowIds.add(id);
      const wentAlone = held
        .filter(({ id }) => this.rowIds.has(id))
        .map(({ id, gate, key }) => ({ id, guard: gate.wentAlone(key, id) }));
      for (const [id, holds] of await ask(context, wentAlone)) if (!holds) this.inBatches.add(id);
      yield part;
    }
  }

  /** A copy of the row that knows of such a call. It may be saved only under a guard that no process has the row. */
  notedIn(row: Row): Row {
    const limiter = this.rowIds.has(row.id) && this.limiterNotPassedBy(row);
    const batchCall = limiter && this.inBatches.has(row.id) ? this.chain.batchCallBehind(limiter) : undefined;
    const reached = limiter && (batchCall ?? this.furthestUnsaved(limiter, row));
    const last: Row = { ...row, cells: { ...row.cells, ...(reached && { [reached.id]: { status: 'running' } }) } };
    keepIdOfCutOffCall(this.chain, last);
    return { ...last, cells: row.cells, sentInBatch: batchCall?.id ?? last.sentInBatch };
  }

  /** A released row gets past filters with no save, as far as its next call, delay or limiter. */
  private furthestUnsaved(limiter: Step, row: Row): Step | undefined {
    const { chain } = this;
    return chain.after(limiter).find((step) => {
      const { makesCall, sleeps, parksRows } = chain.action(step);
      const isToRun = !isFinished(row.cells[step.id]) && (row.onlySteps?.includes(step.id) ?? true);
      return isToRun && (makesCall ?? sleeps ?? parksRows);
    });
  }

  private limiterNotPassedBy(row: Row): Step | undefined {
    const limiter = limiterOf(this.chain, row);
    return limiter && !isFinished(row.cells[limiter.id]) ? limiter : undefined;
  }
}

async function ask(context: Context, asked: { id: string; guard: Effect }[]): Promise<[string, boolean][]> {
  if (asked.length === 0) return [];
  const holds = await context.call<boolean[]>('guards.ask', { guards: asked.map(({ guard }) => guard) });
  return asked.map(({ id }, place) => [id, holds[place]!]);
}

async function isStopping(context: Context, chain: Chain, id: string): Promise<boolean> {
  const args = { sheet: chain.id, rev: chain.rev, id };
  return (await context.call<{ isStopping: boolean }>('row.standing', args)).isStopping;
}

/** A waiting row as its record will be once that has heard of its release. */
export function asReleased(chain: Chain, row: Row): Row {
  const released = { ...row, cells: { ...row.cells } };
  const limiter = limiterOf(chain, row);
  if (limiter) released.cells[limiter.id] = { status: 'complete' };
  const next = chain.nextStep(released);
  if (next) released.cells[next.id] = { status: 'running' };
  return released;
}
