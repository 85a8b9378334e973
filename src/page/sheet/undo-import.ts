import type { ImportView } from '../../engine/views';
import { count, countOf } from '../format';
import type { OpenWorkflow } from '../workflow/context';
import { noneSent, someHave } from './delete-rows';

export async function askToUndo(open: OpenWorkflow, { import_id, name }: ImportView): Promise<void> {
  const { api, apply, ask, columns } = open;
  const { rows_left: all, rows_sent: sent, rows_in_later_imports: shared, rows_updated } = await api.import(import_id);
  const deleteUnsent = () => apply(api.deleteRows({ import_id, sent: false }));

  async function undo(): Promise<unknown> {
    // The user was told that nothing has been sent. If a row has gone out since, they are asked again.
    if (sent === 0 && all > 0 && (await deleteUnsent()).rows_deleted < all) {
      const now = await api.import(import_id);
      if (now.rows_left > 0) return askToUndo(open, now);
    }
    return apply(api.undoImport(import_id));
  }

  const unique = columns.find((column) => column.unique);
  const afterSending = unique
    ? `What was sent stays sent, and its ${unique.name} stays taken, so that no later import sends it again.`
    : 'What was sent stays sent, and importing the file again would send it twice.';
  const sending = sent === 0 ? noneSent(all) : `${someHave(sent, all)} been sent. ${afterSending}`;
  const points = [
    shared > 0 &&
      sent < all &&
      `A later file also had ${count(shared)} of these rows. Import it again to get back any that were not sent.`,
    rows_updated > 0 && `It updated ${countOf(rows_updated, 'earlier row')}. The old values do not come back.`,
    'Columns or a “No duplicates” rule that came with it go too, unless they are still needed.',
  ];
  ask({
    title: `Undo the import of ${name}?`,
    consequence:
      all === 0 ? 'The sheet has no row that it added.' : `That deletes ${countOf(all, 'row')} for good. ${sending}`,
    points: points.filter((point) => point !== false),
    alternative:
      sent > 0 && sent < all ? { verb: `Delete the ${count(all - sent)} not sent`, act: deleteUnsent } : undefined,
    verb: all === 0 ? 'Undo import' : `Delete ${countOf(all, 'row')}`,
    act: undo,
  });
}
