/** Every delete of rows. It counts first, asks about what it counted, and then takes those rows and no others. */
import type { RowSelector } from '../../engine/views';
import { count, countOf } from '../format';
import type { Question } from '../ui/dialog';
import type { OpenWorkflow } from '../workflow/context';

/** "It has", "2 of them have", "All have": the start of a sentence about `some` of `all` rows. */
export function someHave(some: number, all: number): string {
  if (all === 1) return 'It has';
  if (some === all) return 'All of them have';
  return `${count(some)} of them ${some === 1 ? 'has' : 'have'}`;
}

export const noneSent = (all: number): string => (all === 1 ? 'It has not been sent.' : 'None has been sent.');

/** The answers are the values of `keep_unique`. The first is the usual one: only a sent row keeps its value taken. */
function askAboutValues(column: string, all: number, sent: number): Question['choice'] {
  const never = { value: true, label: 'No', detail: 'For people who have opted out.' };
  const always = { value: false, label: 'Yes', detail: 'Someone could then be contacted twice.' };
  const legend = `May a row with the same ${column} be added again?`;
  if (sent === 0) return { legend, options: [{ value: undefined, label: 'Yes' }, never] };
  const detail = 'Nobody is contacted twice.';
  if (sent === all) return { legend, options: [{ ...never, detail }, always] };
  return {
    legend,
    options: [{ value: undefined, label: 'Only if the deleted row was not sent', detail }, never, always],
  };
}

interface Deletion {
  selector: RowSelector;
  title?: (rows: string) => string;
  onDeleted?: () => void;
}

export async function askToDelete(
  { api, apply, ask, columns }: OpenWorkflow,
  { selector, title = (rows) => `Delete ${rows}?`, onDeleted }: Deletion,
): Promise<void> {
  const { total_count: all, rows_sent: sent, counted } = await api.countRows(selector);
  if (all === 0) {
    return ask({ title: 'Nothing to delete', consequence: 'What you chose has left this list in the meantime.' });
  }
  const unique = columns.find((column) => column.unique);
  ask({
    title: title(countOf(all, 'row')),
    consequence:
      `${sent === 0 ? noneSent(all) : `${someHave(sent, all)} been sent, which cannot be taken back.`} ` +
      `${all === 1 ? 'Its' : 'Their'} values and results are deleted for good.`,
    choice: unique && askAboutValues(unique.name, all, sent),
    verb: `Delete ${countOf(all, 'row')}`,
    async act(keep_unique) {
      const request = { ...selector, counted, keep_unique, ...(sent === 0 && { sent: false }) };
      const { rows_deleted } = await apply(api.deleteRows(request));
      onDeleted?.();
      if (rows_deleted === all) return;
      const left = all - rows_deleted === 1 ? 'row was' : 'rows were';
      ask({
        title: `Deleted ${count(rows_deleted)} of ${countOf(all, 'row')}`,
        consequence: `The other ${left} sent, changed or deleted while the question was open, and so left alone.`,
      });
    },
  });
}
