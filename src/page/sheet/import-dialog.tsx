import { useEffect, useState } from 'preact/hooks';
import type { ImportView } from '../../engine/views';
import { ENCODINGS, UTF_8 } from '../../files/encodings';
import { cellText, count, countOf, moment } from '../format';
import { useTask } from '../hooks';
import { useLeaveGuard } from '../leaving';
import { Choice } from '../ui/choice';
import { Dialog } from '../ui/dialog';
import { Notice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';
import { addToSheet, findColumn, type ImportProgress, isUnfinished, type ReadFile, readFile } from './import-file';
import { describeImport } from './imports';

const SAMPLE_ROWS = 3;
const MOST_REJECTIONS_LISTED = 50;

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const { api, apply, summary } = useWorkflow();
  const task = useTask();
  const [source, setSource] = useState<{ chosen?: File; encoding: string }>({ encoding: UTF_8 });
  const [read, setRead] = useState<{ file: ReadFile; importId: string; earlier?: ImportView }>();
  const [uniqueName, setUniqueName] = useState<string>();
  const [progress, setProgress] = useState<ImportProgress>();
  const { file, earlier } = read ?? {};
  useLeaveGuard(task.busy && file ? 'Only part of the file would be on the sheet.' : undefined);

  function choose(chosen: File | undefined, encoding: string): void {
    setSource({ chosen, encoding });
    setRead(undefined);
    setUniqueName(undefined);
    if (!chosen) return;
    task.start(async () => {
      const file = await readFile(chosen, encoding);
      const same = (await api.imports()).filter(({ import_id }) => import_id.startsWith(`${file.fingerprint}:`));
      const unfinished = same.find(isUnfinished);
      // Two tabs that import one file at once choose the same id, so its rows are added once.
      const importId = unfinished?.import_id ?? `${file.fingerprint}:${same[0] ? Date.parse(same[0].created_at) : 0}`;
      setRead({ file, importId, earlier: unfinished ?? same[0] });
    });
  }

  async function add({ file, importId }: NonNullable<typeof read>): Promise<void> {
    for await (const { counts, rejected } of addToSheet(api, file, { importId, uniqueName })) {
      setProgress((last) => ({ counts, rejected: [...(last?.rejected ?? []), ...rejected] }));
    }
  }

  const counts = progress?.counts ?? (earlier && isUnfinished(earlier) ? earlier : undefined);
  const isDone = counts && !isUnfinished(counts) && !task.busy;
  const hasNothingToReport = isDone && counts.rows_added === counts.total_rows;
  useEffect(() => {
    if (hasNothingToReport) onClose();
  }, [hasNothingToReport]);
  const left = countOf((file?.rows.length ?? 0) - (counts?.rows_received ?? 0), 'row');
  const verb = !file ? 'Add rows' : counts ? `Add the other ${left}` : `Add ${left}${earlier ? ' again' : ''}`;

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
            onChange={(event) => choose(event.currentTarget.files?.[0], source.encoding)}
          />
        </label>
      )}
      {!progress && source.chosen && (
        <div class="line toolbar muted">
          <Choice
            label="Encoding"
            value={source.encoding}
            options={ENCODINGS}
            disabled={task.busy}
            onChange={(encoding) => choose(source.chosen, encoding)}
          />
          {file && <UniqueChoice file={file} value={uniqueName} onChange={setUniqueName} />}
        </div>
      )}
      {task.busy && !file && <p role="status">Reading the file…</p>}
      {file && !progress && (
        <>
          <Sample file={file} />
          {file.notices.map((notice) => (
            <Notice tone="warning">{notice}</Notice>
          ))}
          {earlier && (
            <Notice tone="warning">
              This file was imported {moment(earlier.created_at)}
              {counts ? `, but only up to row ${count(counts.rows_received)}.` : ' already.'}
            </Notice>
          )}
          {summary.total_count > 0 && (
            <p class="muted">They go after the {countOf(summary.total_count, 'row')} that the sheet has already.</p>
          )}
        </>
      )}
      {progress && <p role="status">{describeImport(progress.counts)}</p>}
      {progress && !isDone && (
        <progress aria-label="Import" value={progress.counts.rows_received} max={progress.counts.total_rows} />
      )}
      {progress && progress.rejected.length > 0 && <Rejections rejected={progress.rejected} />}
      {task.error && <Notice tone="error">{task.error.message.replace('with --encoding', 'under Encoding')}</Notice>}
      <footer class="line end">
        <small class="grow">Importing sends nothing. Rows wait until you run them.</small>
        {isDone ? (
          <button onClick={onClose}>Done</button>
        ) : (
          <button class="primary" disabled={!read || task.busy} onClick={() => task.start(() => apply(add(read!)))}>
            {verb}
          </button>
        )}
      </footer>
    </Dialog>
  );
}

function UniqueChoice({
  file,
  value = '',
  onChange,
}: {
  file: ReadFile;
  value?: string;
  onChange: (name: string) => void;
}) {
  const unique = useWorkflow().columns.find((column) => column.unique);
  if (unique) return <span class="push">Duplicates in {unique.name} are skipped.</span>;
  const options = ['', ...file.columnTypes.keys()].map((name) => ({ value: name, label: name || 'No column' }));
  return <Choice label="No duplicates in" value={value} options={options} onChange={onChange} />;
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
                  <td>{cellText(values[name])}</td>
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
      These rows were left out:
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
