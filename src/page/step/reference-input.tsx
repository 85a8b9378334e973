import { createContext, type InputHTMLAttributes } from 'preact';
import { useContext, useRef } from 'preact/hooks';
import { useLoad } from '../hooks';
import { Icon } from '../ui/icon';
import { Menu } from '../ui/menu';
import { type Step, useWorkflow } from '../workflow/context';

export interface Reference {
  label: string;
  reference: string;
}

/** What the step being edited may refer to: the sheet's columns and the outputs of earlier steps. */
export const References = createContext<Reference[]>([]);

/** A call's outputs are known from its first finished row, so they are asked for again when it gets one. */
export function useReferences(earlier: Step[]): Reference[] {
  const { api, columns, summary } = useWorkflow();
  const calls = earlier.filter(({ action }) => action.makes_call);
  const { data: seen } = useLoad(
    async () =>
      new Map(await Promise.all(calls.map(async ({ action_instance_id: id }) => [id, await api.outputs(id)] as const))),
    [calls.map(({ action_instance_id: id, revision }) => [id, revision, Boolean(summary.cells[id]?.complete)]).join()],
  );
  return [
    ...columns.map(({ name, reference }) => ({ label: name, reference })),
    ...earlier.flatMap((step) =>
      (seen?.get(step.action_instance_id) ?? step).outputs.map(({ name, reference }) => ({
        label: `${step.title}: ${name}`,
        reference,
      })),
    ),
  ];
}

interface ReferenceInputProps extends Pick<InputHTMLAttributes, 'id' | 'aria-describedby' | 'aria-invalid'> {
  label: string;
  value: string;
  placeholder?: string;
  /** For a box of several lines. */
  rows?: number;
  onChange: (value: string) => void;
}

/** A text box with a list of references, which go in at the caret. */
export function ReferenceInput({ label, onChange, ...attributes }: ReferenceInputProps) {
  const element = useRef<HTMLInputElement>(null);
  // The two elements agree in all that is used here.
  const Box = (attributes.rows ? 'textarea' : 'input') as 'input';
  function insert(reference: string): void {
    const input = element.current!;
    input.setRangeText(reference, input.selectionStart!, input.selectionEnd!, 'end');
    input.focus();
    onChange(input.value);
  }
  const items = useContext(References).map(({ label, reference }) => ({
    label,
    detail: reference,
    choose: () => insert(reference),
  }));
  return (
    <div class="with-references">
      <Box
        ref={element}
        aria-label={label}
        autocomplete="off"
        spellcheck={false}
        onInput={(event) => onChange(event.currentTarget.value)}
        {...attributes}
      />
      <Menu
        label={`Insert a reference in ${label}`}
        buttonClass="quiet square"
        items={items}
        whenEmpty="Import a file, and its columns appear here."
      >
        <Icon name="braces" />
      </Menu>
    </div>
  );
}
