import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { useTask } from '../hooks';
import { Dialog } from './dialog';
import { ErrorNotice } from './notice';

interface NameDialogProps {
  title: string;
  name: string;
  verb: string;
  save: (name: string) => Promise<unknown>;
  onClose: () => void;
  /** Further fields. */
  children?: ComponentChildren;
}

export function NameDialog({ title, verb, save, onClose, children, ...initial }: NameDialogProps) {
  const [name, setName] = useState(initial.name);
  const task = useTask([name]);
  const id = useId();
  function submit(event: Event): void {
    event.preventDefault();
    task.start(() => save(name.trim()).then(onClose));
  }
  return (
    <Dialog title={title} busy={task.busy} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <div class="field">
          <label for={id}>Name</label>
          <input
            id={id}
            required
            autofocus
            maxLength={200}
            value={name}
            onFocus={(event) => event.currentTarget.select()}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </div>
        {children}
        <ErrorNotice error={task.error} />
        <footer class="line end">
          <button class="primary" aria-disabled={task.busy} disabled={name.trim() === ''}>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
