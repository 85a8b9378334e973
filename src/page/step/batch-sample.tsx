import { useMemo, useState } from 'preact/hooks';
import { ApiError, call } from '../api';
import { useLoad } from '../hooks';
import { Choice } from '../ui/choice';
import type { Step } from '../workflow/context';
import { hasPath, type Inputs, pathFor, type PathName, rowsIn, toggled } from './batch-paths';
import type { Pair } from './draft';
import { inFormWords } from './messages';
import { linesOf, readSample, SampleLines } from './sample';

const ROWS_SHOWN = 10;
const SHOWN_CHARACTERS = 300;
const READ_INPUTS = ['batch_results', 'batch_result_id', 'batch_errors', 'batch_error_id', 'reply_rules'];

/** In the order in which they are chosen. */
const TARGETS: { value: PathName; label: string }[] = [
  { value: 'batch_results', label: 'The list of results' },
  { value: 'batch_result_id', label: 'A row’s name in a result' },
  { value: 'batch_errors', label: 'The list of failures' },
  { value: 'batch_error_id', label: 'A row’s name in a failure' },
];

const FATES = {
  complete: ['complete', 'Done'],
  failed: ['failed', 'Failed'],
  unknown: ['warned', 'Outcome unknown'],
  again: ['running', 'Sent again'],
  halved: ['running', 'Sent again in halves'],
} as const;

interface Fate {
  fate: keyof typeof FATES;
  outputs?: object;
  error?: string;
}

interface SampleProps {
  step: Step;
  /** As the form shows them, saved or not. */
  inputs: Inputs;
}

/** A pasted reply, in which clicks choose a batch's paths. */
export function BatchSample({
  step,
  inputs,
  onChange,
}: SampleProps & { onChange: (name: string, value: unknown) => void }) {
  const [text, setText] = useState('');
  const [target, setTarget] = useState<PathName>('batch_results');
  const sample = useMemo(() => readSample(text), [text]);
  const lines = useMemo(() => linesOf(sample), [sample]);
  const pathOf = (line: string[], name = target) => pathFor(name, line, sample, inputs);

  function choose(line: string[]): void {
    onChange(target, toggled(target, pathOf(line)!, inputs));
    // A list of failures is of no use until it is known where each names its row.
    if (target === 'batch_errors' && !hasPath(target, pathOf(line), inputs)) setTarget('batch_error_id');
  }

  return (
    <fieldset class="field wide">
      <legend>Each row’s result</legend>
      <small>
        Paste a reply to a batch, from the API’s documentation or from a trial, and click where its lists are.
      </small>
      <textarea
        aria-label="Paste a sample reply to a batch"
        placeholder='e.g. {"results": [{"id": "1"}], "errors": [{"index": 1, "message": "Bad address"}]}'
        rows={2}
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      {text.trim() && lines.length === 0 && (
        <small class="warning">This sample is not a JSON object or list with values in it.</small>
      )}
      {lines.length > 0 && (
        <>
          <Choice
            label="A click chooses"
            value={target}
            options={TARGETS}
            onChange={(name) => setTarget(name as PathName)}
          />
          <SampleLines
            lines={lines}
            label="Sample reply to a batch"
            verb="Choose"
            isChosen={(line) => TARGETS.some(({ value }) => hasPath(value, pathOf(line, value), inputs))}
            canChoose={(line) => pathOf(line) !== undefined}
            onClick={choose}
          />
          <Fates step={step} inputs={inputs} text={text} found={rowsIn(sample, inputs)} />
        </>
      )}
    </fieldset>
  );
}

/** The server judges the sample, with the code that judges a real reply. */
function Fates({ step, inputs, text, found }: SampleProps & { text: string; found: string[] }) {
  const [status, setStatus] = useState('200');
  const [typedRows, setTypedRows] = useState('');
  const typed = typedRows
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
  const rows = typed.length > 0 ? typed : found;
  const picks = ((inputs.pick_outputs ?? []) as Pair[]).filter(({ name, value }) => name && value);
  const read = { ...Object.fromEntries(READ_INPUTS.map((name) => [name, inputs[name]])), pick_outputs: picks };
  const request = { inputs: read, rows, status: Number(status), body: text };
  const { data, error } = useLoad(
    async () => ({ rows, fates: await call<Fate[]>('POST', '/sample-reply', request) }),
    [JSON.stringify(request)],
    { settleMs: 150 },
  );
  const refusal = (error instanceof ApiError && error.errors[0]) || error;
  const needsRowId = !inputs.batch_row_id && Boolean(inputs.batch_result_id || inputs.batch_error_id);

  return (
    <>
      <div class="line sample-call">
        <label class="line muted">
          Its status
          <input
            type="number"
            min="200"
            max="599"
            value={status}
            onInput={(event) => setStatus(event.currentTarget.value)}
          />
        </label>
        <label class="line muted grow">
          Its rows
          <input
            placeholder={found.join(', ')}
            spellcheck={false}
            value={typedRows}
            onInput={(event) => setTypedRows(event.currentTarget.value)}
          />
        </label>
      </div>
      {refusal && <small class="warning">{inFormWords(refusal.message, step.action.inputs)}</small>}
      {data && !error && (
        <ul class="fates" aria-label="What would become of each row" aria-live="polite">
          {data.fates.slice(0, ROWS_SHOWN).map(({ fate, outputs, error }, index) => (
            <li>
              <code>{data.rows[index]}</code>
              <span class={`pill ${FATES[fate][0]}`}>{FATES[fate][1]}</span>
              <small>
                {(error?.replace(/^(Failed|outcome_unknown): /, '') ?? JSON.stringify(outputs))?.slice(
                  0,
                  SHOWN_CHARACTERS,
                )}
              </small>
            </li>
          ))}
        </ul>
      )}
      {data && !error && data.fates.length > ROWS_SHOWN && <small>These are the first {ROWS_SHOWN} rows.</small>}
      {needsRowId && data?.fates.some(({ fate }) => fate === 'unknown') && (
        <small class="warning">
          Rows are named by their place, from 0. If this reply names them otherwise, set “A row’s name in the reply”
          below.
        </small>
      )}
    </>
  );
}
