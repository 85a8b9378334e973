import { MAX_ROWS_PER_ADD, type AddRequest } from '../../engine/adding/add-rows';
import type { RunRequest } from '../../engine/runs';
import {
  MAX_COLUMN_NAME_LENGTH,
  MAX_COLUMNS,
  ON_DUPLICATE,
  STANDINGS,
  type DeleteRequest,
  type RowQuery,
  type RowSelector,
} from '../../engine/views';
import { invalidValue, refusal } from '../../plugin/errors';
import { parseKeepingIds, parseMarkingIds } from '../../plugin/long-numbers';
import type { Values } from '../../plugin/values';
import { route, SHEET, STEP, type Call } from '../route';
import { selectors } from '../selectors';
import { anyObject, count, flag, listOf, mapOf, name, object, problems, row, rowIds, text } from '../shapes';

const inputName = name(MAX_COLUMN_NAME_LENGTH);
const importBatch = object(
  { import_id: name(200), total_rows: count, offset: count },
  { name: name(1000), added_inputs: listOf(inputName, MAX_COLUMNS), made_unique: inputName },
);
const leftOut = (required: Values, optional?: Values) =>
  listOf(object({ row: {}, ...required }, { index: count, ...optional }));
const queued = object({ rows_queued: count });
const deleted = object({ rows_deleted: count });

async function run({ engine, workflowId, body, warn }: Call<RunRequest>) {
  const finished = await engine.runs.countFinished(workflowId, body);
  const rows_queued = await engine.runs.run(workflowId, body);
  const message = `Finished rows were passed over (${finished}). Send "rerun": true to run them again from the start.`;
  if (finished > 0) warn([{ field: 'rerun', code: 'already_run', message }]);
  return { rows_queued };
}

