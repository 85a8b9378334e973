/** The stored form of a workflow or a row: a revision token, then JSON. Between the two, stops.lua may put a mark. */
import { randomUUID } from 'node:crypto';
import { copyWith } from '../../plugin/values';
import type { Effect } from '../../store/store';
import { labelsOf } from '../labels';
import type { Row, Stored, Workflow } from '../model';

const REV_LENGTH = 8;
const STOP_MARK = '!';

export function newRev(): string {
  return randomUUID().slice(0, REV_LENGTH);
}

export function encode(value: object, rev = newRev()): string {
  return rev + JSON.stringify(value);
}

export function decode<T>(record: string): Stored<T> {
  const wasAskedToStop = record[REV_LENGTH] === STOP_MARK;
  const value = JSON.parse(record.slice(REV_LENGTH + (wasAskedToStop ? 1 : 0))) as T;
  return { rev: record.slice(0, REV_LENGTH), value, wasAskedToStop };
}

/** The status `running` is left out, to keep a backlog small. */
export function encodeRow(row: Row, rev: string): string {
  const status = row.status === 'running' ? undefined : row.status;
  return encode(copyWith(row, { status }), rev);
}

export function decodeRow(record: string): Stored<Row> {
  const stored = decode<Row>(record);
  const row: Partial<typeof stored.value> = stored.value;
  row.status ??= 'running';
  return stored;
}

/** The same number as in agenda.lua. */
const SET_UP_TIMES_FROM = 1e15;

/** A `dueAt` that comes not with time, but when the next step of this workflow is set up or removed. */
export function untilSetUp({ setUps = 0 }: Workflow): number {
  return SET_UP_TIMES_FROM + setUps;
}

/** What happens in the same script as a row's save. */
export interface Consequences {
  /** Nothing is changed unless it succeeds. */
  guard?: Effect;
  effects?: Effect[];
  /** Puts the row on the agenda; a time that has passed means now. */
  dueAt?: number;
  /** Puts the row in a lane. */
  admit?: Effect;
  /** The row is taken from the agenda and is not through yet. */
  staysTaken?: boolean;
  /** If the guard fails, a process has the row in hand, and is asked to stop it. */
  asksToStop?: boolean;
  /** The change is made only if the row is (true) or is not (false) asked to stop. */
  ifStopping?: boolean;
  /** The change is made only if the workflow has this revision. */
  ifChainRev?: string;
}

/** What a save must know of the row as it is stored. */
export interface Baseline {
  rev: string;
  labels: string[];
  isOnAgenda: boolean;
}

export interface Change extends Omit<Consequences, 'staysTaken'> {
  sheet: string;
  id: string;
  seq: number;
  /** The revision that the row must have. */
  from: string;
  /** What it becomes, and its next revision. With neither, it is deleted. */
  row?: Row;
  rev?: string;
  lostLabels: string[];
  newLabels: string[];
  offAgenda?: true;
}

export function baselineOf({ rev, value: row }: Stored<Row>): Baseline {
  return { rev, labels: labelsOf(row), isOnAgenda: row.status === 'running' && !row.atLimiter };
}

export function deletion(sheet: string, { id, seq }: Row, before: Baseline, also: Consequences): Change {
  const { staysTaken, ...consequences } = also;
  const offAgenda = (before.isOnAgenda && !staysTaken) || undefined;
  return { sheet, id, seq, from: before.rev, lostLabels: before.labels, newLabels: [], offAgenda, ...consequences };
}

/** The row is encoded only when its turn comes, so that large rows do not wait in memory twice over. */
export function saving(sheet: string, row: Row, before: Baseline, also: Consequences) {
  const labels = labelsOf(row);
  return Object.assign(deletion(sheet, row, before, also), {
    // A running row gets new cells meanwhile. A cell itself is never changed.
    row: { ...row, cells: { ...row.cells } },
    rev: newRev(),
    lostLabels: before.labels.filter((label) => !labels.includes(label)),
    newLabels: labels.filter((label) => !before.labels.includes(label)),
  });
}

/** `wrong guess` is about `ifStopping` or `ifChainRev`. `lost`: the row has changed since it was read, or the guard failed. */
export type CommitResult = 'made' | 'wrong guess' | 'lost';
