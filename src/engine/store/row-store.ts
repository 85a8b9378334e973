import { asList, rowsRefused, type TextProgram } from '../../store/store';
import { labelsOf, type Counts, type RowSet } from '../labels';
import type { Row, RowRange, Stored } from '../model';
import { decodeRow, encodeRow, newRev, type Change, type CommitResult, type Consequences } from './records';

/** With `BYTES_PER_SCRIPT`, keeps each script to a few milliseconds. */
export const ROWS_PER_SCRIPT = 100;
/** A script takes rows until it has this much, so one row at least. layout.lua has the same bound for replies. */
const BYTES_PER_SCRIPT = 500_000;
const NUMBERS_PER_SCRIPT = 2000;

export const WHOLE_SHEET: RowRange = { firstSeq: 1, lastSeq: Number.MAX_SAFE_INTEGER - 1 };

type Window = { count: number } & ({ offset: number } | { afterSeq: number } | { beforeSeq: number });

/** Rows, a script's worth at a time. Each part is read after the one before was handled. */
export type Parts = AsyncIterable<Stored<Row>[]>;

/** A sheet at the moment when a run began: how often it had been stopped, and the number of its last row. */
export interface Run {
  sheet: string;
  stops: number;
  lastSeq: number;
}

/** The operations of sheets.lua and select.lua on rows. */
export class RowStore {
  constructor(private readonly call: TextProgram) {}

  async reserve(sheet: string, count: number, bytes: number): Promise<{ now: number; firstSeq: number }> {
    type Reply = { now: number; lastSeq: number } | { refused: string };
    const { result } = await this.call<Reply>('rows.reserve', { sheet, count, bytes });
    if ('refused' in result) throw rowsRefused(result.refused);
    return { now: result.now, firstSeq: result.lastSeq - count + 1 };
  }

  /**
   * Stores all the groups or none. A group's rows have the same labels, and numbers that follow each other.
   * False if the workflow is gone, or the guard fails.
   */
  async add(sheet: string, rowGroups: Row[][], also?: Pick<Consequences, 'guard' | 'effects'>): Promise<boolean> {
    const groups = rowGroups.flatMap((rows) =>
      rows.slice(0, 1).map((first) => ({
        labels: labelsOf(first),
        isRunning: first.status === 'running',
        firstSeq: first.seq,
        ids: rows.map(({ id }) => id),
      })),
    );
    const rev = newRev();
    const records = rowGroups.flatMap((rows) => rows.map((row) => encodeRow(row, rev)));
    return (await this.call<boolean>('rows.add', { sheet, groups, ...also }, records)).result;
  }

  /**
   * Commits as many of the changes as fit in one script, from the first, and gives their results.
   * Gives none, with nothing changed, if they start a run that has been stopped since.
   */
  async commit(all: Change[], run?: Run): Promise<CommitResult[]> {
    const [changes, records]: [object[], string[]] = [[], []];
    let bytes = 0;
    for (const { row, ...change } of all.slice(0, ROWS_PER_SCRIPT)) {
      const record = row && change.rev ? encodeRow(row, change.rev) : '';
      changes.push(change);
      records.push(record);
      if ((bytes += record.length) >= BYTES_PER_SCRIPT) break;
    }
    return asList((await this.call<CommitResult[]>('rows.commit', { changes, run }, records)).result);
  }

  /** The rows that exist, in the order of the ids. */
  async *parts(sheet: string, rowIds: string[]): Parts {
    for (let from = 0; from < rowIds.length;) {
      const ids = rowIds.slice(from, from + ROWS_PER_SCRIPT);
      const { result: read, texts } = await this.call<number>('rows.read', { sheet, ids });
      from += read;
      yield texts.map(decodeRow);
    }
  }

  async read(sheet: string, rowIds: string[]): Promise<Stored<Row>[]> {
    const rows = [];
    for await (const part of this.parts(sheet, rowIds)) rows.push(...part);
    return rows;
  }

