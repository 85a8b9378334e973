/** Puts rows together in one request. */
import { RowgateError } from '../../src/plugin/errors';
import { resolveText, type Lookup } from '../../src/plugin/references';
import { plainId } from './batch-lists';
import type { HttpInputs } from './inputs';

const withIndex =
  (lookup: Lookup, index: number): Lookup =>
  (reference) =>
    reference.source === 'batch' ? index : lookup(reference);

export function rowIdOf({ batch_row_id }: HttpInputs, lookup: Lookup, index: number): string {
  if (batch_row_id === undefined) return String(index);
  const id = plainId(resolveText(batch_row_id, withIndex(lookup, index)));
  if (id !== '') return id;
  throw new RowgateError('invalid_value', 'batch_row_id is empty for this row, so no result could be matched to it.');
}
