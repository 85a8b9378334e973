/** The types that a workflow file gives its inputs. They decide, for instance, whether 5 is sent as a number or as text. */
import { TYPES } from '../../engine/row-input';
import type { Column } from '../../engine/views';
import { invalidValue, show } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { own } from '../../plugin/values';
import { rowsOf, type RowsFile } from './rows-file';
import { badFile, type WorkflowFile } from './workflow-file';

const ROWS_SHOWN = 10;

/** The rows file's columns. One with no type takes any JSON value, which reaches the steps as the file had it. */
export function columnsOf({ columnNames }: RowsFile, workflow?: WorkflowFile): Column[] {
  const types = new Map(workflow?.columns?.map(({ name, type }) => [slug(name), type]));
  return columnNames.map((name) => ({ name, type: types.get(slug(name)) ?? 'json' }));
}

/** Throws, with the first lines at fault, if a value is not of its input's type. */
export async function checkTypes(rows: RowsFile, workflow: WorkflowFile): Promise<void> {
  const typed = columnsOf(rows, workflow).filter(({ type }) => type !== 'json');
  if (typed.length === 0) return;
  const messages: string[] = [];
  for await (const { line, values } of rowsOf(rows)) {
    for (const { name, type } of typed) {
      const value = own(values, name) ?? '';
      if (value === '' || TYPES[type].fits(value)) continue;
      messages.push(`Line ${line}: ${invalidValue(show(name), TYPES[type].rule, value).message}`);
    }
    if (messages.length >= ROWS_SHOWN) break;
  }
  if (messages.length > 0) throw badFile(rows.path, messages);
}
