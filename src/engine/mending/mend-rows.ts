/**
 * Gives stored rows new values. A limiter reads a row's record at the moment of release, and a save is turned down if
 * the record has changed. So a mend that is saved only while the row is not in flight leaves no old copy to be sent.
 */
import type { Values } from '../../plugin/values';
import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { findInFlight, isAsSaved, limiterOf } from '../in-flight';
import { hasBeenSent, isFinished, keepCells, type Row, type Step, type Stored } from '../model';
import { ended, fromFailedStep, startedAgain, withoutCells } from '../step-again';
import { baselineOf, saving, type Change, type Consequences } from '../store/records';
import { givingBack } from '../work/counts';
import { runStep } from '../work/run-step';
import { endingFilter, outdatedSteps, wasFiltered } from './conditions';

export interface Mend {
  /** All of the row's values. */
  inputs: Values;
  /** For a row that has finished: it is to go on from where it failed or was ended, or else to start over. */
  again?: { from: 'its end' | 'the start'; startsNow: boolean };
  guards?: Effect[];
  effects?: Effect[];
}

/** Says what to do with a row, which must be nothing if it is in flight. It is asked again if the row moves meanwhile. */
export type Decide = (chain: Chain, row: Row, isInFlight: boolean) => Mend | undefined | Promise<Mend | undefined>;

/** Each row is saved by itself, so that one which is released meanwhile holds up no other. Gives the ids of those saved. */
export async function mendRows(
  context: Context,
  sheet: string,
  rowIds: string[],
  decide: Decide,
): Promise<Set<string>> {
  const mended = new Set<string>();
  for await (let rows of context.rows.parts(sheet, rowIds)) {
    while (rows.length > 0) {
      const chain = await context.chain(sheet);
      const inFlight = await findInFlight(context, chain, rows);
      const changes: Change[] = [];
      for (const stored of rows) {
        const mend = await decide(chain, stored.value, inFlight.has(stored.value.id));
        if (mend) changes.push(await changeOf(context, chain, stored, mend));
      }
      const missed: string[] = [];
      while (changes.length > 0) {
        const results = await context.rows.commit(changes);
        for (const [place, { id }] of changes.splice(0, results.length).entries()) {
          if (results[place] === 'made') mended.add(id);
          else missed.push(id);
        }
      }
      rows = await context.rows.read(sheet, missed);
    }
  }
  return mended;
}

interface Placed extends Consequences {
  row: Row;
}

async function changeOf(context: Context, chain: Chain, stored: Stored<Row>, mend: Mend): Promise<Change> {
  const edited = { ...stored.value, inputs: mend.inputs };
  const isRunning = edited.status === 'running';
  const placed = await (isRunning ? placeRunning(context, chain, edited) : placeAtRest(chain, edited, mend));
  const { row, effects = [], ...also } = placed;
  const guards = [isAsSaved(context, chain, stored.value), ...(mend.guards ?? [])].filter((guard) => !!guard);
  return saving(chain.id, row, baselineOf(stored), {
    ...also,
    guard: ['guards.all', { guards }],
    effects: [...(mend.effects ?? []), ...effects],
    ifChainRev: chain.rev,
    ifStopping: false,
  });
}

const without = (row: Row, steps: Step[]) =>
  withoutCells(
    row,
    steps.map(({ id }) => id),
  );

/** The results of calls stay. Only the row that is to start over has its calls made again. */
async function placeAtRest(chain: Chain, row: Row, { again }: Mend): Promise<Placed> {
  const start = (ready: Row): Placed => ({
    row: { ...ready, status: 'running', failsAt: chain.unconfigured() },
    dueAt: 0,
  });
  if (again?.from === 'the start') {
    const pending: Row = { ...row, status: 'pending', startsOver: true };
    return again.startsNow ? start(startedAgain(pending)) : { row: pending };
  }
  if (row.startsOver) return { row };
  const [outdated, filter] = [await outdatedSteps(chain, row), endingFilter(chain, row)];
  if (again) {
    const ready = fromFailedStep(chain, without(row, filter ? [...outdated, filter] : outdated));
    return again.startsNow ? start(ready) : { row: { ...ready, status: 'pending' } };
  }
  if (row.status !== 'complete') return { row: without(row, outdated) };
  // An edit opens a complete row again only if a condition is what kept it from going.
  const goesOn = filter
    ? outdated.includes(filter)
    : outdated.length > 0 && !hasBeenSent(row) && wasFiltered(chain, row);
  return { row: goesOn ? { ...without(row, outdated), status: 'pending' } : row };
}

async function placeRunning(context: Context, chain: Chain, edited: Row): Promise<Placed> {
  const outdated = await outdatedSteps(chain, edited);
  const row = without(edited, outdated);
  const limiter = limiterOf(chain, row);
  const leaveLane = limiter ? [context.gateOf(limiter).withdraw(chain.keyOf(limiter.id), row.id)] : [];
  // From the agenda the row meets the step again that it cannot pass, and its cell then says why.
  const toAgenda = {
    row: { ...row, cells: keepCells(row, isFinished), atLimiter: undefined },
    effects: leaveLane,
    dueAt: 0,
  };

  for (const filter of outdated.filter((step) => chain.action(step).passes !== undefined)) {
    const outcome = await runStep(context, chain, filter, row);
    if (outcome.type === 'fail') return toAgenda;
    if (outcome.type !== 'stop') continue;
    row.cells[filter.id] = { status: 'condition_not_met', reason: outcome.reason };
    return { row: ended(chain, row), effects: [...leaveLane, ...givingBack(context, chain, row)] };
  }
  if (!limiter) {
    return { row, staysTaken: true, effects: [['agenda.takeBack', { sheet: chain.id, id: row.id, seq: row.seq }]] };
  }

  const now = await runStep(context, chain, limiter, row);
  if (now.type === 'fail') return toAgenda;
  // A row that the limiter would now let by keeps its place too, since an edit sends nothing.
  if (now.type !== 'wait') return { row };
  const isFree = Object.values(row.cells).some((cell) => cell.notReadySinceMs !== undefined);
  const wait = { lane: now.lane, cost: now.cost, zone: now.zone, isFree, ahead: row.goesFirst ? row.seq : undefined };
  return { row, effects: [context.gateOf(limiter).amend(chain.keyOf(limiter.id), row.id, wait)] };
}
