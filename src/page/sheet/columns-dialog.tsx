import { Dialog } from '../ui/dialog';
import { IconButton } from '../ui/icon';
import { useWorkflow } from '../workflow/context';

export function ColumnsDialog({ onClose }: { onClose: () => void }) {
  const { columns, api, apply, ask } = useWorkflow();
  const remove = (name: string) =>
    ask({
      title: `Remove the column ${name}?`,
      consequence: 'It leaves the sheet and the export, and a step that refers to it needs another reference.',
      verb: 'Remove column',
      act: () => apply(api.removeColumn(name)),
    });
  return (
    <Dialog title="Columns" onClose={onClose}>
      {columns.length === 0 && <p class="muted">Import a file, and its columns appear here.</p>}
      <ul class="list">
        {columns.map(({ name, reference }) => (
          <li key={name} class="line">
            <span class="grow clip">{name}</span>
            <code class="muted clip">{reference}</code>
            <IconButton icon="trash" label={`Remove ${name}`} onClick={() => remove(name)} />
          </li>
        ))}
      </ul>
    </Dialog>
  );
}
