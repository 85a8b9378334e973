import { useState } from 'preact/hooks';
import type { RowSelector } from '../../engine/views';
import { useLoad } from '../hooks';
import { useWorkflow } from '../workflow/context';
import { MAX_PAGE_SIZE } from './row-pages';

export interface Selection {
  size: number;
  selector: RowSelector;
  has: (rowId: string) => boolean;
  toggle: (rowId: string) => void;
  reset: (isAll: boolean) => void;
}

/** The ticked rows among the `total` that `listed` picks. A row that leaves the list is no longer among them. */
export function useSelection(listed: RowSelector, total: number): Selection {
  const { api, revision, summary } = useWorkflow();
  // `clicked` has the ticked rows, or after "select all" the unticked ones.
  const [{ isAll, clicked }, set] = useState({ isAll: false, clicked: [] as string[] });

  const { data: gone } = useLoad(async () => {
    const missing = new Set(clicked);
    for (let from = 0; from < clicked.length; from += MAX_PAGE_SIZE) {
      const row_ids = clicked.slice(from, from + MAX_PAGE_SIZE);
      const { rows } = await api.listRows({ ...listed, row_ids, page_size: MAX_PAGE_SIZE });
      rows.forEach(({ row_id }) => missing.delete(row_id));
    }
    return missing;
  }, [clicked, revision, JSON.stringify(summary)]);
  const clickedInList = clicked.filter((id) => !gone?.has(id)).length;

  return {
    size: isAll ? total - clickedInList : clickedInList,
    selector: isAll ? { ...listed, except_row_ids: clicked } : { ...listed, row_ids: clicked },
    has: (id) => clicked.includes(id) !== isAll,
    toggle: (id) =>
      set({ isAll, clicked: clicked.includes(id) ? clicked.filter((other) => other !== id) : [...clicked, id] }),
    reset: (isAll) => set({ isAll, clicked: [] }),
  };
}