export const rowRoutes = [
  route<AddRequest>({
    method: 'POST',
    path: `${SHEET}/rows`,
    summary: 'Add rows. The good ones are kept, and the others come back with their errors',
    body: object(
      { rows: listOf({}, MAX_ROWS_PER_ADD) },
      {
        run_after_add: { enum: ['none', 'first_10', 'all'] },
        import: importBatch,
        on_duplicate: { enum: ON_DUPLICATE },
        skip_same: flag,
        dry_run: flag,
      },
    ),
    takesIdempotencyKey: true,
    parse: parseMarkingIds,
    maxBodyBytes: 10 * 1024 * 1024,
    data: object(
      {
        row_count: count,
        row_ids: rowIds,
        rejected: leftOut({ errors: problems }),
        rows_queued_for_run: count,
      },
      {
        duplicates: leftOut({ row_id: text, differs: flag, updated: flag }, { standing: { enum: STANDINGS } }),
        same: leftOut({}),
      },
    ),
    handle: ({ engine, workflowId, body, idempotencyKey }) => engine.rows.add(workflowId, body, idempotencyKey),
  }),
  route<RowQuery>({
    method: 'POST',
    path: `${SHEET}/rows/list`,
    summary: 'List a page of rows, in the order added',
    body: object(
      {},
      {
        ...selectors,
        page_no: { type: 'integer', minimum: 1, maximum: 1e9 },
        page_size: { type: 'integer', minimum: 1, maximum: 200 },
      },
    ),
    parse: parseKeepingIds,
    data: object({ rows: listOf(row), total_count: count, page_no: count, page_size: count }),
    handle: ({ engine, workflowId, body, signal }) => engine.rows.list(workflowId, body, signal),
  }),
  route({
    method: 'GET',
    path: `${SHEET}/summary`,
    summary: 'Count the rows by status, and the cells of each step',
    data: object({ total_count: count, rows: mapOf(count), cells: mapOf(mapOf(count)) }, { warnings: mapOf(count) }),
    handle: ({ engine, workflowId }) => engine.rows.summary(workflowId),
  }),
  route<RowSelector>({
    method: 'POST',
    path: `${SHEET}/rows/count`,
    summary: 'Count the rows that fit all the selectors given. A delete with its `counted` takes no other row',
    body: object({}, selectors),
    parse: parseKeepingIds,
    data: object({ total_count: count, rows_sent: count, counted: text }),
    handle: ({ engine, workflowId, body, signal }) => engine.rows.count(workflowId, body, signal),
  }),
  route<{ inputs: Values }>({
    method: 'PATCH',
    path: `${SHEET}/rows/:row_id`,
    summary: "Change some of a row's values. This sends nothing",
    body: object({ inputs: anyObject }),
    parse: parseMarkingIds,
    data: row,
    handle: ({ engine, workflowId, rowId, body }) => engine.rows.edit(workflowId, rowId, body.inputs),
  }),
  route<DeleteRequest>({
    method: 'POST',
    path: `${SHEET}/rows/delete`,
    summary: 'Delete the rows that fit all the selectors given, of which there must be one',
    body: object({}, { ...selectors, keep_unique: flag }),
    parse: parseKeepingIds,
    data: deleted,
    handle: async ({ engine, workflowId, body }) => ({
      rows_deleted: await engine.rows.remove(workflowId, body),
    }),
  }),
  route<{ keep_unique?: boolean }>({
    method: 'POST',
    path: `${SHEET}/rows/delete-all`,
    summary: 'Delete all rows',
    body: object({}, { keep_unique: flag }),
    data: deleted,
    handle: async ({ engine, workflowId, body }) => ({
      rows_deleted: await engine.rows.removeAll(workflowId, body.keep_unique),
    }),
  }),
  route<RunRequest>({
    method: 'POST',
    path: `${SHEET}/run`,
    summary: "Start the pending rows among row_ids, or among the sheet's first ten",
    body: object({}, { row_ids: rowIds, first_10: flag, rerun: flag }),
    data: queued,
    handle(call) {
      const { body } = call;
      if (Boolean(body.row_ids) === Boolean(body.first_10)) {
        throw refusal([invalidValue('row_ids', 'given unless first_10 is true, and not with it', body.row_ids)]);
      }
      return run(call);
    },
  }),
  route<{ rerun?: boolean }>({
    method: 'POST',
    path: `${SHEET}/run-all`,
    summary: 'Start all pending rows',
    body: object({}, { rerun: flag }),
    data: queued,
    handle: run,
  }),
  route<{ row_ids: string[]; run_next_action?: boolean; rerun?: boolean }>({
    method: 'POST',
    path: `${STEP}/run`,
    summary: 'Run one step again for the rows that have reached it, and the later steps too with run_next_action',
    body: object({ row_ids: rowIds }, { run_next_action: flag, rerun: flag }),
    data: queued,
    async handle({ engine, workflowId, stepId, body: { row_ids, run_next_action, rerun } }) {
      const isEveryRow = row_ids.length === 0;
      if (isEveryRow && !rerun) {
        const message =
          'An empty row_ids means every row. Send "rerun": true with it if all are to run this step again.';
        throw refusal([{ field: 'row_ids', code: 'invalid_value', message }]);
      }
      const request = { row_ids: isEveryRow ? undefined : row_ids, run_next_action };
      return { rows_queued: await engine.runs.runStep(workflowId, stepId, request) };
    },
  }),
  route({
    method: 'GET',
    path: `${SHEET}/failures`,
    summary: 'Count the failed rows, and those of them whose call may have arrived',
    data: object({ rows_failed: count, rows_may_have_arrived: count }),
    handle: ({ engine, workflowId }) => engine.runs.countFailed(workflowId),
  }),
  route<{ row_ids?: string[]; skip_may_have_arrived?: boolean }>({
    method: 'POST',
    path: `${SHEET}/run-failed`,
    body: object({}, { row_ids: rowIds, skip_may_have_arrived: flag }),
    summary: 'Go on with each failed row from its failed cell, by default unless its call may have arrived',
    data: object({ rows_queued: count }, { rows_may_have_arrived: count }),
    async handle({ engine, workflowId, body }) {
      const { queued: rows_queued, skipped } = await engine.runs.runFailed(workflowId, body);
      return { rows_queued, ...(skipped > 0 && { rows_may_have_arrived: skipped }) };
    },
  }),
  route({
    method: 'POST',
    path: `${SHEET}/stop`,
    summary: 'Make the waiting rows pending again',
    data: object({ rows_stopped: count }),
    handle: async ({ engine, workflowId }) => ({ rows_stopped: await engine.runs.stop(workflowId) }),
  }),
];
