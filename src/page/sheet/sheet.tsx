import { useState } from 'preact/hooks';
import { linkTo } from '../routes';
import { Icon } from '../ui/icon';
import { Notice } from '../ui/notice';
import { findObstacle, useWorkflow } from '../workflow/context';
import { AddRowDialog } from './add-row-dialog';
import { ImportDialog } from './import-dialog';
import { UnfinishedImports } from './imports';
import { LimiterNotice, LimiterPanel } from './limiter-panel';
import { RowDialog } from './row-dialog';
import { Rows } from './rows';
import { Toolbar } from './toolbar';

export function Sheet() {
  const open = useWorkflow();
  const { workflow, steps, summary } = open;
  const [isImporting, setImporting] = useState(false);
  const [isAdding, setAdding] = useState(false);
  const [openRowId, setOpenRowId] = useState<string>();
  const obstacle = findObstacle(open);

  return (
    <>
      <Toolbar onImport={() => setImporting(true)} onOpenRow={setOpenRowId} />
      {!isImporting && <UnfinishedImports onImport={() => setImporting(true)} />}
      {summary.total_count === 0 ? (
        <section class="card empty">
          <span class="tile">
            <Icon name="upload" />
          </span>
          <h2>No rows yet</h2>
          <p>
            Import a CSV, TSV, Excel, JSON or JSON Lines file. Its columns become the references that steps can use.
          </p>
          <div class="line">
            <button class="primary" onClick={() => setImporting(true)}>
              Import a file
            </button>
            <button onClick={() => setAdding(true)}>Add a row</button>
          </div>
        </section>
      ) : (
        <>
          {obstacle && (
            <Notice tone="warning">
              {obstacle.text}{' '}
              {obstacle.step && (
                <a href={linkTo(workflow.workflow_id, obstacle.step.action_instance_id)}>Open the step</a>
              )}
            </Notice>
          )}
          {steps.flatMap(({ title, problems, action_instance_id }) =>
            problems.map(({ message }) => (
              <Notice tone="warning">
                <a href={linkTo(workflow.workflow_id, action_instance_id)}>{title}</a>: {message}
              </Notice>
            )),
          )}
          {steps.map((step) => step.limiter && <LimiterNotice step={step} limiter={step.limiter} />)}
          {steps.map(
            (step) => step.limiter && <LimiterPanel key={step.action_instance_id} step={step} limiter={step.limiter} />,
          )}
          <Rows onAdd={() => setAdding(true)} onOpen={setOpenRowId} />
        </>
      )}
      {isImporting && <ImportDialog onClose={() => setImporting(false)} />}
      {isAdding && (
        <AddRowDialog
          onAdded={(rowId) => {
            setAdding(false);
            setOpenRowId(rowId);
          }}
          onClose={() => setAdding(false)}
        />
      )}
      {openRowId && <RowDialog rowId={openRowId} onClose={() => setOpenRowId(undefined)} />}
    </>
  );
}
