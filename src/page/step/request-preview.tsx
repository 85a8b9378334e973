import { useState } from 'preact/hooks';
import type { RowView } from '../../engine/views';
import type { SheetApi } from '../api';
import { count } from '../format';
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

/**
 * The row with this number, or else the next one, or else the last. Rows are listed by their place, which after deletes
 * is lower than their number, so the place is found by halving.
 */
async function findRow(api: SheetApi, number: number, total: number): Promise<RowView | undefined> {
  let found: RowView | undefined;
  let [low, high] = [1, Math.min(number, total)];
  for (let place = high; low <= high; place = Math.ceil((low + high) / 2)) {
    const [row] = (await api.listRows({ page_no: place, page_size: 1 })).rows;
    if (row?.row_number === number) return row;
    if (row && row.row_number < number) [found, low] = [found ?? row, place + 1];
    else [found, high] = [row, place - 1];
  }
  return found;
}

export function RequestPreviewCard({ step }: { step: Step }) {
  const { api, summary, drafts } = useWorkflow();
  const [typed, setTyped] = useState<string>();
  const wanted = Math.max(1, Math.floor(Number(typed ?? '')));
  const { data } = useLoad(
    async () => ({ wanted, row: await findRow(api, wanted, summary.total_count) }),
    [wanted, summary.total_count],
  );
  const row = data?.row;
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
              value={typed ?? row.row_number}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
          </label>
        )}
      </header>
      {summary.total_count === 0 && <p class="muted">Import a file to see the request that each row would send.</p>}
      {row && (
        <>
          {typed && data.wanted !== row.row_number && (
            <p class="muted">
              The sheet has no row {count(data.wanted)}. This is row {count(row.row_number)}.
            </p>
          )}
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
