import { alwaysHolds } from '../../plugin/always-holds';
import { invalidValue, refuseIfAny } from '../../plugin/errors';
import { toText } from '../../plugin/values';
import { inSlices } from '../../timing/heavy-work';
import { Imports, isAmong } from '../adding/imports';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isInAll, matching, withSent, withStatus, type RowSet } from '../labels';
import { hasBeenSent, type Row, type RowRange, type Stored } from '../model';
import { WHOLE_SHEET, type Parts } from '../store/row-store';
import type { CellStatus, RowSelector, RowView } from '../views';
import { readCounted } from './counted';
import { createdAt, filtering, searching, type QuickTest, type SlowTest } from './row-tests';
import { accepted, walk } from './walk';

/** Whether a selector picks every row whatever the sheet holds, as the empty fields of a form do. */
export function isEmpty(selector: RowSelector): boolean {
  const { row_status = [], status_filters = [], filters = [], search = '' } = selector;
  const { row_ids, import_id, created_at, sent, counted } = selector;
  return (
    [row_ids, import_id, created_at, sent, counted].every((given) => given === undefined) &&
    row_status.length === 0 &&
    search.trim() === '' &&
    status_filters.every(({ is, is_not = [] }) => !is && is_not.length === 0) &&
    filters.every((filter) => alwaysHolds([{ conditions: [{ ...filter, values: filter.values?.map(toText) }] }]))
  );
}

/** The rows that a selector picks. The index answers for statuses; for the rest, the rows that it leaves are read. */
export class Selection {
  private readonly sets: RowSet[];
  /** The tests that need only a row's number. */
  private readonly numberTests: ((seq: number) => boolean)[] = [];
  private readonly tests: QuickTest[] = [];
  private readonly filters?: SlowTest;
  /** The rows that have passed the filters as they were read, and need not be judged a second time. */
  private readonly passed = new WeakSet<Row>();

  static async of(context: Context, chain: Chain, selector: RowSelector): Promise<Selection> {
    const { import_id, except_row_ids = [] } = selector;
    const stored = import_id === undefined ? undefined : await new Imports(context).get(chain.id, import_id);
    const except = new Set<number>();
    for await (const part of context.rows.parts(chain.id, except_row_ids)) {
      for (const { value } of part) except.add(value.seq);
    }
    return new Selection(context, chain, selector, except, stored?.value.spans);
  }

  private constructor(
    private readonly context: Context,
    private readonly chain: Chain,
    private readonly selector: RowSelector,
    except: Set<number>,
    private readonly ranges?: RowRange[],
  ) {
    const { row_status = [], status_filters = [], filters = [], created_at, search = '', sent, counted } = selector;
    refuseIfAny(
      status_filters
        .filter((filter) => !chain.steps.some((step) => step.id === filter.action_instance_id))
        .map((filter) => invalidValue('status_filters', 'about steps of this chain', filter.action_instance_id)),
    );
    this.sets = matching(status_filters);
    if (row_status.length > 0) this.sets.push(withStatus(...row_status));
    if (sent !== undefined) this.sets.push(withSent(sent));
    if (except.size > 0) this.numberTests.push((seq) => !except.has(seq));
    if (counted !== undefined) {
      const { has, range } = readCounted(counted);
      this.numberTests.push(has);
      this.ranges ??= [range];
    }
    if (created_at) this.tests.push(createdAt(created_at));
    if (filters.length > 0) this.filters = filtering(chain, filters);
    if (search.trim() !== '') this.tests.push(searching(chain, search.trim()));
  }

  fitsStatuses(row: Row): boolean {
    return isInAll(this.sets, row);
  }

  /** Whether a row that was picked still is. It may have changed since. */
  stillHas(row: Row): boolean | Promise<boolean> {
    return this.fitsStatuses(row) && (this.passed.has(row) || this.passesTests(row));
  }

