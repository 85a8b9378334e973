/** Workflows and rows as they are stored. */
import type { Count } from '../gate/gate';
import type { Settings } from '../plugin/configure';
import { copyWith, type Values } from '../plugin/values';
import type { CellStatus, Column, ImportView, RowStatus } from './views';

export interface Step extends Settings {
  id: string;
  actionId: string;
  name: string;
}

export interface Workflow {
  id: string;
  name: string;
  createdAtMs: number;
  updatedAtMs: number;
  columns: Column[];
  steps: Step[];
  /** How many steps of each action it has ever had, so that a step's id is never used again. */
  stepCounts: Record<string, number>;
  /** How often a step that was not set up was mended or removed. Rows that wait for that go on when it grows. */
  setUps?: number;
  /** By step: when its inputs last changed. */
  inputsChangedAtMs?: Record<string, number>;
  /** That of the unique column, and that of a column which is being made unique. */
  uniqueIndexes?: UniqueIndex[];
  /** How long complete rows are kept. */
  expiry?: { days: number };
  /** The secret end of its address for incoming rows. */
  intakeToken?: string;
}

export interface UniqueIndex {
  id: string;
  /** Of its column. */
  slug: string;
  /** Every row is in it, and its column is unique. */
  isReady?: boolean;
}

/** Rows by their numbers, with both ends. */
export interface RowRange {
  firstSeq: number;
  lastSeq: number;
}

export interface Import {
  view: Omit<ImportView, 'rows_updated' | 'dismissed'> & Partial<ImportView>;
  /** The rows that it added, in order. */
  spans: RowRange[];
  /** The slugs of the columns that were added for it, and of the one that was made unique. An undo takes them back. */
  addedInputs?: string[];
  madeUnique?: string;
}

/** A step that a row has not reached has no cell. */
export interface Cell {
  status: Exclude<CellStatus, 'queued'>;
  outputs?: Values;
  error?: string;
  reason?: string;
  warning?: string;
  attempts?: number;
  refusals?: number;
  /** When the row goes on: the end of a pause if the cell is `running`, else the time of its retry. */
  wakeAtMs?: number;
  /** When its call first answered that it is not ready. The row is still asking. */
  notReadySinceMs?: number;
  /** The row waits until the step is set up. */
  needsSetUp?: boolean;
  /** Its call may have taken effect, so `run-failed` leaves the row out unless it is asked not to. */
  mayHaveArrived?: boolean;
}

/**
 * A running row is always in exactly one durable place: with the limiter step that `atLimiter` names, waiting or in
 * flight, or else on its sheet's agenda. It moves between them only in the script that saves it.
 */
export interface Row {
  id: string;
  /** Its number in the order added. */
  seq: number;
  createdAtMs: number;
  /** When it last became complete. Redis adds this as it saves the row: see sheets.lua. */
  finishedAtMs?: number;
  status: RowStatus;
  /** By the slug of the column's name. */
  inputs: Values;
  cells: Record<string, Cell>;
  atLimiter?: string;
  /** When it began to wait there. It is for metrics, and for a `max_wait` that is set later. */
  sinceMs?: number;
  /** It is further along than the rows that wait at a limiter, so it goes ahead of them. */
  goesFirst?: boolean;
  /** The steps that were not set up when it was started. It fails at these, and waits at any other such step. */
  failsAt?: string[];
  /** What it has used of its limiters' counts for a date since it last made a call. See work/counts.ts. */
  counts?: (Count & { step: string })[];
  /** It was started for these steps alone. That outlasts a stop. */
  onlySteps?: string[];
  /** A part of its calls' ids that never changes. Few rows have one. */
  run?: number;
  /** By step: how often its call was made anew. The call's id changes with this. */
  rounds?: Record<string, number>;
  /** By step: a digest of a request that may have arrived and has not succeeded. It keeps its id while unchanged. */
  failedRequests?: Record<string, string>;
  /** The step at which it was in a batch that may have arrived, and for which it has no result yet. */
  sentInBatch?: string;
  /** One of its calls was accepted or may have arrived. Nothing takes this back. Read it with `hasBeenSent`. */
  wasSent?: true;
  /** It is pending with the results of its last run, which its next run replaces: all, or those of `onlySteps`. */
  startsOver?: true;
  /** What the row had before it was started again, until one of the new calls has had an effect. */
  earlier?: Pick<Row, 'cells' | 'rounds'>;
}

/** A record, and the token that its next save must present. */
export interface Stored<T> {
  rev: string;
  value: T;
  /** The run was stopped while a process had this row in hand. It may have been started again since. */
  wasAskedToStop?: boolean;
}

export const SKIPPED_BY_RUN_IF = 'The row does not meet run_if.';

export function isFinished(cell: Pick<Cell, 'status'> | undefined): boolean {
  return cell !== undefined && cell.status !== 'rate_limited' && cell.status !== 'running';
}

/** Its call has begun, and the result is not saved. */
export const hasOpenCall = ({ cells }: Row) =>
  Object.values(cells).some((cell) => cell.status === 'running' && !cell.wakeAtMs);

export const hasBeenSent = (row: Row) => row.wasSent ?? (row.sentInBatch !== undefined || hasOpenCall(row));

export function noteSent(row: Row): void {
  row.wasSent = true;
  row.earlier &&= undefined;
}

/** For a call that has not ended. However often it waits, its cell remembers since when it has been not ready. */
export function setOpenCell(row: Row, step: Step, cell: Cell): void {
  cell.notReadySinceMs = row.cells[step.id]?.notReadySinceMs;
  row.cells[step.id] = cell;
}

export function keepCells(row: Row, keep: (cell: Cell) => boolean): Record<string, Cell> {
  return Object.fromEntries(Object.entries(row.cells).filter(([, cell]) => keep(cell)));
}

/** The row without what it has only while it runs. */
export function atRest(row: Row, status: Exclude<RowStatus, 'running'>): Row {
  const cells = keepCells(row, isFinished);
  return copyWith(row, {
    status,
    cells,
    atLimiter: undefined,
    sinceMs: undefined,
    goesFirst: undefined,
    failsAt: undefined,
    counts: undefined,
    earlier: undefined,
  });
}

/** A later run goes on from the first step that the row has not finished. A rerun that has sent nothing begins anew. */
export function stopped(row: Row): Row {
  const pending = atRest(row, 'pending');
  if (!row.earlier || row.sentInBatch) return pending;
  return { ...pending, rounds: undefined, ...row.earlier, startsOver: true };
}
