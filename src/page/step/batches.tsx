import type { ComponentChild } from 'preact';
import { useContext, useId } from 'preact/hooks';
import { slug } from '../../plugin/slug';
import { type Step, useWorkflow } from '../workflow/context';
import { BatchSample } from './batch-sample';
import { isSet } from './draft';
import type { Entry } from './entries';
import { References } from './reference-input';

const USUAL_SIZE = '100';
const INDEX = { label: 'Its place in the batch', reference: '{{batch.index}}' };
const PATHS = ['batch_row_id', 'batch_results', 'batch_result_id', 'batch_errors', 'batch_error_id'];

export const isAboutBatches = ({ input }: Entry): boolean => input.name.startsWith('batch_');

interface BatchesProps {
  step: Step;
  /** All of the form's, since reply rules and picked outputs bear on what a reply does to a row. */
  entries: Entry[];
  draw: (entry: Entry) => ComponentChild;
  onChange: (entry: Entry, value: unknown) => void;
}

/** "Send rows in batches", and the fields that it opens. */
export function Batches({ step, entries, draw, onChange }: BatchesProps) {
  const id = useId();
  const { columns } = useWorkflow();
  const references = useContext(References);
  const entryOf = (name: string) => entries.find(({ input }) => input.name === name)!;
  // A size that is emptied while typing must not close the fields, so only the tick box sets it to null.
  const isOn = (entryOf('batch_size').value ?? null) !== null;

  function turn(on: boolean): void {
    const item = Object.fromEntries(columns.map(({ name, reference }) => [slug(name), reference]));
    const usual: Record<string, unknown> = { batch_size: USUAL_SIZE, batch_item: columns.length > 0 ? item : null };
    for (const entry of entries.filter(isAboutBatches)) {
      onChange(entry, on ? (entry.saved ?? usual[entry.input.name] ?? null) : null);
    }
  }

  const { value: body } = entryOf(isSet(entryOf('body_json').value) ? 'body_json' : 'body');
  const lacksList = isSet(body) && !JSON.stringify(body).includes('batch.items');
  return (
    <>
      <div class="field boolean wide">
        <label for={id}>Send rows in batches</label>
        <input
          id={id}
          type="checkbox"
          aria-describedby={`${id}-notes`}
          checked={isOn}
          onChange={(event) => turn(event.currentTarget.checked)}
        />
        <small id={`${id}-notes`} class="notes">
          For an API that takes many rows in one call. The limiter then counts calls, and each row gets its own result.
        </small>
      </div>
      {isOn && (
        <div class="fields wide opened batches" role="group" aria-label="Batches">
          <References.Provider value={[...references, INDEX]}>
            {['batch_size', 'batch_item'].map(entryOf).map(draw)}
            {lacksList && (
              <small class="warning wide">
                Move a row’s fields from the body to the item. Then give the body one value of {'{{batch.items}}'}, or
                empty it to send the list by itself.
              </small>
            )}
            <BatchSample
              step={step}
              inputs={Object.fromEntries(entries.map(({ input, value }) => [input.name, value]))}
              onChange={(name, value) => onChange(entryOf(name), value)}
            />
            {PATHS.map(entryOf).map(draw)}
          </References.Provider>
        </div>
      )}
    </>
  );
}