  /** Whether the statuses that a view shows fit. */
  shows({ row_status, sent, cells }: RowView): boolean {
    const { selector } = this;
    const fitsCells = (selector.status_filters ?? []).every(({ action_instance_id, is, is_not }) => {
      const isIt = (status: CellStatus) => status === cells[action_instance_id]?.status;
      return (!is || is.some(isIt)) && !is_not?.some(isIt);
    });
    const fitsRow = !selector.row_status?.length || selector.row_status.includes(row_status);
    return fitsCells && fitsRow && (selector.sent ?? sent) === sent;
  }

  async page(offset: number, count: number, signal?: AbortSignal): Promise<{ total: number; rows: Stored<Row>[] }> {
    const [store, sheet] = [this.context.rows, this.chain.id];
    if (this.selector.row_ids) {
      const ids = await this.idsAmong(this.selector.row_ids, signal);
      return { total: ids.length, rows: await store.read(sheet, ids.slice(offset, offset + count)) };
    }
    if (!this.readsRows && this.numberTests.length === 0 && !this.ranges)
      return store.page(sheet, offset, count, this.sets);

    const rows: Stored<Row>[] = [];
    let total = 0;
    for await (const part of this.parts('first', signal)) {
      for (const row of part) if (total++ >= offset && rows.length < count) rows.push(row);
    }
    return { total, rows };
  }

  /** The rows' numbers, in order, and how many of the rows have been sent. */
  async count(signal?: AbortSignal): Promise<{ numbers: number[]; sent: number }> {
    if (!this.readsRows && !this.selector.row_ids) {
      const numbers = await this.numbersIn(this.sets, signal);
      const found = new Set(numbers);
      const sent = await this.numbersIn([...this.sets, withSent(true)], signal);
      return { numbers, sent: sent.filter((seq) => found.has(seq)).length };
    }
    const counted = { numbers: [] as number[], sent: 0 };
    for await (const part of this.parts('first', signal)) {
      counted.numbers.push(...part.map(({ value }) => value.seq));
      counted.sent += part.filter(({ value }) => hasBeenSent(value)).length;
    }
    return counted;
  }

  async *parts(from: 'first' | 'last', signal?: AbortSignal): Parts {
    const { context, chain, sets, ranges } = this;
    if (!this.selector.row_ids) {
      const accepts = (row: Row) => this.passesTests(row, signal);
      yield* walk(context, chain.id, from, { sets, ranges, accepts, signal });
      return;
    }
    const ids = await this.idsAmong(this.selector.row_ids, signal);
    yield* context.rows.parts(chain.id, from === 'first' ? ids : ids.reverse());
  }

  private get readsRows(): boolean {
    return this.tests.length > 0 || this.filters !== undefined;
  }

  private async numbersIn(sets: RowSet[], signal?: AbortSignal): Promise<number[]> {
    const numbers: number[] = [];
    for (const range of this.ranges ?? [WHOLE_SHEET]) {
      for await (const part of this.context.rows.numbers(this.chain.id, sets, range)) {
        signal?.throwIfAborted();
        numbers.push(...part.filter((seq) => this.numberTests.every((test) => test(seq))));
      }
    }
    return numbers;
  }

  private passesTests(row: Row, signal?: AbortSignal): boolean | Promise<boolean> {
    if (!this.numberTests.every((test) => test(row.seq)) || !this.tests.every((test) => test(row))) return false;
    if (!this.filters) return true;
    return Promise.resolve(inSlices(this.filters(row), signal)).then((passes) => {
      if (passes) this.passed.add(row);
      return passes;
    });
  }

  /** Each once, in the order added. */
  private async idsAmong(rowIds: string[], signal?: AbortSignal): Promise<string[]> {
    const { ranges } = this;
    const isPicked = (row: Row) =>
      (!ranges || isAmong(ranges, row.seq)) && this.fitsStatuses(row) && this.passesTests(row, signal);
    return this.context.rows.inOrder(this.chain.id, rowIds, (part) => accepted(part, isPicked));
  }
}
