/** JSON Schemas of the keys by which rows are picked, to be listed, counted or deleted. */
import { ROW_STATUSES, TIME_OPERATORS } from '../engine/views';
import { OPERATORS } from '../plugin/conditions';
import { cellStatus, flag, listOf, object, rowIds, text } from './shapes';

const statuses = listOf(cellStatus, 20);
const filter = object(
  { variable: text, operator: { enum: Object.keys(OPERATORS) } },
  { values: listOf({ type: ['string', 'number', 'boolean'], maxLength: 1000 }, 1000) },
);

export const selectors = {
  row_ids: rowIds,
  row_status: listOf({ enum: ROW_STATUSES }, 20),
  status_filters: listOf(object({ action_instance_id: text }, { is: statuses, is_not: statuses }), 200),
  filters: listOf(filter, 20),
  created_at: object({ operator: { enum: TIME_OPERATORS }, values: listOf(text, 2) }),
  search: { type: 'string', maxLength: 1000 },
  import_id: text,
  sent: flag,
  except_row_ids: rowIds,
  counted: { ...text, description: 'As rows/count gave it: only the rows that it found' },
};
