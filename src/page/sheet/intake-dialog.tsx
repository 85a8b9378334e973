import type { Column } from '../../engine/views';
import { call } from '../api';
import { useTask } from '../hooks';
import { Copyable, shellWord } from '../ui/copyable';
import { Dialog } from '../ui/dialog';
import { ErrorNotice } from '../ui/notice';
import { useWorkflow, workflowPath } from '../workflow/context';
import { AddColumn } from './add-column';

/** Text stays blank, because a made-up value could be no time zone, or somebody's real phone number. */
const SAMPLES: Record<Column['type'], unknown> = {
  string: '',
  email: 'ana@example.com',
  url: 'https://example.com',
  number: 1,
  boolean: true,
  json: {},
};

function curlLine(url: string, columns: Column[]): string {
  const row = Object.fromEntries(columns.map(({ name, type }) => [name, SAMPLES[type]]));
  return `curl ${shellWord(url)} -d ${shellWord(JSON.stringify(row))}`;
}

export function IntakeDialog({ onClose }: { onClose: () => void }) {
  const { workflow, columns, apply, ask } = useWorkflow();
  const task = useTask();
  const url = workflow.intake_url;
  const change = (method: 'PUT' | 'DELETE') => apply(call(method, `${workflowPath(workflow.workflow_id)}/intake`));

  const replace = () =>
    ask({
      title: 'Replace the address?',
      consequence: 'The present one stops working at once. Forms and programs add no rows until they have the new one.',
      verb: 'Replace address',
      act: () => change('PUT'),
    });
  const end = () =>
    ask({
      title: 'End the address?',
      consequence: 'It stops working at once, and cannot be brought back. The rows that have arrived stay.',
      verb: 'End address',
      act: () => change('DELETE'),
    });

  return (
    <Dialog title="Incoming rows" wide onClose={onClose}>
      <p>
        A web form or another program can post rows to an address, and they run at once. Whoever has the address can add
        rows, but can read nothing and needs no API key.
      </p>
      {url && (
        <div class="field">
          <small>The address, for a form's action or a webhook</small>
          <Copyable label="address" text={url} />
          <small>To try it, fill in the values and run this line</small>
          <Copyable label="curl command" text={curlLine(url, columns)} />
        </div>
      )}
      <p class="muted">
        {columns.length > 0
          ? `Name the fields as the columns are named: ${columns.map(({ name }) => name).join(', ')}. Other fields are left out.`
          : 'The sheet has no columns yet. Add one for each field that you want to keep.'}
      </p>
      <AddColumn />
      <ErrorNotice error={task.error} />
      <footer class="line end">
        {url ? (
          <>
            <button onClick={replace}>Replace…</button>
            <button onClick={end}>End…</button>
          </>
        ) : (
          <button class="primary" aria-disabled={task.busy} onClick={() => task.start(() => change('PUT'))}>
            Make an address
          </button>
        )}
      </footer>
    </Dialog>
  );
}
