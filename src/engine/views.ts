/** The shapes that the engine hands out. The JSON API sends them as they are. */
import type { OperatorName } from '../plugin/conditions';
import type { Problem } from '../plugin/errors';

export const ROW_STATUSES = ['pending', 'running', 'complete', 'has_failures'] as const;
export type RowStatus = (typeof ROW_STATUSES)[number];

export const CELL_STATUSES = ['queued', 'rate_limited', 'running', 'complete', 'failed', 'condition_not_met'] as const;
export type CellStatus = (typeof CELL_STATUSES)[number];

export const MAX_KEEP_DAYS = 36_500;
export const MAX_WORKFLOW_NAME_LENGTH = 200;
export const MAX_WORKFLOW_FILE_BYTES = 4 * 1024 * 1024;
export const MAX_STEPS = 100;
export const MAX_COLUMNS = 500;
export const MAX_COLUMN_NAME_LENGTH = 200;

export const COLUMN_TYPES = ['string', 'url', 'email', 'number', 'boolean', 'json'] as const;

/** One of a sheet's inputs. Called a column in code, to tell it from an action's inputs. */
export interface Column {
  name: string;
  type: (typeof COLUMN_TYPES)[number];
  description?: string;
  /** No two rows have the same value here. */
  unique?: boolean;
}

export interface ColumnRequest extends Column {
  /** Beside `unique`: of the rows that have one value, delete all but the one that got furthest. */
  remove_repeats?: boolean;
}

export interface ColumnView extends Column {
  reference: string;
}

export interface WorkflowView {
  workflow_id: string;
  name: string;
  created_at: string;
  updated_at: string;
  last_run_at: string | null;
}

export interface OutputView {
  name: string;
  type: string;
  reference: string;
}

export interface NodeProblem {
  code: string;
  message: string;
}

export interface NodeView {
  action_instance_id: string;
  action_id: string;
  display_name: string;
  /** Changes with what Configure Action sets. */
  revision: string;
  inputs: Record<string, unknown>;
  missing_inputs: string[];
  outputs: OutputView[];
  next: string[];
  problems: NodeProblem[];
  run_if?: { conditions: unknown[] };
  continue_workflow_if_action_fails?: boolean;
  continue_workflow_if_run_condition_not_met?: boolean;
  note?: string;
}

export interface CellView {
  status: CellStatus;
  outputs?: Record<string, unknown>;
  error?: string;
  reason?: string;
  warning?: string;
  attempts?: number;
  position?: number;
  expected_release_at?: string | null;
  waiting_for?: string;
  /** Under `row_timezone`, while it waits for `send_hours`: its own zone, and when the hours next open there. */
  timezone?: string;
  hours_open_at?: string;
}

export interface RowView {
  row_id: string;
  /** From 1, in the order added. It never changes. */
  row_number: number;
  row_status: RowStatus;
  /** One of its calls was accepted or may have arrived. */
  sent: boolean;
  created_at: string;
  inputs: Record<string, unknown>;
  cells: Record<string, CellView>;
}

export interface StatusFilter {
  action_instance_id: string;
  is?: CellStatus[];
  is_not?: CellStatus[];
}

export interface InputFilter {
  variable: string;
  operator: OperatorName;
  values?: (string | number | boolean)[];
}

export const TIME_OPERATORS = ['is after', 'is before', 'is between'] as const;

export interface TimeFilter {
  operator: (typeof TIME_OPERATORS)[number];
  values: string[];
}

/** A row must fit all that is given. An empty list or text counts as not given, except in `row_ids`. */
export interface RowSelector {
  row_ids?: string[];
  row_status?: RowStatus[];
  status_filters?: StatusFilter[];
  filters?: InputFilter[];
  created_at?: TimeFilter;
  search?: string;
  import_id?: string;
  sent?: boolean;
  except_row_ids?: string[];
  /** That of a `RowCount`: only the rows that it found. */
  counted?: string;
}

