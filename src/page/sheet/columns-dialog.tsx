import type { Column, ColumnView } from '../../engine/views';
import { slug } from '../../plugin/slug';
import { useTask } from '../hooks';
import { Dialog } from '../ui/dialog';
import { IconButton } from '../ui/icon';
import { ErrorNotice } from '../ui/notice';
import { columnsReadBy, useWorkflow } from '../workflow/context';
import { AddColumn } from './add-column';
import { forbidDuplicates } from './no-duplicates';

const TYPE_LABELS: Record<Column['type'], string> = {
  string: 'Text',
  email: 'E-mail address',
  url: 'URL',
  number: 'Number',
  boolean: 'Yes or no',
  json: 'JSON',
};

export function ColumnsDialog({ onClose }: { onClose: () => void }) {
  const open = useWorkflow();
  const { columns, steps, api, apply, ask } = open;
  const task = useTask();
  const uniqueName = columns.find(({ unique }) => unique)?.name;

  const change = ({ name, type, description }: ColumnView, changes: Partial<Column>) =>
    task.start(() => apply(api.saveColumns([{ name, type, description, ...changes }])));

  function remove(name: string): void {
    const users = steps.filter((step) => columnsReadBy(step).includes(slug(name))).map(({ title }) => title);
    ask({
      title: `Remove the column ${name}?`,
      consequence: `It leaves the sheet and the export. ${users.length > 0 ? 'These steps use it, and would take no row until you mend them:' : 'No step uses it.'}`,
      points: users,
      verb: 'Remove column',
      act: () => apply(api.removeColumn(name)),
    });
  }

  return (
    <Dialog title="Columns" wide onClose={onClose}>
      <p class="muted">
        {columns.length === 0
          ? 'Import a file, and its columns appear here.'
          : 'A new row is left out if a value does not fit its type. One column can have no duplicates: a row whose value is on the sheet already is then skipped.'}
      </p>
      <ErrorNotice error={task.error} />
      <ul class="list columns">
        {columns.map((column) => (
          <li key={column.name} class="line">
            <span class="grow">
              <span class="clip">{column.name}</span>
              <code class="muted clip">{column.reference}</code>
            </span>
            <select
              aria-label={`Type of ${column.name}`}
              value={column.type}
              onChange={(event) => change(column, { type: event.currentTarget.value as Column['type'] })}
            >
              {Object.entries(TYPE_LABELS).map(([value, label]) => (
                <option value={value}>{label}</option>
              ))}
            </select>
            <label class="line">
              <input
                type="checkbox"
                aria-label={`No duplicates in ${column.name}`}
                checked={column.name === uniqueName}
                disabled={uniqueName !== undefined && column.name !== uniqueName}
                onChange={() =>
                  column.unique ? change(column, { unique: false }) : task.start(() => forbidDuplicates(open, column))
                }
              />
              No duplicates
            </label>
            <IconButton icon="trash" label={`Remove ${column.name}`} onClick={() => remove(column.name)} />
          </li>
        ))}
      </ul>
      <AddColumn />
    </Dialog>
  );
}
