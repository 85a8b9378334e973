import { useState } from 'preact/hooks';
import { asText, count, countOf } from '../format';
import { useTask } from '../hooks';
import { Dialog } from '../ui/dialog';
import { ErrorNotice, Notice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';
import { addToSheet, findColumn, type ImportProgress, type ReadFile, readFile } from './import-file';

const SAMPLE_ROWS = 3;
const MOST_REJECTIONS_LISTED = 50;

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const { api, apply, summary } = useWorkflow();
  const task = useTask();
  const [file, setFile] = useState<ReadFile>();
  const [progress, setProgress] = useState<ImportProgress>();

  function choose(chosen?: File): void {
    setFile(undefined);
    if (chosen) task.start(async () => setFile(await readFile(chosen)));
  }

  async function add(file: ReadFile): Promise<void> {
    let latest = progress ?? { sent: 0, rejected: [] };
    for await (latest of addToSheet(api, file, latest)) setProgress(latest);
  }

  const isDone = file && progress?.sent === file.rows.length && !task.busy;
  if (isDone && progress.rejected.length === 0) onClose();
  const left = file ? file.rows.length - (progress?.sent ?? 0) : 0;

  return (
    <Dialog title="Import a file" wide busy={task.busy} onClose={onClose}>
      {!progress && (
        <label class="drop-zone">
          <span>CSV, TSV, JSON or JSON Lines file</span>
          <input
            type="file"
            accept=".csv,.tsv,.txt,.json,.jsonl,.ndjson"
            autofocus
            disabled={task.busy}
            // Emptied first, so that choosing the same file again after mending it counts as a change.
            onClick={(event) => (event.currentTarget.value = '')}
            onChange={(event) => choose(event.currentTarget.files?.[0])}
          />
        </label>
      )}
      {task.busy && !file && <p role="status">Reading the file…</p>}
      {file && !progress && <Sample file={file} />}
      {file && !progress && summary.total_count > 0 && (
        <p class="muted">They go after the {countOf(summary.total_count, 'row')} that the sheet has already.</p>
      )}
      {file && progress && (
        <>
          <p role="status">
            Added {count(progress.sent - progress.rejected.length)} of {countOf(file.rows.length, 'row')}.
          </p>
          {!isDone && <progress aria-label="Import" value={progress.sent} max={file.rows.length} />}
        </>
      )}
      {progress && progress.rejected.length > 0 && <Rejections rejected={progress.rejected} />}
      <ErrorNotice error={task.error} />
      <footer class="line end">
        <small class="grow">Importing sends nothing. Rows wait until you run them.</small>
        {isDone ? (
          <button onClick={onClose}>Done</button>
        ) : (
          <button class="primary" disabled={!file || task.busy} onClick={() => task.start(() => apply(add(file!)))}>
            {file ? `Add ${progress ? 'the other ' : ''}${countOf(left, 'row')}` : 'Add rows'}
          </button>
        )}
      </footer>
    </Dialog>
  );
}

function Sample({ file }: { file: ReadFile }) {
  const { columns } = useWorkflow();
  const names = [...file.columnTypes.keys()];
  const absent = columns.filter((column) => !names.some((name) => findColumn([column], name)));
  return (
    <>
      <p>
        Found <strong>{countOf(file.rows.length, 'row')}</strong> with {countOf(names.length, 'column')}.
      </p>
      <div class="sample" tabIndex={0} role="region" aria-label="The file’s first rows">
        <table>
          <thead>
            <tr>
              {names.map((name) => (
                <th>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {file.rows.slice(0, SAMPLE_ROWS).map(({ values }) => (
              <tr>
                {names.map((name) => (
                  <td>{asText(values[name])}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {absent.length > 0 && (
        <Notice tone="warning">
          The file has no {absent.map(({ name }) => name).join(' or ')} column, so its rows will be empty there.
        </Notice>
      )}
    </>
  );
}

function Rejections({ rejected }: Pick<ImportProgress, 'rejected'>) {
  return (
    <Notice tone="warning">
      Left out: {countOf(rejected.length, 'row')}.
      <ul>
        {rejected.slice(0, MOST_REJECTIONS_LISTED).map(({ line, message }) => (
          <li>
            {line !== undefined && `Line ${line}: `}
            {message}
          </li>
        ))}
        {rejected.length > MOST_REJECTIONS_LISTED && (
          <li>and {count(rejected.length - MOST_REJECTIONS_LISTED)} more</li>
        )}
      </ul>
    </Notice>
  );
}
