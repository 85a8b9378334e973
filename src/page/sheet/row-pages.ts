import { useMemo } from 'preact/hooks';
import type { RowSelector, RowView, SheetSummary } from '../../engine/views';
import { LIVE_EVERY_MS, type Loaded, useLoad } from '../hooks';
import { useWorkflow } from '../workflow/context';

export const PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 200;
const TYPING_MS = 300;
const SCROLLING_MS = 30;

/** Changes when the rows that a search finds may have: as rows come, go, fail or warn, and under a status as any moves. */
function searchVersion({ row_status, status_filters }: RowSelector, summary: SheetSummary): string {
  const failures = Object.values(summary.cells).map(({ failed }) => failed);
  return JSON.stringify(row_status || status_filters ? summary : [summary.total_count, failures, summary.warnings]);
}

/** Pages of rows, counted from 0 and kept live. `selector` must stay the same for the life of the component. */
export function useRowPages(
  selector: RowSelector,
  pages: number[],
  onFound: (total: number) => void,
): Loaded<Map<number, RowView[]>> {
  const { api, revision, summary } = useWorkflow();
  // A search reads every row, so it is repeated only when it may find others. What it found is kept live by id.
  const found = useMemo(() => new Map<number, string[]>(), [revision, searchVersion(selector, summary)]);

  async function load(page: number, signal: AbortSignal): Promise<RowView[]> {
    const row_ids = found.get(page);
    if (row_ids) {
      const { rows } = await api.listRows({ ...selector, row_ids, page_size: PAGE_SIZE }, signal);
      if (rows.length === row_ids.length) return rows;
      found.clear();
    }
    const { rows, total_count } = await api.listRows({ ...selector, page_no: page + 1, page_size: PAGE_SIZE }, signal);
    if (selector.search) {
      found.set(
        page,
        rows.map(({ row_id }) => row_id),
      );
      onFound(total_count);
    }
    return rows;
  }

  return useLoad(
    async (signal) => new Map(await Promise.all(pages.map(async (page) => [page, await load(page, signal)] as const))),
    [pages.join(), revision],
    { everyMs: LIVE_EVERY_MS, settleMs: selector.search ? TYPING_MS : SCROLLING_MS },
  );
}
