/** The files that a sheet's rows came from. */
import type { ImportView } from '../../engine/views';
import { count, countOf, moment } from '../format';
import { useLoad } from '../hooks';
import { Dialog } from '../ui/dialog';
import { ErrorNotice, Notice } from '../ui/notice';
import { useWorkflow, useWorkflowTask } from '../workflow/context';
import { isUnfinished } from './import-file';
import { askToUndo } from './undo-import';

export function describeImport(counts: ImportView): string {
  const { rows_added, total_rows, rows_duplicate, rows_updated, rows_rejected } = counts;
  const updated = rows_updated > 0 ? ` Updated ${countOf(rows_updated, 'row')}.` : '';
  const skipped =
    rows_duplicate > rows_updated ? ` Skipped ${countOf(rows_duplicate - rows_updated, 'duplicate')}.` : '';
  const refused = rows_rejected > 0 ? ` Left out ${count(rows_rejected)} with a faulty value.` : '';
  return `Added ${count(rows_added)} of ${countOf(total_rows, 'row')}.${updated}${skipped}${refused}`;
}

function useImports() {
  const { api, revision, summary } = useWorkflow();
  return useLoad(api.imports, [revision, summary.total_count]);
}

function ImportButton({ verb, of, act }: { verb: string; of: ImportView; act: () => Promise<unknown> }) {
  const task = useWorkflowTask();
  return (
    <>
      <button class="small" aria-label={`${verb} ${of.name}`} aria-disabled={task.busy} onClick={() => task.start(act)}>
        {verb}
      </button>
      <ErrorNotice error={task.error} />
    </>
  );
}

function UndoButton({ of }: { of: ImportView }) {
  const open = useWorkflow();
  return <ImportButton verb="Undo" of={of} act={() => askToUndo(open, of)} />;
}

export function ImportsDialog({ onClose }: { onClose: () => void }) {
  const { data: imports, error } = useImports();
  return (
    <Dialog title="Imports" wide onClose={onClose}>
      <ErrorNotice error={error} />
      {imports?.length === 0 && <p class="muted">There is no import to undo.</p>}
      <ul class="list columns">
        {imports?.map((one) => (
          <li key={one.import_id} class="line">
            <span class="grow">
              <strong class="clip">{one.name}</strong>
              <small>
                Imported {moment(one.created_at)}. {describeImport(one)}
              </small>
            </span>
            <UndoButton of={one} />
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

export function UnfinishedImports({ onImport }: { onImport: () => void }) {
  const { api, apply } = useWorkflow();
  const { data: imports = [] } = useImports();
  const unfinished = imports.filter((one) => isUnfinished(one) && !one.dismissed);
  return (
    <>
      {unfinished.map((one) => (
        <Notice key={one.import_id} tone="warning">
          <p>
            <strong>The import of {one.name} is not finished.</strong> {describeImport(one)} Choose the same file again
            to add the rest.
          </p>
          <div class="line choices">
            <button class="small" onClick={onImport}>
              Finish it
            </button>
            <UndoButton of={one} />
            <ImportButton verb="Dismiss" of={one} act={() => apply(api.dismissImport(one.import_id))} />
          </div>
        </Notice>
      ))}
    </>
  );
}
