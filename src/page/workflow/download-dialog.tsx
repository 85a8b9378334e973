import { slug } from '../../plugin/slug';
import { send } from '../api';
import { useLoad } from '../hooks';
import { Dialog } from '../ui/dialog';
import { ErrorNotice, Notice } from '../ui/notice';
import { Problems } from '../ui/problems';
import { saveFile } from '../ui/save-file';
import { useWorkflow, workflowPath } from './context';

export function DownloadDialog({ onClose }: { onClose: () => void }) {
  const { workflow, steps, drafts } = useWorkflow();
  const { data: reply, error } = useLoad(() => send('GET', `${workflowPath(workflow.workflow_id)}/file`), []);
  const fileName = `${slug(workflow.name) || 'workflow'}.json`;
  const warnings = [
    ...steps
      .filter(({ action_instance_id }) => drafts[action_instance_id])
      .map(({ title }) => ({ message: `${title} has unsaved changes, which are not in the file.` })),
    ...(reply?.warnings ?? []),
  ];

  function save(): void {
    saveFile(fileName, 'application/json', [JSON.stringify(reply?.data, null, 2), '\n']);
    onClose();
  }

  return (
    <Dialog title="Download the workflow" onClose={onClose}>
      <p>
        The file has the columns, the steps and their shared limits, and no rows or secrets. Upload it to any rowgate,
        or send rows with <code>rowgate run {fileName} rows.csv</code>.
      </p>
      {warnings.length > 0 && (
        <Notice tone="warning">
          <Problems problems={warnings} />
        </Notice>
      )}
      <ErrorNotice error={error} />
      <footer class="line end">
        <button onClick={onClose}>Cancel</button>
        <button class="primary" disabled={!reply} onClick={save}>
          Download
        </button>
      </footer>
    </Dialog>
  );
}
