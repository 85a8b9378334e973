import { useState } from 'preact/hooks';
import { MAX_COLUMN_NAME_LENGTH } from '../../engine/views';
import { slug } from '../../plugin/slug';
import { useTask } from '../hooks';
import { ErrorNotice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';

/** For a sheet whose rows come from elsewhere than a file, which would have brought its columns. */
export function AddColumn() {
  const { columns, api, apply } = useWorkflow();
  const [name, setName] = useState('');
  const task = useTask([name]);

  async function add(): Promise<void> {
    // Saving a column that exists would change its type.
    const twin = columns.find((column) => slug(column.name) === slug(name));
    if (twin) throw new Error(`The sheet has the column ${twin.name} already.`);
    await apply(api.saveColumns([{ name, type: 'string' }]));
    setName((typed) => (typed === name ? '' : typed));
  }

  return (
    <>
      <form
        class="line"
        onSubmit={(event) => {
          event.preventDefault();
          task.start(add);
        }}
      >
        <input
          class="grow"
          aria-label="Name of a new column"
          placeholder="Name of a new column"
          required
          maxLength={MAX_COLUMN_NAME_LENGTH}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
        <button class="small">Add column</button>
      </form>
      <ErrorNotice error={task.error} />
    </>
  );
}
