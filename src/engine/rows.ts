import { refusal } from '../plugin/errors';
import { addRows, type AddRequest } from './adding/add-rows';
import { Imports } from './adding/imports';
import type { Context } from './context';
import { deleteRows } from './finding/delete-rows';
import { isEmpty, Selection } from './finding/selection';
import { sizeOf, withCell, withStatus, withWarning } from './labels';
import { rowViews } from './row-views';
import {
  CELL_STATUSES,
  ROW_STATUSES,
  type ImportView,
  type RowPage,
  type RowQuery,
  type RowSelector,
  type SheetSummary,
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

  /** `signal` ends a long search that nobody waits for any more. */
  async list(workflowId: string, query: RowQuery = {}, signal?: AbortSignal): Promise<RowPage> {
    const { page_no = 1, page_size = 20 } = query;
    const chain = await this.context.chain(workflowId);
    const selection = await Selection.of(this.context, chain, query);
    const page = await selection.page((page_no - 1) * page_size, page_size, signal);
    return { rows: await rowViews(this.context, chain, page.rows), total_count: page.total, page_no, page_size };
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

  remove(workflowId: string, selector: RowSelector): Promise<number> {
    if (!isEmpty(selector)) return this.removeSelected(workflowId, selector);
    const message =
      'Say which rows to delete, with row_ids or a selector that is not empty. rows/delete-all deletes all.';
    throw refusal([{ field: 'row_ids', code: 'invalid_value', message }]);
  }

  /** Forgets the imports too, so that the same files can be imported again. */
  async removeAll(workflowId: string): Promise<number> {
    const imports = await this.imports.all(workflowId);
    const count = await this.removeSelected(workflowId, {});
    for (const stored of imports) await this.imports.forget(workflowId, stored);
    return count;
  }

  async listImports(workflowId: string): Promise<ImportView[]> {
    await this.context.read(workflowId);
    return (await this.imports.all(workflowId)).map(({ value }) => value.view);
  }

  /** The import is forgotten last, so an undo that is cut off can be sent again. */
  async undoImport(workflowId: string, import_id: string): Promise<number> {
    await this.context.read(workflowId);
    for (let count = 0; ;) {
      const stored = await this.imports.get(workflowId, import_id);
      count += await this.removeSelected(workflowId, { import_id });
      if (await this.imports.forget(workflowId, stored)) return count;
    }
  }

  /** From the back, so that a limiter does not meanwhile release rows about to go, and rows added meanwhile stay. */
  private async removeSelected(workflowId: string, selector: RowSelector): Promise<number> {
    const chain = await this.context.chain(workflowId);
    const selection = await Selection.of(this.context, chain, selector);
    return deleteRows(this.context, chain, selection.fromLast(), { isToGo: (row) => selection.stillHas(row) });
  }
}
