import { randomUUID } from 'node:crypto';
import type { Problem } from '../../plugin/errors';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, UniqueIndex } from '../model';
import { readRow } from '../row-input';
import { digestIn, digestsIn, findTaken, noValue, readyIndex } from './unique-values';

/** `place` is a row's place among those that were sent. */
export type NewRow = Pick<Row, 'id' | 'inputs'> & { place: number };

export interface Sorted {
  fresh: NewRow[];
  rejected: { place: number; errors: Problem[] }[];
  /** Left out if no column is unique. */
  duplicates?: (NewRow & { firstId: string })[];
}

/** Tells the rows to add from those that are rejected, and those that the sheet has already. */
export async function sortRows(context: Context, chain: Chain, sent: unknown[]): Promise<Sorted> {
  const index = readyIndex(chain.workflow);
  const good: NewRow[] = [];
  const rejected: Sorted['rejected'] = [];
  for (const [place, row] of sent.entries()) {
    const { inputs, errors } = readRow(chain, row);
    if (index && errors.length === 0 && !digestIn(index, inputs)) errors.push(noValue(chain, index));
    if (errors.length > 0) rejected.push({ place, errors });
    else good.push({ id: randomUUID(), inputs, place });
  }
  if (!index) return { fresh: good, rejected };

  const firstIds = await firstWithSameValue(context, chain.id, index, good);
  return {
    fresh: good.filter(({ id }) => !firstIds.has(id)),
    rejected,
    duplicates: good.flatMap((row) => {
      const firstId = firstIds.get(row.id);
      return firstId ? [{ ...row, firstId }] : [];
    }),
  };
}

/** By the id of each row that repeats a value, the row that had it first: a stored one, or an earlier one of these. */
export async function firstWithSameValue(context: Context, sheet: string, index: UniqueIndex, rows: NewRow[]) {
  const digests = rows.map(({ inputs }) => digestsIn(index, inputs));
  const taken = await findTaken(context, sheet, index, digests.flat());
  const firstIds = new Map<string, string>();
  for (const [place, { id }] of rows.entries()) {
    const own = digests[place]!;
    const firstId = own.map((digest) => taken.get(digest)).find(Boolean);
    if (firstId) firstIds.set(id, firstId);
    else for (const digest of own) taken.set(digest, id);
  }
  return firstIds;
}
