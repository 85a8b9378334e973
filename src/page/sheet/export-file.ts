import type { RowView } from '../../engine/views';
import { BYTE_ORDER_MARK, ResultsCsv } from '../../files/results-csv';
import { slug } from '../../plugin/slug';
import type { SheetApi } from '../api';
import { saveFile } from '../ui/save-file';
import type { OpenWorkflow } from '../workflow/context';
import { MAX_PAGE_SIZE } from './row-pages';

/**
 * Reads from the last page to the first. When rows are deleted or expire meanwhile, the others move towards the front,
 * so one may be met twice but none is missed.
 */
async function readPages(api: SheetApi, onProgress: (rowsRead: number) => void): Promise<RowView[][]> {
  const { total_count } = await api.summary();
  const seen = new Set<string>();
  const pages: RowView[][] = [];
  for (let page_no = Math.ceil(total_count / MAX_PAGE_SIZE); page_no > 0; page_no--) {
    onProgress(seen.size);
    const { rows } = await api.listRows({ page_no, page_size: MAX_PAGE_SIZE });
    pages.push(rows.filter(({ row_id }) => !seen.has(row_id)));
    rows.forEach(({ row_id }) => seen.add(row_id));
  }
  return pages.reverse();
}

/** Hands the browser every row and its results as a CSV file. */
export async function exportResults(
  { api, workflow, columns, steps }: OpenWorkflow,
  onProgress: (rowsRead: number) => void,
): Promise<void> {
  const csv = new ResultsCsv(
    columns.map(({ name }) => name),
    steps.map(({ action_instance_id }) => action_instance_id),
  );
  const pages = await readPages(api, onProgress);
  pages.forEach((rows) => csv.measure(rows));

  const parts = [BYTE_ORDER_MARK, csv.header(), ...pages.map((rows) => csv.lines(rows))];
  saveFile(`${slug(workflow.name) || 'results'}.csv`, 'text/csv', parts);
}