  /** The ids of the rows that exist and are accepted, each once, in the order added. */
  async inOrder(
    sheet: string,
    rowIds: string[],
    accept?: (part: Stored<Row>[]) => Stored<Row>[] | Promise<Stored<Row>[]>,
  ): Promise<string[]> {
    const found: { id: string; seq: number }[] = [];
    for await (const part of this.parts(sheet, [...new Set(rowIds)])) {
      for (const { value } of (await accept?.(part)) ?? part) found.push({ id: value.id, seq: value.seq });
    }
    return found.sort((a, b) => a.seq - b.seq).map(({ id }) => id);
  }

  async counts(sheet: string): Promise<Counts> {
    return (await this.call<Counts>('rows.count', { sheet })).result;
  }

  /** Of the rows that are in all the sets, in the order added. */
  async page(sheet: string, offset: number, count: number, sets: RowSet[] = []) {
    const { total, rows, unreadIds } = await this.select(sheet, { offset, count }, sets);
    return { total, rows: [...rows, ...(await this.read(sheet, unreadIds))] };
  }

  /** Walks the rows that are in all the sets, from one end. */
  async *scan(
    sheet: string,
    from: 'first' | 'last',
    sets: RowSet[] = [],
    { range = WHOLE_SHEET, count = ROWS_PER_SCRIPT } = {},
  ): AsyncGenerator<Stored<Row>[], void> {
    for (let seq = from === 'first' ? range.firstSeq - 1 : range.lastSeq + 1; ;) {
      const cursor = from === 'first' ? { afterSeq: seq } : { beforeSeq: seq };
      const { rows: read } = await this.select(sheet, { count, ...cursor }, sets);
      const rows = read.filter(({ value }) => value.seq >= range.firstSeq && value.seq <= range.lastSeq);
      const edge = rows.at(-1);
      if (!edge) return;
      seq = edge.value.seq;
      yield rows;
    }
  }

  /** The numbers of the rows that are in all the sets, in order. Only the index is read. */
  async *numbers(sheet: string, sets: RowSet[], { firstSeq, lastSeq } = WHOLE_SHEET): AsyncGenerator<number[], void> {
    for (let afterSeq = firstSeq - 1; afterSeq < lastSeq;) {
      const count = Math.min(NUMBERS_PER_SCRIPT, lastSeq - afterSeq);
      const { result } = await this.call<string[]>('rows.select', { sheet, sets, count, afterSeq, numbersOnly: true });
      const numbers = asList(result).map(Number);
      yield numbers.filter((seq) => seq <= lastSeq);
      afterSeq = numbers[count - 1] ?? lastSeq;
    }
  }

  /** Changes rows, reading again any that changed meanwhile. Gives how many it changed. */
  async update(
    sheet: string,
    parts: Parts,
    changeOf: (stored: Stored<Row>) => Change | undefined | Promise<Change | undefined>,
    run?: Run,
  ): Promise<number> {
    let changed = 0;
    for await (let rows of parts) {
      while (rows.length > 0) {
        const changes = (await Promise.all(rows.map(async (row) => changeOf(row)))).filter((change) => !!change);
        const missed = new Map<string, string>();
        while (changes.length > 0) {
          const results = await this.commit(changes, run);
          if (results.length === 0) return changed;
          changes.splice(0, results.length).forEach(({ id, from }, index) => {
            if (results[index] === 'made') changed++;
            else missed.set(id, from);
          });
        }
        // A row that is unchanged was turned down by its guard, and would be again.
        rows = (await this.read(sheet, [...missed.keys()])).filter(({ rev, value }) => rev !== missed.get(value.id));
      }
    }
    return changed;
  }

  private async select(sheet: string, window: Window, sets: RowSet[]) {
    type Reply = { ids: string[]; total: number; read: number };
    const { result, texts } = await this.call<Reply>('rows.select', { sheet, sets, ...window });
    return { total: result.total, rows: texts.map(decodeRow), unreadIds: asList(result.ids).slice(result.read) };
  }
}
