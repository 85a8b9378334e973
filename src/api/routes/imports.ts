import { route, SHEET } from '../route';
import { count, flag, listOf, object, text } from '../shapes';

const IMPORT = `${SHEET}/imports/:import_id`;

const importKeys = {
  import_id: text,
  name: text,
  created_at: text,
  total_rows: count,
  rows_received: count,
  rows_added: count,
  rows_rejected: count,
  rows_duplicate: count,
  rows_updated: count,
  dismissed: flag,
};

export const importRoutes = [
  route({
    method: 'GET',
    path: `${SHEET}/imports`,
    summary: 'List the latest imports, and how far each has come',
    data: listOf(object(importKeys)),
    handle: ({ engine, workflowId }) => engine.rows.listImports(workflowId),
  }),
  route({
    method: 'GET',
    path: IMPORT,
    summary: 'Get an import, with counts of the rows that an undo would delete',
    data: object({ ...importKeys, rows_left: count, rows_sent: count, rows_in_later_imports: count }),
    handle: ({ engine, workflowId, importId }) => engine.rows.getImport(workflowId, importId),
  }),
  route<{ dismissed: boolean }>({
    method: 'PATCH',
    path: IMPORT,
    summary: 'Dismiss the notice that an import is not finished',
    body: object({ dismissed: flag }),
    data: object(importKeys),
    handle: ({ engine, workflowId, importId, body }) => engine.rows.dismissImport(workflowId, importId, body.dismissed),
  }),
  route({
    method: 'DELETE',
    path: IMPORT,
    summary: 'Undo an import: delete its rows, take back the inputs that it added and nothing uses, and forget it',
    data: object({ rows_deleted: count, inputs_removed: listOf(text), unique_removed: flag }),
    handle: ({ engine, workflowId, importId }) => engine.rows.undoImport(workflowId, importId),
  }),
];
