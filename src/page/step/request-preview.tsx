import { useState } from 'preact/hooks';
import { useLoad } from '../hooks';
import { Notice } from '../ui/notice';
import { hasFault, missingLabels, type Step, useWorkflow } from '../workflow/context';

/** The request that a step would send for a row under its saved settings. Nothing is sent. */
export function RequestText({ step, rowId }: { step: Step; rowId: string }) {
  const { api, revision } = useWorkflow();
  const isComplete = step.missing_inputs.length === 0;
  const { data, error } = useLoad(
    async () => (isComplete ? api.preview(step.action_instance_id, rowId) : undefined),
    [rowId, revision, step.revision, isComplete],
  );
  if (!isComplete) return <p class="muted">Save the step’s {missingLabels(step)} to see its request.</p>;
  if (hasFault(step)) return <p class="muted">The step sends nothing until it is mended.</p>;
  if (error) return <Notice tone="warning">{error.message}</Notice>;
  if (!data) return null;
  return (
    <pre>
      <strong>
        {data.method} {data.url}
      </strong>
      <span class="muted">{Object.entries(data.headers).map(([name, value]) => `\n${name}: ${value}`)}</span>
      {data.body !== null && `\n\n${data.body}`}
    </pre>
  );
}

export function RequestPreviewCard({ step }: { step: Step }) {
  const { api, summary, drafts } = useWorkflow();
  const [typed, setTyped] = useState('1');
  const rowNumber = Math.max(1, Math.min(summary.total_count, Math.floor(Number(typed))));
  const { data: row } = useLoad(
    async () => (await api.listRows({ page_no: rowNumber, page_size: 1 })).rows[0],
    [rowNumber, summary.total_count],
  );
  return (
    <section class="card preview stack" aria-label="Request preview">
      <header class="line">
        <h3 class="grow">Request preview</h3>
        {row && (
          <label class="line muted">
            Row
            <input
              type="number"
              min="1"
              max={summary.total_count}
              value={typed}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
          </label>
        )}
      </header>
      {summary.total_count === 0 && <p class="muted">Import a file to see the request that each row would send.</p>}
      {row && (
        <>
          <RequestText step={step} rowId={row.row_id} />
          {step.missing_inputs.length === 0 && (
            <small>
              {drafts[step.action_instance_id] ? 'Save to see your changes here.' : 'A preview sends nothing.'}
            </small>
          )}
        </>
      )}
    </section>
  );
}
