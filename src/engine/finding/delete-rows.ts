import { leaving } from '../adding/unique-values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { asReleased, isAsSaved, limiterOf } from '../in-flight';
import type { Row } from '../model';
import { baselineOf, deletion } from '../store/records';
import type { Parts } from '../store/row-store';
import type { DeleteRequest } from '../views';
import { Selection } from './selection';

interface Deletion {
  /** Asked of each row as it stands, also if it has changed since `parts` gave it. */
  isToGo: (row: Row) => boolean | Promise<boolean>;
  /** Whether a row is to stay if its limiter turns out to have released it. */
  staysIfReleased?: (row: Row) => boolean;
  /** Unless this is given, those of the rows that have been sent stay taken. */
  keepsUniqueValues?: boolean;
}

/** Gives how many rows it deleted. */
export function deleteRows(context: Context, chain: Chain, parts: Parts, how: Deletion): Promise<number> {
  return context.rows.update(chain.id, parts, async (stored) => {
    const row = stored.value;
    if (!(await how.isToGo(row))) return undefined;
    const indexes = chain.workflow.uniqueIndexes ?? [];
    const effects = indexes.map((index) => leaving(context, chain, index, row, how.keepsUniqueValues));
    const limiter = limiterOf(chain, row);
    if (limiter) effects.push(context.gateOf(limiter).cancel(chain.keyOf(limiter.id), row.id));
    const guard = limiter && how.staysIfReleased?.(row) ? isAsSaved(context, chain, row) : undefined;
    return deletion(chain.id, row, baselineOf(stored), { guard, effects });
  });
}

/** From the back, so that a limiter does not meanwhile release rows about to go, and rows added meanwhile stay. */
export async function deleteSelected(context: Context, sheet: string, request: DeleteRequest): Promise<number> {
  const chain = await context.chain(sheet);
  const selection = await Selection.of(context, chain, request);
  return deleteRows(context, chain, selection.parts('last'), {
    isToGo: (row) => selection.stillHas(row),
    staysIfReleased: (row) => !selection.fitsStatuses(asReleased(chain, row)),
    keepsUniqueValues: request.keep_unique,
  });
}
