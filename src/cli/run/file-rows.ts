import { ROW_STATUSES, type FailureCounts, type RowQuery, type RowView, type SheetSummary } from '../../engine/views';
import { slug } from '../../plugin/slug';
import { chunks } from '../../plugin/values';
import type { Job, UniqueColumn } from './job';
import { PAGE_SIZE, Sheet } from './sheet';

/** A run with `unique_by`, seen as if it held only this file's rows, in the file's order and with its column names. */
export class FileRows extends Sheet {
  static async of(job: Job, sheet: Sheet, { digests }: UniqueColumn): Promise<FileRows> {
    return new FileRows(job, sheet, await sheet.patiently(() => job.engine.uniqueRows.idsOf(sheet.id, digests)));
  }

  private constructor(
    private readonly job: Job,
    sheet: Sheet,
    readonly rowIds: string[],
  ) {
    super(job.engine, sheet.id, job.signal);
  }

  override async *pages(query: RowQuery = {}): AsyncGenerator<RowView[]> {
    const names = new Map(this.job.rows.columnNames.map((name) => [slug(name), name]));
    const columns = await this.patiently(() => this.engine.columns.list(this.id));
    const ourNames = new Map(columns.map(({ name }) => [name, names.get(slug(name)) ?? name]));
    const renamed = (row: RowView): RowView => ({
      ...row,
      inputs: Object.fromEntries(
        Object.entries(row.inputs).map(([name, value]) => [ourNames.get(name) ?? name, value]),
      ),
    });
    for (const row_ids of chunks(this.rowIds, PAGE_SIZE)) {
      for await (const rows of super.pages({ ...query, row_ids })) {
        const byId = new Map(rows.map((row) => [row.row_id, renamed(row)]));
        if (rows.length > 0) yield row_ids.flatMap((id) => byId.get(id) ?? []);
      }
    }
  }

  override failures(): Promise<FailureCounts> {
    return super.failures(this.rowIds);
  }

  /** Reads each row. */
  override async summary(): Promise<SheetSummary> {
    const rows = Object.fromEntries(ROW_STATUSES.map((status) => [status, 0])) as SheetSummary['rows'];
    const cells: SheetSummary['cells'] = {};
    const warnings: Record<string, number> = {};
    for await (const page of this.pages()) {
      for (const row of page) {
        rows[row.row_status]++;
        for (const [stepId, { status, warning }] of Object.entries(row.cells)) {
          const counts = (cells[stepId] ??= {});
          counts[status] = (counts[status] ?? 0) + 1;
          if (warning !== undefined) warnings[stepId] = (warnings[stepId] ?? 0) + 1;
        }
      }
    }
    return { total_count: this.rowIds.length, rows, cells, warnings };
  }
}
