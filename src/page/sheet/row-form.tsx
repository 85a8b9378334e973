/** The fields of one row, for editing it or for adding it. */
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Column } from '../../engine/views';
import { numberOrText, parseKeepingIds } from '../../plugin/long-numbers';
import { own, type Values } from '../../plugin/values';
import { ApiError } from '../api';
import { asText } from '../format';
import { useTask } from '../hooks';
import { useLeaveGuard } from '../leaving';
import { ErrorNotice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';

const LONGEST_ON_ONE_LINE = 80;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

const textOf = (value: unknown): string => (value === undefined || value === null ? '' : asText(value));

/**
 * A field holds text, but a row can hold any JSON. A value keeps the kind that it had, and a new one takes its
 * column's, so that a postcode stays text and an amount stays a number.
 */
function valueOf(text: string, { name, type }: Column, before: unknown): unknown {
  const isNew = textOf(before) === '';
  const isText = isNew ? !['number', 'boolean', 'json'].includes(type) : typeof before === 'string';
  const trimmed = text.trim();
  if (isText || trimmed === '') return text;
  if (JSON_NUMBER.test(trimmed)) return numberOrText(trimmed);
  if (trimmed === 'true' || trimmed === 'false') return trimmed === 'true';
  if (!/^[[{]/.test(trimmed) && (isNew || typeof before !== 'object')) return text;
  try {
    return parseKeepingIds(trimmed);
  } catch {
    const message = `${name} holds JSON, and this is not valid JSON. Check its brackets, commas and quotation marks.`;
    throw new ApiError(message, 400, [{ field: name, code: 'invalid_value', message }]);
  }
}

export interface RowFormAction {
  verb: string;
  /** Is given only the values that were changed, so that it overwrites no other. */
  act: (changes: Values) => Promise<unknown>;
}

interface RowFormProps {
  inputs: Values;
  /** Enter does this, so it must send nothing. */
  save: RowFormAction;
  saveAndRun?: RowFormAction;
  onCancel: () => void;
  /** Stands between the fields and the buttons. */
  children?: ComponentChildren;
}

export function RowForm({ save, saveAndRun, onCancel, children, ...props }: RowFormProps) {
  const { columns } = useWorkflow();
  const [inputs] = useState(props.inputs);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const task = useTask([typed]);
  const form = useRef<HTMLFormElement>(null);
  const id = useId();

  const textIn = (name: string) => own(typed, name) ?? textOf(own(inputs, name));
  const changed = columns.filter(({ name }) => textIn(name) !== textOf(own(inputs, name)));
  useLeaveGuard(changed.length > 0 ? 'What you have typed into the row would be lost.' : undefined);

  const problems = task.error instanceof ApiError ? task.error.errors : [];
  const problemOf = (name: string) => problems.find(({ field }) => field === name);
  useLayoutEffect(() => form.current!.querySelector<HTMLElement>('input, textarea')?.focus(), []);
  useLayoutEffect(() => form.current!.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [task.error]);

  function start({ act }: RowFormAction): void {
    const entry = (column: Column) => [column.name, valueOf(textIn(column.name), column, own(inputs, column.name))];
    task.start(async () => act(Object.fromEntries(changed.map(entry)) as Values));
  }

  return (
    <form
      ref={form}
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start(save);
      }}
    >
      <div class="row-fields">
        {columns.map(({ name }, index) => {
          const before = textOf(own(inputs, name));
          const problem = problemOf(name);
          const attributes = {
            id: `${id}-${index}`,
            value: textIn(name),
            autocomplete: 'off',
            'aria-invalid': Boolean(problem),
            'aria-describedby': problem && `${id}-${index}-problem`,
            onInput: ({ currentTarget: { value } }: { currentTarget: { value: string } }) =>
              setTyped((last) => ({ ...last, [name]: value })),
          };
          // A field of one line would drop the line breaks of a value.
          const isLong = before.length > LONGEST_ON_ONE_LINE || /[\r\n]/.test(before);
          return (
            <div key={name} class="field">
              <label for={attributes.id}>{name}</label>
              {isLong ? <textarea rows={4} {...attributes} /> : <input {...attributes} />}
              {problem && (
                <small id={attributes['aria-describedby']} class="error" role="alert">
                  {problem.message}
                </small>
              )}
            </div>
          );
        })}
      </div>
      {children}
      {!columns.some(({ name }) => problemOf(name)) && <ErrorNotice error={task.error} />}
      <footer class="line end">
        <button type="button" class="quiet" onClick={onCancel}>
          Cancel
        </button>
        <button class={saveAndRun ? undefined : 'primary'} disabled={changed.length === 0} aria-disabled={task.busy}>
          {save.verb}
        </button>
        {saveAndRun && (
          <button
            type="button"
            class="primary"
            disabled={changed.length === 0}
            aria-disabled={task.busy}
            onClick={() => start(saveAndRun)}
          >
            {saveAndRun.verb}
          </button>
        )}
      </footer>
    </form>
  );
}
