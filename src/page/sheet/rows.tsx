import { useState } from 'preact/hooks';
import { CELL_STATUSES, ROW_STATUSES, type RowSelector } from '../../engine/views';
import { count } from '../format';
import { Choice } from '../ui/choice';
import { Icon } from '../ui/icon';
import { ErrorNotice } from '../ui/notice';
import { type Snapshot, useWorkflow, useWorkflowTask } from '../workflow/context';
import { ROW_LABELS, STATUS_LABELS } from './cell';
import { askToDelete } from './delete-rows';
import { Grid } from './grid';
import { Progress } from './progress';
import { useSelection } from './selection';

/** One choice under "Show". */
interface View {
  value: string;
  label: string;
  selector: RowSelector;
  total: number;
}

function listViews({ steps, summary }: Snapshot): View[] {
  return [
    { value: '', label: 'All rows', selector: {}, total: summary.total_count },
    ...ROW_STATUSES.map((status) => ({
      value: status,
      label: ROW_LABELS[status],
      selector: { row_status: [status] },
      total: summary.rows[status],
    })),
    ...steps.flatMap(({ action_instance_id, title }) =>
      CELL_STATUSES.map((status) => ({
        value: `${action_instance_id} ${status}`,
        label: `${STATUS_LABELS[status]} at ${title}`,
        selector: { status_filters: [{ action_instance_id, is: [status] }] },
        total: summary.cells[action_instance_id]?.[status] ?? 0,
      })),
    ),
  ];
}

/** The rows, with the means to find some, delete them and add one. */
export function Rows({ onAdd, onOpen }: { onAdd: () => void; onOpen: (rowId: string) => void }) {
  const open = useWorkflow();
  const task = useWorkflowTask();
  const [query, setQuery] = useState({ choice: '', typed: '' });
  const [found, setFound] = useState<number>();

  const views = listViews(open).filter(({ value, total }) => total > 0 || value === '' || value === query.choice);
  const view = views.find(({ value }) => value === query.choice) ?? views[0]!;
  const search = query.typed.trim();
  const selector = search ? { ...view.selector, search } : view.selector;
  const total = search ? found : view.total;
  const selection = useSelection(selector, total ?? 0);
  const clear = () => selection.reset(false);

  function narrow(next: typeof query): void {
    setQuery(next);
    if (next.choice === query.choice && next.typed.trim() === search) return;
    setFound(undefined);
    clear();
  }

  const deleteSelected = () => askToDelete(open, { selector: selection.selector, onDeleted: clear });

  return (
    <>
      <div class="line toolbar">
        {selection.size > 0 ? (
          <div class="line selection">
            <strong>{count(selection.size)} selected</strong>
            <button aria-disabled={task.busy} onClick={() => task.start(deleteSelected)}>
              <Icon name="trash" /> Delete selected
            </button>
            <button class="quiet" onClick={clear}>
              Clear
            </button>
          </div>
        ) : (
          <Progress />
        )}
        <div class="line muted push finder">
          {search && <span aria-live="polite">{found === undefined ? 'Searching…' : `${count(found)} found`}</span>}
          <input
            type="search"
            aria-label="Search the rows"
            placeholder="Search"
            value={query.typed}
            onInput={(event) => narrow({ ...query, typed: event.currentTarget.value })}
          />
          <Choice label="Show" value={view.value} options={views} onChange={(choice) => narrow({ ...query, choice })} />
          <button onClick={onAdd}>
            <Icon name="plus" /> Add a row
          </button>
        </div>
      </div>
      <ErrorNotice error={task.error} />
      <Grid
        key={JSON.stringify(selector)}
        selector={selector}
        total={total}
        selection={selection}
        onFound={setFound}
        onOpen={onOpen}
      />
    </>
  );
}
