/** A row's record learns of a release only after its call has left, so whatever must not meet a call asks the limiter. */
import type { Effect } from '../store/store';
import type { Chain } from './chain';
import type { Context } from './context';
import { hasOpenCall, isFinished, type Row, type Step, type Stored } from './model';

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

/** The ids of those rows that have had a flight of which nothing was saved, so that their call may have left. */
export async function findCutOff(context: Context, chain: Chain, rows: Stored<Row>[]): Promise<string[]> {
  const asked = rows.flatMap(({ value: row }) => {
    const limiter = limiterOf(chain, row);
    if (!limiter || isFinished(row.cells[limiter.id])) return [];
    return { id: row.id, guard: context.gateOf(limiter).hasReturned(chain.keyOf(limiter.id), row.id) };
  });
  return (await ask(context, asked)).flatMap(([id, holds]) => (holds ? id : []));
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
