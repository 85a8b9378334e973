/** The page's only door to the server: the public JSON API. */

import type {
  AddedRows,
  ColumnRequest,
  ColumnView,
  DeleteRequest,
  FailureCounts,
  ImportBatch,
  ImportDetails,
  ImportView,
  NodeView,
  OnDuplicate,
  OutputView,
  ReleasesView,
  RowCount,
  RowPage,
  RowQuery,
  RowSelector,
  RowView,
  SheetSummary,
} from '../engine/views';
import type { Problem } from '../plugin/errors';
import type { InputKind } from '../plugin/inputs';
import type { GateStatus as LimiterStatus } from '../gate/gate';
import { currentKey, signOut } from './session';

export type { LimiterStatus, Problem };

export interface ActionInput {
  name: string;
  label: string;
  type: InputKind['type'];
  required: boolean;
  description: string;
  default?: unknown;
  example?: unknown;
  options?: { value: string; label: string }[];
  accepts_references: boolean;
}

export interface Action {
  action_id: string;
  name: string;
  description: string;
  is_limiter: boolean;
  makes_call: boolean;
  stops_rows: boolean;
  has_preview: boolean;
  inputs: ActionInput[];
}

export interface Forecast {
  days: { date: string; arrived: number; released: number; expired: number; carried_over: number }[];
  first_release_at: string | null;
  drains_at: string;
  gap_ms: number;
}

export interface RequestPreview {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string | null;
}

interface AddRequest {
  rows: object[];
  import: ImportBatch;
  on_duplicate?: OnDuplicate;
  skip_same?: boolean;
  dry_run?: boolean;
}

/** `status` is 0 when no answer came. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly errors: Problem[] = [],
  ) {
    super(message);
  }
}

interface Reply<Data> {
  data: Data;
  warnings?: Problem[];
  message?: string;
  errors?: Problem[];
}

export async function send<Data>(
  method: string,
  path: string,
  body?: unknown,
  { signal, headers }: { signal?: AbortSignal; headers?: Record<string, string> } = {},
): Promise<Reply<Data>> {
  const key = currentKey();
  let response: Response;
  let reply: Reply<Data>;
  try {
    response = await fetch(`api/v1${path}`, {
      method,
      signal,
      headers: {
        ...headers,
        authorization: `Bearer ${key}`,
        ...(body === undefined ? {} : { 'content-type': 'application/json' }),
      },
      body: JSON.stringify(body),
    });
    reply = (await response.json()) as Reply<Data>;
  } catch {
    throw new ApiError('rowgate does not answer. Check that it is still running.', 0);
  }
  // A late refusal of an old key must not end the session of a new one.
  if (response.status === 401 && key !== null && key === currentKey()) signOut('refused');
  if (!response.ok) throw new ApiError(reply.message ?? response.statusText, response.status, reply.errors);
  return reply;
}

export async function call<Data>(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<Data> {
  return (await send<Data>(method, path, body, { signal })).data;
}

export const isNotFound = (error: unknown): boolean => error instanceof ApiError && error.status === 404;

export const isConflict = (error: unknown): boolean => error instanceof ApiError && error.status === 409;

export type SheetApi = ReturnType<typeof sheetApi>;

export function sheetApi(workflowId: string) {
  const id = encodeURIComponent(workflowId);
  const sheet = `/workflows/${id}/sheets/${id}`;
  const step = (stepId: string) => `${sheet}/actions/${stepId}`;
  const anImport = (importId: string) => `${sheet}/imports/${encodeURIComponent(importId)}`;
  return {
    columns: () => call<ColumnView[]>('GET', `${sheet}/inputs`),
    saveColumns: (columns: ColumnRequest[]) => call('POST', `${sheet}/inputs`, columns),
    removeColumn: (name: string) => call('DELETE', `${sheet}/inputs/${encodeURIComponent(name)}`),

    graph: () => call<NodeView[]>('GET', `${sheet}/actions/graph`),
    addStep: (actionId: string, after?: string) =>
      call<NodeView>('POST', `${sheet}/actions/add`, { action_id: actionId, after }),
    step: (stepId: string) => call<NodeView>('GET', step(stepId)),
    renameStep: (stepId: string, name: string) => call('PATCH', `${step(stepId)}/name`, { name }),
    configure: (stepId: string, body: object) => send<NodeView>('PATCH', step(stepId), body),
    moveStep: (stepId: string, after: string) => call('PATCH', `${step(stepId)}/move`, { after }),
    removeStep: (stepId: string) => call('DELETE', step(stepId)),
    outputs: (stepId: string) => call<{ outputs: OutputView[] }>('GET', `${step(stepId)}/outputs`),
    preview: (stepId: string, rowId: string) =>
      call<RequestPreview>('POST', `${step(stepId)}/preview`, { row_id: rowId }),
    tryToken: (stepId: string, rowId?: string) =>
      call<{ ok: boolean; reason: string | null }>('POST', `${step(stepId)}/token`, { row_id: rowId }),

    limiter: (stepId: string) => call<LimiterStatus>('GET', `${step(stepId)}/limiter`),
    releases: (stepId: string) => call<ReleasesView>('GET', `${step(stepId)}/releases`),
    pause: (stepId: string) => call('POST', `${step(stepId)}/pause`),
    resume: (stepId: string) => call('POST', `${step(stepId)}/resume`),

    summary: () => call<SheetSummary>('GET', `${sheet}/summary`),
    listRows: (query: RowQuery, signal?: AbortSignal) => call<RowPage>('POST', `${sheet}/rows/list`, query, signal),
    countRows: (selector: RowSelector) => call<RowCount>('POST', `${sheet}/rows/count`, selector),
    addRows: (request: AddRequest) => call<AddedRows>('POST', `${sheet}/rows`, request),
    addRow: async (row: object, key: string) =>
      (await send<AddedRows>('POST', `${sheet}/rows`, { rows: [row] }, { headers: { 'idempotency-key': key } })).data,
    editRow: (rowId: string, inputs: object) =>
      call<RowView>('PATCH', `${sheet}/rows/${encodeURIComponent(rowId)}`, { inputs }),
    deleteRows: (request: DeleteRequest) => call<{ rows_deleted: number }>('POST', `${sheet}/rows/delete`, request),

    imports: () => call<ImportView[]>('GET', `${sheet}/imports`),
    import: (importId: string) => call<ImportDetails>('GET', anImport(importId)),
    dismissImport: (importId: string) => call('PATCH', anImport(importId), { dismissed: true }),
    undoImport: (importId: string) => call('DELETE', anImport(importId)),

    runRow: (rowId: string, rerun: boolean) => call('POST', `${sheet}/run`, { row_ids: [rowId], rerun }),
    runAll: (rerun: boolean) => call('POST', `${sheet}/run-all`, { rerun }),
    failures: () => call<FailureCounts>('GET', `${sheet}/failures`),
    runFailed: (skip_may_have_arrived: boolean, row_ids?: string[]) =>
      call<{ rows_queued: number }>('POST', `${sheet}/run-failed`, { skip_may_have_arrived, row_ids }),
    stop: () => call('POST', `${sheet}/stop`),
  };
}
