import { refusal } from '../plugin/errors';
import type { Values } from '../plugin/values';
import { addRows, type AddRequest } from './adding/add-rows';
import { Imports, importView } from './adding/imports';
import { importDetails, undoImport } from './adding/undo-import';
import type { Context } from './context';
import { writeCounted } from './finding/counted';
import { deleteSelected } from './finding/delete-rows';
import { isEmpty, Selection } from './finding/selection';
import { sizeOf, withCell, withStatus, withWarning } from './labels';
import { editRow } from './mending/edit-row';
import { rowViews } from './row-views';
import {
  CELL_STATUSES,
  ROW_STATUSES,
  type DeleteRequest,
  type ImportDetails,
  type ImportView,
  type RowCount,
  type RowPage,
  type RowQuery,
  type RowSelector,
  type RowView,
  type SheetSummary,
  type UndoneImport,
} from './views';

export class Rows {
  private readonly imports: Imports;

  constructor(private readonly context: Context) {
    this.imports = new Imports(context);
  }

  add(workflowId: string, request: AddRequest, idempotencyKey?: string) {
    const once = idempotencyKey === undefined ? undefined : { key: idempotencyKey, body: request };
    return addRows(this.context, workflowId, request, { once });
  }

  edit(workflowId: string, rowId: string, inputs: Values): Promise<RowView> {
    return editRow(this.context, workflowId, rowId, inputs);
  }

  /** `signal` ends a long search that nobody waits for any more. */
  async list(workflowId: string, query: RowQuery = {}, signal?: AbortSignal): Promise<RowPage> {
    const { page_no = 1, page_size = 20 } = query;
    const chain = await this.context.chain(workflowId);
    const selection = await Selection.of(this.context, chain, query);
    const page = await selection.page((page_no - 1) * page_size, page_size, signal);
    // A view can be newer than the record by which its row was picked.
    const rows = (await rowViews(this.context, chain, page.rows)).filter((view) => selection.shows(view));
    return { rows, total_count: page.total - (page.rows.length - rows.length), page_no, page_size };
  }

  async summary(workflowId: string): Promise<SheetSummary> {
    const chain = await this.context.chain(workflowId);
    const counts = await this.context.rows.counts(workflowId);
    const nonZero = (entries: [string, number][]) => Object.fromEntries(entries.filter(([, count]) => count > 0));
    const cellsAt = (stepId: string) =>
      nonZero(
        CELL_STATUSES.map((status) => [
          status,
          sizeOf(
            withCell(stepId, (other) => other === status),
            counts,
          ),
        ]),
      );
    const rows = ROW_STATUSES.map((status) => [status, sizeOf(withStatus(status), counts)]);
    const warnings = nonZero(chain.steps.map(({ id }) => [id, sizeOf(withWarning(id), counts)]));
    return {
      total_count: sizeOf(withStatus(...ROW_STATUSES), counts),
      rows: Object.fromEntries(rows) as SheetSummary['rows'],
      cells: Object.fromEntries(chain.steps.map(({ id }) => [id, cellsAt(id)])),
      ...(Object.keys(warnings).length > 0 && { warnings }),
    };
  }

  /** The `counted` that it gives names just these rows, so that a delete takes no others. */
  async count(workflowId: string, selector: RowSelector, signal?: AbortSignal): Promise<RowCount> {
    const selection = await Selection.of(this.context, await this.context.chain(workflowId), selector);
    const { numbers, sent } = await selection.count(signal);
    return { total_count: numbers.length, rows_sent: sent, counted: writeCounted(numbers) };
  }

  remove(workflowId: string, request: DeleteRequest): Promise<number> {
    if (!isEmpty(request)) return deleteSelected(this.context, workflowId, request);
    const message =
      'Say which rows to delete, with row_ids or a selector that is not empty. rows/delete-all deletes all.';
    throw refusal([{ field: 'row_ids', code: 'invalid_value', message }]);
  }

  /** Forgets the imports too, so that the same files can be imported again. */
  async removeAll(workflowId: string, keep_unique?: boolean): Promise<number> {
    const imports = await this.imports.all(workflowId);
    const count = await deleteSelected(this.context, workflowId, { keep_unique });
    for (const stored of imports) await this.imports.forget(workflowId, stored);
    return count;
  }

  async listImports(workflowId: string): Promise<ImportView[]> {
    await this.context.read(workflowId);
    return (await this.imports.all(workflowId)).map(({ value }) => importView(value));
  }

  getImport(workflowId: string, importId: string): Promise<ImportDetails> {
    return importDetails(this.context, workflowId, importId);
  }

  async dismissImport(workflowId: string, importId: string, dismissed: boolean): Promise<ImportView> {
    await this.context.read(workflowId);
    return this.imports.setDismissed(workflowId, importId, dismissed);
  }

  undoImport(workflowId: string, importId: string): Promise<UndoneImport> {
    return undoImport(this.context, workflowId, importId);
  }
}
