/** Compares a request's duplicates with the rows that have their unique values, and mends those as `on_duplicate` says. */
import { isDeepStrictEqual } from 'node:util';
import { own, toText, type Values } from '../../plugin/values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { wasFiltered } from '../mending/conditions';
import { mendRows, type Mend } from '../mending/mend-rows';
import { hasBeenSent, type Row, type RowRange, type UniqueIndex } from '../model';
import { measureRow } from '../row-input';
import { hasUnknownOutcome } from '../step-again';
import type { DuplicateView, ImportBatch, OnDuplicate, Standing } from '../views';
import { Imports, isAmong } from './imports';
import type { NewRow, Sorted } from './sort-rows';
import { digestIn, readyIndex } from './unique-values';

/** `place` is its place among the rows that were sent. A flag that is left out is false. */
export type Duplicate = { place: number; row_id: string } & Partial<
  Pick<DuplicateView, 'differs' | 'updated' | 'standing'>
>;

/** The rows that take new values, and from where each then goes again. */
const TAKERS: Record<OnDuplicate, Partial<Record<Standing, NonNullable<Mend['again']>['from'] | 'stays'>>> = {
  skip: {},
  update: { waiting: 'stays', failed: 'its end', filtered: 'its end', complete: 'stays' },
  resend: { waiting: 'stays', failed: 'its end', filtered: 'its end', complete: 'the start', sent: 'the start' },
};

/** Whether a finished row that takes new values has calls to make again. */
export const goesAgain = (onDuplicate: OnDuplicate, standing: Standing): boolean =>
  (TAKERS[onDuplicate][standing] ?? 'stays') !== 'stays';

function standingOf(chain: Chain, row: Row, isInFlight: boolean): Standing {
  if (isInFlight) return 'in_flight';
  if (row.status === 'complete') return hasBeenSent(row) ? 'sent' : wasFiltered(chain, row) ? 'filtered' : 'complete';
  if (hasUnknownOutcome(row) || row.sentInBatch) return 'may_have_arrived';
  if (row.status === 'has_failures') return 'failed';
  // Such a call is made again under the id that it had. With other values the destination would take it for a new one.
  return Object.keys(row.failedRequests ?? {}).length > 0 ? 'may_have_arrived' : 'waiting';
}

/**
 * A file gives as text what an API client gives as a number, so values are compared as text. Another spelling of the
 * unique value counts only for a row that has failed, where it may be the mend.
 */
function differs(index: UniqueIndex, row: Pick<Row, 'inputs'> & Partial<Row>, inputs: Values): boolean {
  return Object.entries(inputs).some(([slug, value]) => {
    if (slug === index.slug && row.status !== 'has_failures') return false;
    const stored = own(row.inputs, slug);
    return toText(stored) !== toText(value) && !isDeepStrictEqual(stored, value);
  });
}

/** For one request. That may be tried several times, and what an earlier try has mended stays mended. */
export class KnownRows {
  private readonly updated = new Map<number, Duplicate>();
  private readonly startedIds = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly sheet: string,
    private readonly request: { on_duplicate?: OnDuplicate; dry_run?: boolean; import?: ImportBatch },
    private readonly rowsToStart: number,
  ) {}

  get started(): number {
    return this.startedIds.size;
  }

  get leftToStart(): number {
    return this.rowsToStart - this.started;
  }

  /** `ownRows` are those that the import has added so far. `met` has the numbers of the other rows that were found. */
  async meet(chain: Chain, fresh: NewRow[], sent: Sorted['duplicates'], ownRows: RowRange[] = []) {
    const index = readyIndex(chain.workflow);
    if (!index || !sent) return { duplicates: undefined, met: [] };
    const firstByValue = new Map(fresh.map((row) => [digestIn(index, row.inputs), row]));
    const duplicates = new Map<number, Duplicate>();
    const firstsById = new Map<string, NewRow[]>();
    for (const row of sent) {
      const { place, inputs, firstId: row_id } = row;
      const digest = digestIn(index, inputs);
      const first = firstByValue.get(digest);
      const isOther = first && differs(index, first, inputs);
      duplicates.set(place, { place, row_id, standing: first ? 'repeat' : 'gone', differs: isOther ?? false });
      if (first) continue;
      firstByValue.set(digest, row);
      firstsById.set(row_id, [...(firstsById.get(row_id) ?? []), row]);
    }

    const found = new Map<number, { row: NewRow; duplicate: Duplicate }>();
    for await (const part of this.context.rows.parts(this.sheet, [...firstsById.keys()])) {
      for (const { value } of part) {
        const digest = digestIn(index, value.inputs);
        const row = firstsById.get(value.id)?.find(({ inputs }) => digestIn(index, inputs) === digest);
        if (!row) continue;
        const duplicate = { place: row.place, row_id: value.id, differs: differs(index, value, row.inputs) };
        duplicates.set(row.place, duplicate);
        found.set(value.seq, { row, duplicate });
      }
    }
    for (const seq of await this.inEarlierBatches([...found.keys()], ownRows)) {
      found.get(seq)!.duplicate.standing = 'repeat';
      found.delete(seq);
    }
    await this.mend(
      index,
      [...found.values()].filter(({ duplicate }) => duplicate.differs),
    );
    return { duplicates: [...new Map([...duplicates, ...this.updated]).values()], met: [...found.keys()] };
  }

  private async inEarlierBatches(seqs: number[], ownRows: RowRange[]): Promise<Set<number>> {
    const { import: batch, dry_run } = this.request;
    if (!batch || batch.offset === 0 || dry_run) return new Set();
    const met = await new Imports(this.context).met(this.sheet, batch.import_id, seqs);
    return new Set([...met, ...seqs.filter((seq) => isAmong(ownRows, seq))]);
  }

  private async mend(index: UniqueIndex, differing: { row: NewRow; duplicate: Duplicate }[]): Promise<void> {
    const { on_duplicate = 'skip', dry_run } = this.request;
    const byId = new Map(differing.map((one) => [one.duplicate.row_id, one]));
    for (const { duplicate } of differing) duplicate.standing = 'gone';
    const mended = await mendRows(this.context, this.sheet, [...byId.keys()], (chain, stored, isInFlight) => {
      const { row, duplicate } = byId.get(stored.id)!;
      this.startedIds.delete(stored.id);
      const hasValue = digestIn(index, stored.inputs) === digestIn(index, row.inputs);
      duplicate.standing = hasValue ? standingOf(chain, stored, isInFlight) : 'gone';
      // A request that came at the same time may have given the row these values already.
      duplicate.differs = hasValue && differs(index, stored, row.inputs);
      const from = duplicate.differs && TAKERS[on_duplicate][duplicate.standing];
      const inputs = { ...stored.inputs, ...row.inputs };
      if (!from || measureRow(inputs).flaw) return undefined;
      const again = from === 'stays' ? undefined : { from, startsNow: this.leftToStart > 0 };
      if (again?.startsNow) this.startedIds.add(stored.id);
      if (!dry_run) return { inputs, again };
      duplicate.updated = true;
      return undefined;
    });
    for (const [id, { duplicate }] of byId) {
      if (mended.has(id)) this.updated.set(duplicate.place, { ...duplicate, updated: true });
    }
  }
}
