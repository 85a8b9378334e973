/** The first part of an import: choosing a file, saying how to read it, and seeing what it holds. */
import { useState } from 'preact/hooks';
import type { ImportView } from '../../engine/views';
import { ENCODINGS, UTF_8 } from '../../files/encodings';
import { SheetChoiceError } from '../../files/read-rows';
import { slug } from '../../plugin/slug';
import { cellText, countOf } from '../format';
import type { Task } from '../hooks';
import { Choice } from '../ui/choice';
import { Notice } from '../ui/notice';
import { columnsReadBy, useWorkflow } from '../workflow/context';
import { findColumn, isUnfinished, type ReadFile, readFile } from './import-file';

const SAMPLE_ROWS = 3;

interface Chosen {
  file?: File;
  encoding: string;
  sheet?: string;
  /** Only a workbook has them. */
  sheets?: string[];
}

export interface Source {
  file: ReadFile;
  importId: string;
  /** An import of the same rows. */
  earlier?: ImportView;
  /** The file's name for the column that is to have no duplicates from now on. */
  uniqueName?: string;
}

interface SourceProps {
  task: Task;
  source?: Source;
  onChange: (source?: Source) => void;
}

export function ChooseSource({ task, source, onChange }: SourceProps) {
  const { api, columns, steps } = useWorkflow();
  const [chosen, setChosen] = useState<Chosen>({ encoding: UTF_8 });
  const { encoding, sheets } = chosen;
  const unique = columns.find((column) => column.unique);

  async function read(from: File, wanted: Chosen): Promise<void> {
    const onSheets = (sheets: string[], sheet?: string) => setChosen({ ...wanted, sheets, sheet });
    const usedInputs = new Set([...columns.map(({ name }) => slug(name)), ...steps.flatMap(columnsReadBy)]);
    const file = await readFile(from, { encoding: wanted.encoding, sheet: wanted.sheet, usedInputs, onSheets });
    const same = (await api.imports()).filter(({ import_id }) => import_id.startsWith(`${file.fingerprint}:`));
    const unfinished = same.find(isUnfinished);
    // Two tabs that import one file at once choose the same id, so its rows are added once.
    const importId = unfinished?.import_id ?? `${file.fingerprint}:${same[0] ? Date.parse(same[0].created_at) : 0}`;
    onChange({ file, importId, earlier: unfinished ?? same[0] });
  }

  function choose(next: Chosen): void {
    const { file } = next;
    setChosen(next);
    onChange(undefined);
    if (file) task.start(() => read(file, next).catch(unlessSheetIsWanted));
  }

  return (
    <>
      <label class="drop-zone">
        <span>CSV, TSV, Excel, JSON or JSON Lines file</span>
        <input
          type="file"
          accept=".csv,.tsv,.txt,.xlsx,.json,.jsonl,.ndjson"
          autofocus
          disabled={task.busy}
          // Emptied first, so that choosing the same file again after mending it counts as a change.
          onClick={(event) => (event.currentTarget.value = '')}
          onChange={(event) => choose({ file: event.currentTarget.files?.[0], encoding })}
        />
      </label>
      {chosen.file && (
        <div class="line toolbar muted">
          {!sheets && (
            <Choice
              label="Encoding"
              value={encoding}
              options={ENCODINGS}
              disabled={task.busy}
              onChange={(encoding) => choose({ ...chosen, encoding })}
            />
          )}
          {sheets && sheets.length > 1 && (
            <Choice
              label="Worksheet"
              value={chosen.sheet ?? ''}
              options={optionsOf(chosen.sheet === undefined ? ['', ...sheets] : sheets, 'Choose one')}
              disabled={task.busy}
              onChange={(sheet) => choose({ ...chosen, sheet })}
            />
          )}
          {source && unique && <span class="push">No duplicates in {unique.name}</span>}
          {source && !unique && (
            <Choice
              label="No duplicates in"
              value={source.uniqueName ?? ''}
              options={optionsOf(['', ...source.file.columnTypes.keys()], 'No column')}
              disabled={task.busy}
              onChange={(name) => onChange({ ...source, uniqueName: name || undefined })}
            />
          )}
        </div>
      )}
      {task.busy && !source && <p role="status">Reading the file…</p>}
      {sheets && sheets.length > 1 && chosen.sheet === undefined && (
        <p role="status">This workbook has rows on {sheets.length} worksheets. Choose the one to import.</p>
      )}
      {source && <Sample file={source.file} />}
    </>
  );
}

const optionsOf = (names: string[], whenEmpty: string) => names.map((value) => ({ value, label: value || whenEmpty }));

/** That is no fault: the list of worksheets asks for one. */
function unlessSheetIsWanted(error: unknown): void {
  if (!(error instanceof SheetChoiceError)) throw error;
}

function Sample({ file }: { file: ReadFile }) {
  const { columns } = useWorkflow();
  const names = [...file.columnTypes.keys()];
  const absent = columns.filter((column) => !names.some((name) => findColumn([column], name)));
  const needed = absent.find(({ unique }) => unique);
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
      {needed && (
        <Notice tone="error">
          The file has no {needed.name} column, which every row needs, because it is set to “No duplicates”. Add it to
          the file, or turn that off under More, Columns.
        </Notice>
      )}
      {!needed && absent.length > 0 && (
        <Notice tone="warning">
          The file has no {absent.map(({ name }) => name).join(' or ')} column, so its new rows will be empty there.
        </Notice>
      )}
      {file.notices.map((notice) => (
        <Notice tone="warning">{notice}</Notice>
      ))}
    </>
  );
}
