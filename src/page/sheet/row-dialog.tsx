import { useState } from 'preact/hooks';
import { asText, count } from '../format';
import { LIVE_EVERY_MS, useLoad, useTask } from '../hooks';
import { RequestText } from '../step/request-preview';
import { Dialog } from '../ui/dialog';
import { Icon } from '../ui/icon';
import { ErrorNotice } from '../ui/notice';
import { findObstacle, useWorkflow } from '../workflow/context';
import { describeCell, errorText, hasUnknownOutcome, reasonText, StatusPill } from './cell';
import { askToDelete } from './delete-rows';
import { EditRow } from './edit-row';
import { listProblems, retryRow, startRows } from './run-questions';
import { UnknownOutcome } from './unknown-outcome';

function Values({ values }: { values: Record<string, unknown> }) {
  return (
    <dl>
      {Object.entries(values)
        .filter(([, value]) => value !== '')
        .map(([name, value]) => (
          <>
            <dt>{name}</dt>
            <dd>{asText(value)}</dd>
          </>
        ))}
    </dl>
  );
}

/** One row in full and live, with the requests that it would send and the ways to edit it and run it alone. */
export function RowDialog({ rowId, onClose }: { rowId: string; onClose: () => void }) {
  const open = useWorkflow();
  const { api, steps, apply, ask, revision } = open;
  const task = useTask();
  const [isEditing, setEditing] = useState(false);
  const { data, error } = useLoad(() => api.listRows({ row_ids: [rowId] }), [revision], {
    everyMs: LIVE_EVERY_MS,
  });
  const row = data?.rows[0];
  const obstacle = findObstacle(open);
  const isFinished = row?.row_status === 'complete' || row?.row_status === 'has_failures';

  const hasFailed = row?.row_status === 'has_failures';

  function run(): void {
    if (!isFinished) return task.start(() => startRows(open, () => api.runRow(rowId, false)));
    ask({
      title: 'Run 1 finished row again?',
      consequence: `It goes through every step again${row.sent ? ', so its calls are made a second time' : ''}.`,
      points: listProblems(steps),
      verb: 'Run 1 row again',
      act: () => apply(api.runRow(rowId, true)),
    });
  }

  const remove = () =>
    askToDelete(open, { selector: { row_ids: [rowId] }, title: () => 'Delete this row?', onDeleted: onClose });

  const title = row ? `Row ${count(row.row_number)}` : 'Row';
  // The keys make each of the two a dialog of its own, so the focus is never left on a button that has gone.
  if (row && isEditing) {
    return (
      <Dialog key="edit" title={`Edit ${title.toLowerCase()}`} wide onClose={() => setEditing(false)}>
        <EditRow row={row} onDone={() => setEditing(false)} />
      </Dialog>
    );
  }

  return (
    <Dialog key="show" title={title} wide onClose={onClose}>
      {data && !row && <p class="muted">This row has been deleted.</p>}
      {row && (
        <div class="row-values">
          <Values values={row.inputs} />
          <button class="small" onClick={() => setEditing(true)}>
            <Icon name="pencil" /> Edit
          </button>
        </div>
      )}
      {row &&
        steps.map((step) => {
          const cell = row.cells[step.action_instance_id];
          return (
            <section key={step.action_instance_id} class="row-step stack" aria-label={step.title}>
              <header class="line">
                <h3 class="grow">{step.title}</h3>
                {(cell?.attempts ?? 0) > 1 && <small>{cell!.attempts} attempts</small>}
                <StatusPill status={cell?.status ?? 'pending'} cell={cell} />
              </header>
              {cell?.waiting_for && <p>Waits {describeCell(cell)}.</p>}
              {cell?.error && <p class="error">{errorText(cell.error)}</p>}
              {hasUnknownOutcome(cell) && <UnknownOutcome step={step} />}
              {cell?.reason && <p>{reasonText(cell.reason)}</p>}
              {cell?.warning && <p class="warning">{cell.warning}</p>}
              {cell?.outputs && ['queued', 'rate_limited'].includes(cell.status) && <small>From its last run:</small>}
              {cell?.outputs && <Values values={cell.outputs} />}
              {step.action.has_preview && cell?.status !== 'complete' && <RequestText step={step} rowId={rowId} />}
            </section>
          );
        })}
      <ErrorNotice error={task.error ?? error} />
      <footer class="line end">
        <button class="quiet" disabled={!row} onClick={() => task.start(remove)}>
          <Icon name="trash" /> Delete
        </button>
        <small class="grow">{obstacle?.text}</small>
        <button
          class={hasFailed ? undefined : 'primary'}
          disabled={!row || row.row_status === 'running' || Boolean(obstacle)}
          onClick={run}
        >
          <Icon name="play" /> {isFinished ? 'Run again' : 'Run this row'}
        </button>
        {hasFailed && (
          <button class="primary" disabled={Boolean(obstacle)} onClick={() => task.start(() => retryRow(open, rowId))}>
            <Icon name="retry" /> Retry this row
          </button>
        )}
      </footer>
    </Dialog>
  );
}
