/** An edit of one row by its user. */
import { refuseIfAny, RowgateError, show } from '../../plugin/errors';
import { own, type Values } from '../../plugin/values';
import { abandonIndex } from '../adding/build-index';
import { digestIn, digestsIn, entriesOf, findTaken, leaving, noValue, readyIndex } from '../adding/unique-values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row } from '../model';
import { measureRow, readRow } from '../row-input';
import { rowViews } from '../row-views';
import type { RowView } from '../views';
import { mendRows, type Mend } from './mend-rows';

const IN_FLIGHT = 'This row is being sent, so it was not changed. Edit it when its call has ended.';
const IN_BATCH =
  'This row is in a batch that may have arrived and must go again as it was, so it was not changed. ' +
  'Edit it when that call has ended.';

export async function editRow(context: Context, sheet: string, rowId: string, sent: Values): Promise<RowView> {
  checkSize(sent);
  await mendRows(context, sheet, [rowId], async (chain, row, isInFlight) => {
    const { inputs: given, errors } = readRow(chain, sent);
    refuseIfAny(errors);
    const inputs = { ...row.inputs, ...given };
    checkSize(inputs);
    if (row.status === 'running' && row.sentInBatch) throw new RowgateError('conflict', IN_BATCH);
    if (isInFlight) throw new RowgateError('conflict', IN_FLIGHT);
    return { inputs, ...(await changingValue(context, chain, row, inputs)) };
  });
  const chain = await context.chain(sheet);
  const [view] = await rowViews(context, chain, await context.rows.read(sheet, [rowId]));
  if (!view) throw new RowgateError('not_found', `This sheet has no row ${show(rowId)}.`);
  return view;
}

function checkSize(inputs: Values): void {
  const { flaw } = measureRow(inputs);
  if (flaw) refuseIfAny([{ field: 'inputs', code: 'too_large', message: `With these inputs the row ${flaw}.` }]);
}

/** What the edit does to the index, if it changes the row's unique value. Throws if the row cannot have that value. */
async function changingValue(context: Context, chain: Chain, row: Row, inputs: Values): Promise<Partial<Mend>> {
  const sheet = chain.id;
  const changed = (chain.workflow.uniqueIndexes ?? []).filter(
    (index) => digestIn(index, inputs) !== digestIn(index, row.inputs),
  );
  // An index that is being built may have read the old value, so the request to make that column unique fails.
  for (const index of changed.filter(({ isReady }) => !isReady)) await abandonIndex(context, sheet, index);
  const index = readyIndex(chain.workflow);
  if (!index || !changed.includes(index)) return {};

  const digests = digestsIn(index, inputs);
  if (digests.length === 0) refuseIfAny([noValue(chain, index)]);
  const otherId = [...(await findTaken(context, sheet, index, digests)).values()].find((id) => id !== row.id);
  if (otherId) {
    const [other] = await context.rows.read(sheet, [otherId]);
    const [name, value] = [chain.column(index.slug)?.name, own(inputs, index.slug)];
    const whose = other ? `row ${other.value.seq}` : 'a row that was deleted';
    throw new RowgateError('conflict', `${show(name)} is unique, and ${show(value)} is taken by ${whose}.`);
  }
  const where = { sheet, index: index.id };
  return {
    guards: [['unique.isFreeFor', { ...where, digests, id: row.id }]],
    effects: [
      leaving(context, chain, index, row),
      ['unique.take', { ...where, entries: entriesOf(index, [{ id: row.id, inputs }]) }],
    ],
  };
}
