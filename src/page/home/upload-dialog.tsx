import { useState } from 'preact/hooks';
import { MAX_WORKFLOW_FILE_BYTES, type WorkflowView } from '../../engine/views';
import { parseSettings } from '../../plugin/long-numbers';
import { ApiError, type Problem, send } from '../api';
import { useTask } from '../hooks';
import { goTo } from '../routes';
import { Dialog } from '../ui/dialog';
import { Notice } from '../ui/notice';
import { Problems } from '../ui/problems';

async function readJson(file: File): Promise<unknown> {
  if (file.size > MAX_WORKFLOW_FILE_BYTES) {
    throw new Error(`A workflow file may have ${MAX_WORKFLOW_FILE_BYTES / 1024 ** 2} MiB at most.`);
  }
  try {
    // `JSON.parse` would round a long id in a body.
    return parseSettings(new TextDecoder('utf-8', { fatal: true }).decode(await file.arrayBuffer()));
  } catch (error) {
    const message = `${file.name} is not JSON in UTF-8 (${(error as Error).message}).`;
    throw new Error(`${message} If it holds rows, import it inside a workflow.`, { cause: error });
  }
}

export function UploadDialog({ onClose }: { onClose: () => void }) {
  const task = useTask();
  const [made, setMade] = useState<{ workflow: WorkflowView; warnings: Problem[] }>();

  async function upload(file: File): Promise<void> {
    const { data: workflow, warnings } = await send<WorkflowView>('POST', '/workflows', await readJson(file));
    if (warnings) setMade({ workflow, warnings });
    else goTo(workflow.workflow_id);
  }

  const { error } = task;
  const refusals = error instanceof ApiError && error.errors.length > 0 ? error.errors : undefined;
  return (
    <Dialog title="Upload a workflow file" busy={task.busy} onClose={onClose}>
      {made ? (
        <>
          <Notice tone="warning">
            <strong>{made.workflow.name} was created. Check this before you run it:</strong>
            <Problems problems={made.warnings} />
          </Notice>
          <footer class="line end">
            <button class="primary" ref={(button) => button?.focus()} onClick={() => goTo(made.workflow.workflow_id)}>
              Open the workflow
            </button>
          </footer>
        </>
      ) : (
        <label class="drop-zone">
          <span>A workflow that was downloaded, or written for rowgate run</span>
          <input
            type="file"
            accept=".json"
            autofocus
            // Emptied first, so that choosing the same file again after mending it counts as a change.
            onClick={(event) => (event.currentTarget.value = '')}
            onChange={(event) => {
              const file = event.currentTarget.files?.[0];
              if (file) task.start(() => upload(file));
            }}
          />
        </label>
      )}
      {error && (
        <Notice tone="error">
          {refusals && <strong>Nothing was created.</strong>}
          <Problems problems={refusals ?? [error]} />
        </Notice>
      )}
    </Dialog>
  );
}
