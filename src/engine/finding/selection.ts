import { alwaysHolds } from '../../plugin/always-holds';
import { invalidValue, refuseIfAny } from '../../plugin/errors';
import { toText } from '../../plugin/values';
import { inSlices } from '../../timing/heavy-work';
import { Imports } from '../adding/imports';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isInAll, matching, withStatus, type RowSet } from '../labels';
import type { Row, RowRange, Stored } from '../model';
import type { Parts } from '../store/row-store';
import type { RowSelector } from '../views';
import { createdAt, filtering, searching, type QuickTest, type SlowTest } from './row-tests';
import { accepted, walk } from './walk';

/** Whether a selector picks every row whatever the sheet holds, as the empty fields of a form do. */
export function isEmpty(selector: RowSelector): boolean {
  const { row_ids, import_id, created_at, row_status = [], status_filters = [], filters = [], search = '' } = selector;
  return (
    [row_ids, import_id, created_at].every((given) => given === undefined) &&
    row_status.length === 0 &&
    search.trim() === '' &&
    status_filters.every(({ is, is_not = [] }) => !is && is_not.length === 0) &&
    filters.every((filter) => alwaysHolds([{ conditions: [{ ...filter, values: filter.values?.map(toText) }] }]))
  );
}

/** The rows that a selector picks. The index answers for statuses; for the rest, the rows that it leaves are read. */
export class Selection {
  private readonly sets: RowSet[];
  private readonly tests: QuickTest[] = [];
  private readonly filters?: SlowTest;
  private readonly rowIds?: string[];

  static async of(context: Context, chain: Chain, selector: RowSelector): Promise<Selection> {
    const { import_id } = selector;
    const stored = import_id === undefined ? undefined : await new Imports(context).get(chain.id, import_id);
    return new Selection(context, chain, selector, stored?.value.spans);
  }

  private constructor(
    private readonly context: Context,
    private readonly chain: Chain,
    { row_ids, row_status = [], status_filters = [], filters = [], created_at, search = '' }: RowSelector,
    private readonly ranges?: RowRange[],
  ) {
    refuseIfAny(
      status_filters
        .filter((filter) => !chain.steps.some((step) => step.id === filter.action_instance_id))
        .map((filter) => invalidValue('status_filters', 'about steps of this chain', filter.action_instance_id)),
    );
    this.rowIds = row_ids;
    this.sets = [...matching(status_filters), ...(row_status.length > 0 ? [withStatus(...row_status)] : [])];
    if (created_at) this.tests.push(createdAt(created_at));
    if (filters.length > 0) this.filters = filtering(chain, filters);
    if (search.trim() !== '') this.tests.push(searching(chain, search.trim()));
  }

  /** Whether a row that was picked, and has changed since, still is. Only its statuses can change. */
  stillHas(row: Row): boolean {
    return isInAll(this.sets, row);
  }

  async page(offset: number, count: number, signal?: AbortSignal): Promise<{ total: number; rows: Stored<Row>[] }> {
    const [store, sheet] = [this.context.rows, this.chain.id];
    if (this.rowIds) {
      const ids = await this.idsAmong(this.rowIds, signal);
      return { total: ids.length, rows: await store.read(sheet, ids.slice(offset, offset + count)) };
    }
    if (this.tests.length === 0 && !this.filters && !this.ranges) return store.page(sheet, offset, count, this.sets);

    const rows: Stored<Row>[] = [];
    let total = 0;
    for await (const part of this.walk('first', signal)) {
      for (const row of part) if (total++ >= offset && rows.length < count) rows.push(row);
    }
    return { total, rows };
  }

  async *fromLast(): Parts {
    yield* this.rowIds
      ? this.context.rows.parts(this.chain.id, (await this.idsAmong(this.rowIds)).reverse())
      : this.walk('last');
  }

  private walk(from: 'first' | 'last', signal?: AbortSignal): Parts {
    const { context, chain, sets, ranges } = this;
    return walk(context, chain.id, from, { sets, ranges, accepts: (row) => this.passesTests(row, signal), signal });
  }

  private passesTests(row: Row, signal?: AbortSignal): boolean | Promise<boolean> {
    return this.tests.every((test) => test(row)) && (!this.filters || inSlices(this.filters(row), signal));
  }

  /** Each once, in the order added. */
  private async idsAmong(rowIds: string[], signal?: AbortSignal): Promise<string[]> {
    const isInRanges = ({ seq }: Row) =>
      this.ranges?.some((range) => seq >= range.firstSeq && seq <= range.lastSeq) ?? true;
    const isPicked = (row: Row) => isInRanges(row) && this.stillHas(row) && this.passesTests(row, signal);
    return this.context.rows.inOrder(this.chain.id, rowIds, (part) => accepted(part, isPicked));
  }
}
