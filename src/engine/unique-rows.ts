import { RowgateError } from '../plugin/errors';
import type { Effect } from '../store/store';
import type { OnRepeats } from './adding/build-index';
import { furthestOf, progressOf } from './adding/furthest';
import { digestIn, entriesOf, findTaken, readyIndex } from './adding/unique-values';
import type { Chain } from './chain';
import type { Context } from './context';
import { deleteRows } from './finding/delete-rows';
import { walk } from './finding/walk';
import { hasBeenSent, stopped, type Row, type UniqueIndex } from './model';
import type { Parts } from './store/row-store';

const isThrough = ({ status }: Row) => status === 'complete' || status === 'has_failures';

/** Stopping drops the cell of a call that was cut off, so the row must note that this may have arrived. */
const asTakenOver = (row: Row): Row =>
  isThrough(row) ? row : { ...stopped(row), wasSent: hasBeenSent(row) || undefined };

/**
 * The rows of a sheet that has a unique column, by their values. Where rows come together that have one value, the
 * first of those that have come furthest stands for it, so that nobody who was reached is sent again.
 */
export class UniqueRows {
  constructor(private readonly context: Context) {}

  /** The ids of the rows with these values, in their order, each given as its `valueDigest`. */
  async idsOf(workflowId: string, digests: string[]): Promise<string[]> {
    const { index } = await this.indexed(workflowId);
    return [...(await findTaken(this.context, workflowId, index, digests)).values()];
  }

  /** Any sheet's rows, as `takeOver` takes them. */
  stored(workflowId: string): Parts {
    return walk(this.context, workflowId, 'first');
  }

  /**
   * Copies another sheet's rows with their ids and results, so that a call which repeats keeps its id.
   * No engine may be at work on either.
   */
  async takeOver(workflowId: string, parts: Parts): Promise<void> {
    const { rows } = this.context;
    const { chain, index } = await this.indexed(workflowId);
    for await (const part of parts) {
      const theirs = part.map(({ value }) => asTakenOver(value));
      const fresh = await this.makeRoomFor(chain, index, theirs);
      const { firstSeq } = await rows.reserve(workflowId, fresh.length, JSON.stringify(fresh).length);
      const groups = fresh.map((row, place) => [{ ...row, seq: firstSeq + place }]);
      const taking: Effect = ['unique.take', { sheet: workflowId, index: index.id, entries: entriesOf(index, fresh) }];
      await rows.add(workflowId, groups, { effects: [taking] });
    }
  }

  /** For making a column unique over values that repeat, with no engine at work. Unfinished repeats are deleted. */
  settlingRepeats(sheet: string): OnRepeats {
    const { context } = this;
    return async (repeats, _, index) => {
      const chain = await context.chain(sheet);
      const standing = await this.makeRoomFor(chain, index, repeats);
      await context.call('unique.take', { sheet, index: index.id, entries: entriesOf(index, standing) });
      const ids = repeats.filter((row) => !standing.includes(row)).map(({ id }) => id);
      await deleteRows(context, chain, context.rows.parts(sheet, ids), {
        isToGo: (row) => !isThrough(row),
        keepsUniqueValues: false,
      });
    };
  }

  /** Deletes the rows in the index that one of these has overtaken. Gives those that are now to stand for a value. */
  private async makeRoomFor(chain: Chain, index: UniqueIndex, rows: Row[]): Promise<Row[]> {
    const { context } = this;
    const furthest = furthestOf(index, rows);
    const find = () => findTaken(context, chain.id, index, [...furthest.keys()]);
    await deleteRows(context, chain, context.rows.parts(chain.id, [...(await find()).values()]), {
      isToGo: (row) => progressOf(furthest.get(digestIn(index, row.inputs)) ?? row) > progressOf(row),
      keepsUniqueValues: false,
    });
    for (const digest of (await find()).keys()) furthest.delete(digest);
    return [...furthest.values()];
  }

  private async indexed(workflowId: string) {
    const chain = await this.context.chain(workflowId);
    const index = readyIndex(chain.workflow);
    if (!index) throw new RowgateError('not_found', 'This sheet has no unique input.');
    return { chain, index };
  }
}
