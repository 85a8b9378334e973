/**
 * Applies an edit to the rows that wait at a limiter. Those that it affects leave their lanes without using a slot,
 * and go on the agenda to meet the step again. The others keep their places.
 */
import type { Effect } from '../store/store';
import type { Chain } from './chain';
import type { Context } from './context';
import { CutOffCalls } from './in-flight';
import { atLimiter, busyAt, isInAll, type RowSet } from './labels';
import { isFinished, keepCells, type Row, type Step } from './model';
import { baselineOf, saving } from './store/records';
import { filtersAgainst } from './work/filters';
import { runStep } from './work/run-step';

/** After a limiter's conditions have changed: the rows that it would now let by. */
export function freeExcludedRows(context: Context, chain: Chain, limiter: Step): Promise<void> {
  return takeOut(context, chain, limiter, [atLimiter(limiter.id), busyAt(limiter.id)], async (row) =>
    (await runStep(context, chain, limiter, row)).type === 'complete' ? [limiter] : [],
  );
}

/** After a limiter's `row_timezone` has changed. A row keeps its age in its new zone, and fails if there is no such zone. */
export async function rezoneRows(context: Context, chain: Chain, limiter: Step): Promise<void> {
  if (!chain.isSetUp(limiter)) return;
  const [gate, waiting] = [context.gateOf(limiter), [atLimiter(limiter.id)]];
  let hasBadZones = false;
  for await (const part of context.rows.scan(chain.id, 'first', waiting)) {
    const effects: Effect[] = [];
    for (const { value: row } of part) {
      const now = await runStep(context, chain, limiter, row);
      if (now.type === 'wait') effects.push(gate.rezone(chain.keyOf(limiter.id), row.id, now.zone));
      hasBadZones ||= now.type === 'fail';
    }
    await context.call('effects.apply', { effects });
  }
  if (!hasBadZones) return;
  await takeOut(context, chain, limiter, waiting, async (row) =>
    (await runStep(context, chain, limiter, row)).type === 'fail' ? [limiter] : [],
  );
}

/** After a filter was changed or moved: the rows that it would now stop. */
export async function applyFilter(context: Context, chain: Chain, filter: Step): Promise<void> {
  if (!chain.action(filter).passes || !chain.isSetUp(filter)) return;
  const limiters = chain.steps.slice(chain.steps.indexOf(filter)).filter((step) => chain.action(step).parksRows);
  for (const limiter of limiters) {
    await takeOut(context, chain, limiter, [atLimiter(limiter.id)], async (row) =>
      (await filtersAgainst(chain, limiter, row)).filter((step) => step === filter),
    );
  }
}

async function takeOut(
  context: Context,
  chain: Chain,
  limiter: Step,
  waiting: RowSet[],
  stepsToMeetAgain: (row: Row) => Step[] | Promise<Step[]>,
): Promise<void> {
  const cutOff = new CutOffCalls(context, chain);
  await context.rows.update(chain.id, cutOff.among(context.rows.scan(chain.id, 'first', waiting)), async (stored) => {
    const steps = isInAll(waiting, stored.value) ? await stepsToMeetAgain(stored.value) : [];
    if (steps.length === 0) return undefined;
    const row: Row = {
      ...cutOff.notedIn(stored.value),
      cells: keepCells(stored.value, isFinished),
      atLimiter: undefined,
    };
    for (const { id } of steps) delete row.cells[id];
    const guard = context.gateOf(limiter).withdraw(chain.keyOf(limiter.id), row.id);
    return saving(chain.id, row, baselineOf(stored), { guard, dueAt: 0, ifStopping: false });
  });
}
