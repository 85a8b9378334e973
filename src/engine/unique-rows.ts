import { RowgateError } from '../plugin/errors';
import type { Effect } from '../store/store';
import type { OnRepeats } from './adding/build-index';
import { digestIn, entriesOf, findTaken, readyIndex } from './adding/unique-values';
import type { Chain } from './chain';
import type { Context } from './context';
import { deleteRows } from './finding/delete-rows';
import { walk } from './finding/walk';
import { stopped, type Row, type UniqueIndex } from './model';
import type { Parts } from './store/row-store';

const PROGRESS: Record<Row['status'], number> = { pending: 0, running: 0, has_failures: 1, complete: 2 };
const progressOf = (row?: Row) => (row ? PROGRESS[row.status] : 0);
const isThrough = (row: Row) => progressOf(row) > 0;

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
      const theirs = part.map(({ value }) => (isThrough(value) ? value : stopped(value)));
      const fresh = await this.makeRoomFor(chain, index, theirs);
      const { firstSeq } = await rows.reserve(workflowId, fresh.length, JSON.stringify(fresh).length);
      const groups = fresh.map((row, place) => [{ ...row, seq: firstSeq + place }]);
      const taking: Effect = ['unique.take', { sheet: workflowId, index: index.id, entries: entriesOf(index, fresh) }];
      await rows.add(workflowId, groups, { effects: [taking] });
    }
  }

  /** For making a column unique over values that repeat, with no engine at work. Unsent repeats are deleted. */
  settlingRepeats(sheet: string): OnRepeats {
    const { context } = this;
    return async (repeats, _, index) => {
      const chain = await context.chain(sheet);
      const entries = entriesOf(index, await this.makeRoomFor(chain, index, repeats));
      await context.call('unique.take', { sheet, index: index.id, entries });
      const ids = repeats.map(({ id }) => id);
      await deleteRows(context, chain, context.rows.parts(sheet, ids), {
        isToGo: (row) => !isThrough(row),
        keepsUniqueValues: false,
      });
    };
  }

  /** Deletes the rows in the index that one of these has overtaken. Gives those that are now to stand for a value. */
  private async makeRoomFor(chain: Chain, index: UniqueIndex, rows: Row[]): Promise<Row[]> {
    const { context } = this;
    const furthest = new Map<string | undefined, Row>();
    for (const row of rows) {
      const digest = digestIn(index, row.inputs);
      if (digest && (!furthest.has(digest) || progressOf(row) > progressOf(furthest.get(digest)))) {
        furthest.set(digest, row);
      }
    }
    const find = () => findTaken(context, chain.id, index, [...furthest.keys()]);
    await deleteRows(context, chain, context.rows.parts(chain.id, [...(await find()).values()]), {
      isToGo: (row) => progressOf(furthest.get(digestIn(index, row.inputs))) > progressOf(row),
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
