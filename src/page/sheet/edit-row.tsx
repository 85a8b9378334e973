import type { RowView } from '../../engine/views';
import type { Values } from '../../plugin/values';
import { Notice } from '../ui/notice';
import { findObstacle, useWorkflow } from '../workflow/context';
import { errorText } from './cell';
import { RowForm } from './row-form';
import { retryRow, startRows } from './run-questions';

function whatSavingDoes({ row_status, sent }: RowView): string {
  if (row_status === 'running') return 'This row is under way. What it has yet to send goes out with the new values.';
  if (!sent) return 'Save alone sends nothing.';
  return row_status === 'complete'
    ? 'This row has been sent, and saving sends nothing. To send the new values too, choose Run again afterwards.'
    : 'Save alone sends nothing. A call of this row that has succeeded is not made again.';
}

export function EditRow({ row, onDone }: { row: RowView; onDone: () => void }) {
  const open = useWorkflow();
  const { api, apply } = open;
  const { row_id, row_status } = row;
  const save = (changes: Values) => apply(api.editRow(row_id, changes));

  async function saveAndRun(changes: Values): Promise<void> {
    const saved = await save(changes);
    if (saved.row_status === 'has_failures') await retryRow(open, row_id);
    else if (saved.row_status === 'pending') await startRows(open, () => api.runRow(row_id, false));
    else if (!saved.sent) await startRows(open, () => api.runRow(row_id, true));
    onDone();
  }

  const canRun = !findObstacle(open) && row_status !== 'running' && !(row_status === 'complete' && row.sent);
  const verb = row_status === 'has_failures' ? 'Save and retry' : 'Save and run';
  return (
    <>
      {Object.values(row.cells).map(({ error }) => error && <Notice tone="warning">{errorText(error)}</Notice>)}
      <RowForm
        inputs={row.inputs}
        save={{ verb: 'Save', act: (changes) => save(changes).then(onDone) }}
        saveAndRun={canRun ? { verb, act: saveAndRun } : undefined}
        onCancel={onDone}
      >
        <small>{whatSavingDoes(row)}</small>
      </RowForm>
    </>
  );
}