export interface RowCount {
  total_count: number;
  rows_sent: number;
  counted: string;
}

export interface DeleteRequest extends RowSelector {
  /** Whether the rows' unique values stay taken. By default, those of the rows that have been sent do. */
  keep_unique?: boolean;
}

export const ON_DUPLICATE = ['skip', 'update', 'resend'] as const;
export type OnDuplicate = (typeof ON_DUPLICATE)[number];

/** How the row stands that has a duplicate's unique value, which decides whether it can take new values. */
export const STANDINGS = [
  // Pending, or running with no call under way.
  'waiting',
  'failed',
  // A filter or a run_if kept it from being sent.
  'filtered',
  // It finished with nothing sent for another reason, such as a throttle.
  'complete',
  // It is complete, and has been sent.
  'sent',
  'in_flight',
  'may_have_arrived',
  // An earlier row of the same request or import has the value.
  'repeat',
  // It was deleted, or has another value now.
  'gone',
] as const;
export type Standing = (typeof STANDINGS)[number];

/** A row of a request that was not added. In an import it has `index`, its place among the request's rows. */
export interface LeftOutRow {
  row: unknown;
  index?: number;
}

export interface DuplicateView extends LeftOutRow {
  row_id: string;
  differs: boolean;
  updated: boolean;
  /** Given if it differs, and for `repeat` and `gone`. */
  standing?: Standing;
}

export interface AddedRows {
  row_count: number;
  row_ids: string[];
  rejected: (LeftOutRow & { errors: Problem[] })[];
  /** Left out if no column is unique. */
  duplicates?: DuplicateView[];
  /** Under `skip_same`. */
  same?: LeftOutRow[];
  rows_queued_for_run: number;
}

export interface RowQuery extends RowSelector {
  page_no?: number;
  page_size?: number;
}

/** Says that rows are part of a file. `offset` is the number of the file's rows before them. */
export interface ImportBatch {
  import_id: string;
  name?: string;
  total_rows: number;
  offset: number;
  /** The names of the inputs that were added for this file, and of the one that was made unique for it. */
  added_inputs?: string[];
  made_unique?: string;
}

export interface ImportView {
  import_id: string;
  name: string;
  created_at: string;
  total_rows: number;
  /** The sum of the three counts below, and the offset of the next batch. */
  rows_received: number;
  rows_added: number;
  rows_rejected: number;
  rows_duplicate: number;
  /** The duplicates whose values a known row has taken. */
  rows_updated: number;
  /** Nobody need be told any more that it is not finished. */
  dismissed: boolean;
}

/** With what an undo would delete. */
export interface ImportDetails extends ImportView {
  rows_left: number;
  rows_sent: number;
  /** A later import had these too, and skipped them as duplicates. */
  rows_in_later_imports: number;
}

export interface UndoneImport {
  rows_deleted: number;
  inputs_removed: string[];
  unique_removed: boolean;
}

export interface ReleasesView {
  /** Oldest first. */
  released_at: string[];
  /** All calls that have carried a batch, repeats and halves too. Each has one time in `released_at`. */
  batch_calls: number;
  /** There were earlier ones. */
  is_partial: boolean;
  /** Releases before this time may have had another rate. */
  inputs_changed_at: string | null;
}

export interface RowPage {
  rows: RowView[];
  total_count: number;
  page_no: number;
  page_size: number;
}

export interface FailureCounts {
  rows_failed: number;
  /** Of those, the rows whose failed call may have taken effect. */
  rows_may_have_arrived: number;
}

/** How many rows have each status, and how many cells of each step. */
export interface SheetSummary {
  total_count: number;
  rows: Record<RowStatus, number>;
  cells: Record<string, Partial<Record<CellStatus, number>>>;
  /** By step, the complete cells that have a `warning`. Left out when there are none. */
  warnings?: Record<string, number>;
}
