/** JSON Schemas of what the API takes and gives. */
import { CELL_STATUSES, COLUMN_TYPES, MAX_KEEP_DAYS, ROW_STATUSES } from '../engine/views';
import type { Values } from '../plugin/values';

export const text = { type: 'string' };
export const flag = { type: 'boolean' };
export const count = { type: 'integer', minimum: 0 };
export const anyObject = { type: 'object', additionalProperties: true };
export const timeOrNull = { type: ['string', 'null'], description: 'ISO 8601, in UTC' };
export const name = (maxLength: number) => ({ type: 'string', pattern: '\\S', maxLength });
export const listOf = (items: Values, maxItems?: number) => ({ type: 'array', items, ...(maxItems && { maxItems }) });
export const mapOf = (values: Values) => ({ type: 'object', additionalProperties: values });

/** An object with these keys and no other. */
export function object(required: Values, optional: Values = {}) {
  const properties = { ...required, ...optional };
  return { type: 'object', properties, required: Object.keys(required), additionalProperties: false };
}

export const rowId = { type: 'string', pattern: '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' };
export const rowIds = listOf(rowId, 10_000);
export const problems = listOf(object({ field: text, code: text, message: text }, { suggestion: text }));
export const failure = object({ status: count, error: text, message: text }, { errors: problems });

const workflowKeys = { workflow_id: text, name: text, created_at: text, updated_at: text, last_run_at: timeOrNull };
export const workflow = object(workflowKeys);
export const daysOrNull = { type: ['number', 'null'], exclusiveMinimum: 0, maximum: MAX_KEEP_DAYS };
export const workflowWithSheets = object({
  ...workflowKeys,
  keep_finished_days: daysOrNull,
  intake_url: { type: ['string', 'null'] },
  sheets: listOf(object({ sheet_id: text, name: text, is_main_sheet: flag })),
});

export const columnType = { enum: COLUMN_TYPES };
export const columns = listOf(
  object({ name: text, type: columnType, reference: text }, { description: text, unique: flag }),
);
export const outputs = listOf(object({ name: text, type: text, reference: text }));
export const stepOptions = {
  run_if: anyObject,
  continue_workflow_if_action_fails: flag,
  continue_workflow_if_run_condition_not_met: flag,
  note: text,
};
export const revision = { ...text, description: 'As it was read. If the settings have changed since, this is a 409' };
export const stepNames = { action_instance_id: text, action_id: text, display_name: text };
const nodeProblems = listOf(object({ code: text, message: text }));
export const node = object(
  {
    ...stepNames,
    revision: text,
    inputs: anyObject,
    missing_inputs: listOf(text),
    outputs,
    next: listOf(text),
    problems: nodeProblems,
  },
  stepOptions,
);

export const cellStatus = { enum: CELL_STATUSES };
const cell = object(
  { status: cellStatus },
  {
    outputs: anyObject,
    error: text,
    reason: text,
    warning: text,
    attempts: count,
    position: count,
    expected_release_at: timeOrNull,
    waiting_for: text,
    timezone: text,
    hours_open_at: text,
  },
);
export const row = object({
  row_id: text,
  row_number: count,
  row_status: { enum: ROW_STATUSES },
  sent: flag,
  created_at: text,
  inputs: anyObject,
  cells: mapOf(cell),
});

export const limiterStatus = object(
  {
    waiting: count,
    in_flight: count,
    released: count,
    paused: flag,
    paused_reason: { type: ['string', 'null'] },
    paused_lanes: { type: 'integer' },
    waiting_for: { type: ['string', 'null'] },
    held_until: timeOrNull,
    held_reason: { type: ['string', 'null'] },
    next_release_at: timeOrNull,
    drains_at: timeOrNull,
  },
  { paused_keys: listOf(text) },
);
