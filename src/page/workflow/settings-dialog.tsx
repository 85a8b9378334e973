import { useId, useState } from 'preact/hooks';
import { MAX_KEEP_DAYS } from '../../engine/views';
import { call } from '../api';
import { NameDialog } from '../ui/name-dialog';
import { useWorkflow, workflowPath } from './context';

export function WorkflowSettings({ onClose }: { onClose: () => void }) {
  const { workflow, apply } = useWorkflow();
  const [days, setDays] = useState(String(workflow.keep_finished_days ?? ''));
  const id = useId();
  const [opened] = useState({ name: workflow.name, days });
  // Only what was edited is sent, so that a change from another tab stays.
  const save = (name: string) =>
    apply(
      call('PATCH', workflowPath(workflow.workflow_id), {
        ...(name !== opened.name && { name }),
        ...(days !== opened.days && { keep_finished_days: days ? Number(days) : null }),
      }),
    );
  return (
    <NameDialog title="Workflow settings" name={workflow.name} verb="Save" save={save} onClose={onClose}>
      <div class="field">
        <label for={id}>Days to keep finished rows</label>
        <input
          id={id}
          type="number"
          min="0.001"
          max={MAX_KEEP_DAYS}
          step="any"
          placeholder="For ever"
          aria-describedby={`${id}-notes`}
          value={days}
          onInput={(event) => setDays(event.currentTarget.value)}
        />
        <small id={`${id}-notes`} class={days ? 'warning' : undefined}>
          A row that is done is deleted for good this long after it finished. Failed rows stay.
        </small>
      </div>
    </NameDialog>
  );
}
