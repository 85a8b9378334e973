/**
 * Rows are indexed by their labels: one for the row's status, one for its limiter, one if it has been sent, and
 * one or two for each cell.
 * The number of labels grows with the steps of a chain, and not with the paths that rows can take through it.
 */
import { hasBeenSent, type Row } from './model';
import { CELL_STATUSES, ROW_STATUSES, type CellStatus, type RowStatus, type StatusFilter } from './views';

/** The rows of the labels marked 1, which share no row, without the rows of those marked -1, which lie among them. */
export type RowSet = Record<string, 1 | -1>;

/** How many rows have each label. */
export type Counts = Record<string, number>;

const cellLabel = (row: RowStatus, stepId: string, cell: CellStatus) => `${row}:${stepId}=${cell}`;
const limiterLabel = (stepId: string) => `at:${stepId}`;
const warningLabel = (stepId: string) => `warning:${stepId}`;
const setUpLabel = (stepId: string) => `set-up:${stepId}`;

const SENT_LABEL = 'sent';

export function labelsOf(row: Row): string[] {
  const { status, atLimiter, cells } = row;
  const labels: string[] = atLimiter ? [status, limiterLabel(atLimiter)] : [status];
  if (hasBeenSent(row)) labels.push(SENT_LABEL);
  for (const [stepId, cell] of Object.entries(cells)) {
    labels.push(cellLabel(status, stepId, cell.status));
    if (cell.warning) labels.push(warningLabel(stepId));
    if (cell.needsSetUp) labels.push(setUpLabel(stepId));
  }
  return labels;
}

export function sizeOf(set: RowSet, counts: Counts): number {
  return Object.entries(set).reduce((sum, [label, sign]) => sum + sign * (counts[label] ?? 0), 0);
}

export function isInAll(sets: RowSet[], row: Row): boolean {
  const labels = labelsOf(row);
  return sets.every((set) => labels.reduce((sum, label) => sum + (set[label] ?? 0), 0) > 0);
}

export function withStatus(...statuses: RowStatus[]): RowSet {
  return Object.fromEntries(statuses.map((status) => [status, 1]));
}

/** The rows whose cell at a step has a status that is accepted. A row with no such cell is judged by `undefined`. */
export function withCell(
  stepId: string,
  accept: (status: CellStatus | undefined) => boolean,
  among: readonly RowStatus[] = ROW_STATUSES,
): RowSet {
  const set: RowSet = {};
  for (const row of among) {
    // A running row shows a step that it has not reached as `queued`, and stores nothing for it.
    const takesRest = accept(row === 'running' ? 'queued' : undefined);
    if (takesRest) set[row] = 1;
    for (const cell of CELL_STATUSES) {
      if (cell !== 'queued' && accept(cell) !== takesRest) set[cellLabel(row, stepId, cell)] = takesRest ? -1 : 1;
    }
  }
  return set;
}

/** One set for each step that the filters name. */
export function matching(filters: StatusFilter[]): RowSet[] {
  return [...new Set(filters.map((filter) => filter.action_instance_id))].map((stepId) => {
    const own = filters.filter((filter) => filter.action_instance_id === stepId);
    return withCell(stepId, (status) => {
      const isIt = (other: CellStatus) => other === status;
      return own.every(({ is, is_not }) => (!is || is.some(isIt)) && !is_not?.some(isIt));
    });
  });
}

export const withSent = (isSent: boolean): RowSet =>
  isSent ? { [SENT_LABEL]: 1 } : { ...withStatus(...ROW_STATUSES), [SENT_LABEL]: -1 };

export const withWarning = (stepId: string): RowSet => ({ [warningLabel(stepId)]: 1 });

/** Waiting or in flight. */
export const atLimiter = (stepId: string): RowSet => ({ [limiterLabel(stepId)]: 1 });

/** The rows whose cell at this step has begun and not ended, except those that only wait for it to be set up. */
export function busyAt(stepId: string): RowSet {
  const isBusy = (status?: CellStatus) => status === 'rate_limited' || status === 'running';
  return { ...withCell(stepId, isBusy, ['running']), [setUpLabel(stepId)]: -1 };
}

export function yetToPass(stepId: string): RowSet {
  return withCell(stepId, (status) => status === 'queued' || status === 'rate_limited', ['running']);
}
