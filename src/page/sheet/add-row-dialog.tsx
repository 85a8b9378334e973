import { useRef } from 'preact/hooks';
import type { Values } from '../../plugin/values';
import { ApiError } from '../api';
import { count } from '../format';
import { Dialog } from '../ui/dialog';
import { useWorkflow } from '../workflow/context';
import { AddColumn } from './add-column';
import { RowForm } from './row-form';

export function AddRowDialog({ onAdded, onClose }: { onAdded: (rowId: string) => void; onClose: () => void }) {
  const { api, apply, columns } = useWorkflow();
  // If a reply is lost, the same values go again under the same key, and the row is added once.
  const unanswered = useRef<{ json: string; key: string }>(undefined);

  async function refuseDuplicate(rowId: string, isGone: boolean): Promise<never> {
    const field = columns.find(({ unique }) => unique)?.name ?? 'value';
    const [twin] = isGone ? [] : (await api.listRows({ row_ids: [rowId] })).rows;
    const message = twin
      ? `Row ${count(twin.row_number)} has this ${field} already.`
      : `An earlier row had this ${field}, so it stays taken.`;
    throw new ApiError(message, 409, [{ field, code: 'conflict', message }]);
  }

  async function add(values: Values): Promise<void> {
    const json = JSON.stringify(values);
    if (unanswered.current?.json !== json) {
      unanswered.current = { json, key: crypto.getRandomValues(new Uint32Array(4)).join('-') };
    }
    const { row_ids, rejected, duplicates = [] } = await apply(api.addRow(values, unanswered.current.key));
    unanswered.current = undefined;
    if (rejected[0]) throw new ApiError(rejected[0].errors[0]!.message, 400, rejected[0].errors);
    if (duplicates[0]) return refuseDuplicate(duplicates[0].row_id, duplicates[0].standing === 'gone');
    onAdded(row_ids[0]!);
  }

  return (
    <Dialog title="Add a row" wide onClose={onClose}>
      {columns.length === 0 ? (
        <>
          <p class="muted">The sheet has no columns yet. Name the first one here, and any others under Columns.</p>
          <AddColumn />
        </>
      ) : (
        <RowForm inputs={{}} save={{ verb: 'Add row', act: add }} onCancel={onClose}>
          <small>Adding sends nothing. The row waits until you run it.</small>
        </RowForm>
      )}
    </Dialog>
  );
}
