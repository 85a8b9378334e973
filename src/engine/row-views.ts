/** Rows as the API lists them. A waiting cell's position and time are not stored; they are asked of its limiter. */
import type { Action } from '../plugin/action';
import type { Whereabouts } from '../gate/gate';
import { isoTime, own } from '../plugin/values';
import type { Chain } from './chain';
import type { Context } from './context';
import { limiterOf } from './in-flight';
import { hasBeenSent, isFinished, type Cell, type Row, type Stored } from './model';
import type { CellView, RowView } from './views';

export async function rowViews(context: Context, chain: Chain, stored: Stored<Row>[]): Promise<RowView[]> {
  const rows = stored.map(({ value }) => value);
  const whereabouts = new Map<string, Whereabouts>();
  for (const step of chain.steps) {
    const ids = rows.filter((row) => row.atLimiter === step.id).map((row) => row.id);
    if (ids.length === 0) continue;
    const found = await context.gateOf(step).locate(chain.keyOf(step.id), ids);
    ids.forEach((id, index) => whereabouts.set(id, found[index]));
  }

  // A row that its limiter does not know has moved on since it was read.
  const movedOn = [...whereabouts].filter(([, found]) => !found).map(([id]) => id);
  const newer = (await context.rows.read(chain.id, movedOn)).filter(
    ({ rev, value }) => rev !== stored.find((old) => old.value.id === value.id)?.rev,
  );
  const newerViews = newer.length > 0 ? await rowViews(context, chain, newer) : [];
  return rows.map(
    (row) => newerViews.find((view) => view.row_id === row.id) ?? rowView(chain, row, whereabouts.get(row.id)),
  );
}

function rowView(chain: Chain, row: Row, whereabouts: Whereabouts): RowView {
  const cells: Record<string, CellView> = {};
  const calling = whereabouts && 'releasedAtMs' in whereabouts ? callAfterLimiter(chain, row) : undefined;
  for (const step of chain.steps) {
    const { id } = step;
    const cell = row.cells[id];
    const limiter = id === row.atLimiter ? chain.action(step) : undefined;
    if (cell) cells[id] = cellView(cell, isFinished(cell) ? undefined : whereabouts, limiter);
    else if (row.status === 'running') cells[id] = { status: id === calling ? 'running' : 'queued' };
    const [view, outputs] = [cells[id], row.earlier?.cells[id]?.outputs];
    if (outputs && (view?.status === 'queued' || view?.status === 'rate_limited')) view.outputs ??= outputs;
  }
  const inputs = chain.columns
    .map(({ name, slug }) => [name, own(row.inputs, slug)] as const)
    .filter(([, value]) => value !== undefined);
  return {
    row_id: row.id,
    row_number: row.seq,
    row_status: row.status,
    sent: hasBeenSent(row),
    created_at: isoTime(row.createdAtMs),
    inputs: Object.fromEntries(inputs),
    cells,
  };
}

function callAfterLimiter(chain: Chain, row: Row): string | undefined {
  const limiter = limiterOf(chain, row);
  const next = limiter && chain.after(limiter)[0];
  return next && chain.action(next).makesCall ? next.id : undefined;
}

/** A row's record learns of its release only after its call has started, so what the limiter says goes first. */
function cellView(cell: Cell, whereabouts: Whereabouts, limiter?: Action): CellView {
  const { status, outputs, error, reason, warning, attempts, wakeAtMs } = cell;
  const view: CellView = {
    status,
    ...(outputs && { outputs }),
    ...(error !== undefined && { error }),
    ...(reason !== undefined && { reason }),
    ...(warning !== undefined && { warning }),
    ...(attempts !== undefined && { attempts }),
  };
  if (cell.needsSetUp) return { ...view, expected_release_at: null, waiting_for: 'not_configured' };
  if (whereabouts && 'position' in whereabouts) return { ...view, status: 'rate_limited', ...whereabouts };
  if (status === 'rate_limited' && wakeAtMs !== undefined) {
    return {
      ...view,
      expected_release_at: isoTime(wakeAtMs),
      waiting_for: cell.notReadySinceMs ? 'not_ready' : 'hold',
    };
  }
  if (whereabouts && !limiter) return { ...view, status: 'running' };
  if (whereabouts) return { status: 'complete', outputs: limiter?.parkedOutputs?.(whereabouts.releasedAtMs) };
  return view;
}
