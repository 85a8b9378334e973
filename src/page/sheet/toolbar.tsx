import { useState } from 'preact/hooks';
import { call } from '../api';
import { count, countOf } from '../format';
import { dropGuards } from '../leaving';
import { goTo } from '../routes';
import { Icon } from '../ui/icon';
import { Menu } from '../ui/menu';
import { ErrorNotice } from '../ui/notice';
import { findObstacle, useWorkflow, useWorkflowTask, workflowPath } from '../workflow/context';
import { ColumnsDialog } from './columns-dialog';
import { askToDelete } from './delete-rows';
import { exportResults } from './export-file';
import { ImportsDialog } from './imports';
import { IntakeDialog } from './intake-dialog';
import { listProblems, retryFailures, startRows } from './run-questions';

interface ToolbarProps {
  onImport: () => void;
  onOpenRow: (rowId: string) => void;
}

export function Toolbar({ onImport, onOpenRow }: ToolbarProps) {
  const open = useWorkflow();
  const { api, apply, ask, steps, summary, workflow } = open;
  const { pending, running, complete, has_failures: failed } = summary.rows;
  const task = useWorkflowTask();
  // Apart from the other work, so that Stop answers while a long run is still being started.
  const stopping = useWorkflowTask();
  const exporting = useWorkflowTask();
  const [exported, setExported] = useState(0);
  const [showsColumns, setShowsColumns] = useState(false);
  const [showsImports, setShowsImports] = useState(false);
  const [showsIntake, setShowsIntake] = useState(false);
  const isBlocked = Boolean(findObstacle(open));

  async function openFreshRow(): Promise<void> {
    const [row] = (await api.listRows({ page_size: 1, row_status: ['pending'] })).rows;
    if (row) onOpenRow(row.row_id);
  }

  const finished = complete + failed;
  const rerun = () =>
    ask({
      title: `Run ${countOf(finished, 'finished row')} again?`,
      consequence:
        'Each goes through every step again, so anyone already contacted is contacted a second time.' +
        (pending > 0 ? ` The ${countOf(pending, 'row')} not yet run will start too.` : ''),
      points: listProblems(steps),
      verb: `Run ${countOf(finished, 'row')} again`,
      act: () => apply(api.runAll(true)),
    });

  const deleteRows = () =>
    task.start(() => askToDelete(open, { selector: {}, title: (rows) => `Delete all ${rows}?` }));

  const deleteWorkflow = () =>
    ask({
      title: `Delete ${workflow.name}?`,
      consequence: `Its steps and its ${countOf(summary.total_count, 'row')} are deleted for good.`,
      verb: 'Delete workflow',
      act: () =>
        call('DELETE', workflowPath(workflow.workflow_id))
          .then(dropGuards)
          .then(() => goTo()),
    });

  return (
    <>
      <div class="line toolbar">
        <button
          class="primary"
          disabled={isBlocked || pending === 0}
          onClick={() => task.start(() => startRows(open, () => api.runAll(false)))}
        >
          <Icon name="play" /> Run all{pending > 0 && ` (${count(pending)})`}
        </button>
        <button disabled={steps.length === 0 || pending === 0} onClick={() => task.start(openFreshRow)}>
          Try one row
        </button>
        {running > 0 && (
          <button
            title="Take waiting rows out of the line. Run all goes on from there."
            onClick={() => stopping.start(() => apply(api.stop()))}
          >
            <Icon name="stop" /> {stopping.busy ? 'Stopping…' : 'Stop'}
          </button>
        )}
        {failed > 0 && (
          <button disabled={isBlocked} onClick={() => task.start(() => retryFailures(open))}>
            <Icon name="retry" /> Retry failures ({count(failed)})
          </button>
        )}
        <button class="push" onClick={() => setShowsIntake(true)}>
          Incoming rows{workflow.intake_url && ': on'}
        </button>
        <span class="line">
          <button onClick={onImport}>
            <Icon name="upload" /> Import
          </button>
          <button
            disabled={summary.total_count === 0}
            onClick={() => exporting.start(() => exportResults(open, setExported))}
          >
            <Icon name="download" /> {exporting.busy ? `Exporting ${count(exported)}…` : 'Export CSV'}
          </button>
          <Menu
            label="More"
            buttonClass="square"
            items={[
              // While rows run, more would finish between the question and the answer, and the count would be untrue.
              {
                label: 'Run finished rows again…',
                disabled: isBlocked || finished === 0 || running > 0,
                choose: rerun,
              },
              { label: 'Columns…', choose: () => setShowsColumns(true) },
              { label: 'Undo an import…', choose: () => setShowsImports(true) },
              { label: 'Delete all rows…', disabled: summary.total_count === 0, choose: deleteRows },
              { label: 'Delete workflow…', choose: deleteWorkflow },
            ]}
          >
            <Icon name="more" />
          </Menu>
        </span>
      </div>
      <ErrorNotice error={task.error ?? stopping.error ?? exporting.error} />
      {showsColumns && <ColumnsDialog onClose={() => setShowsColumns(false)} />}
      {showsIntake && <IntakeDialog onClose={() => setShowsIntake(false)} />}
      {showsImports && <ImportsDialog onClose={() => setShowsImports(false)} />}
    </>
  );
}
