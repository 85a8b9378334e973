/** Sends a file's rows to the sheet in batches: first as a dry run that finds the known ones, then for real. */
import type { AddedRows, Column, ColumnView, ImportView, LeftOutRow, OnDuplicate, Standing } from '../../engine/views';
import type { Values } from '../../plugin/values';
import type { SheetApi } from '../api';
import { findColumn, type ReadFile } from './import-file';

const MAX_NAME_LENGTH = 200;
const MAX_BATCH_ROWS = 1000;
/** A character takes three bytes at most, so this stays under the 10 MiB that a request may hold. */
const MAX_BATCH_LENGTH = 3_000_000;

/** Fixed before anything changes, so that a second try still tells Undo which columns the file brought. */
export interface ImportPlan {
  file: ReadFile;
  importId: string;
  /** The sheet's name for each of the file's columns. */
  sheetNames: Map<string, string>;
  newColumns: Column[];
  /** The column that has no duplicates from this import on. */
  madeUnique?: string;
}

/** The user's answer about rows that the sheet knows. */
export interface KnownRowsChoice {
  on_duplicate?: OnDuplicate;
  skip_same?: boolean;
}

export function planImport(file: ReadFile, importId: string, columns: ColumnView[], uniqueName?: string): ImportPlan {
  const types = [...file.columnTypes];
  const sheetNames = new Map(types.map(([name]) => [name, findColumn(columns, name)?.name ?? name]));
  const newColumns = types
    .filter(([name]) => !findColumn(columns, name))
    .map(([name, type]) => ({ name, type, ...(name === uniqueName && { unique: true }) }));
  return { file, importId, sheetNames, newColumns, madeUnique: uniqueName && sheetNames.get(uniqueName) };
}

function* batchesFrom(offset: number, { file, importId, sheetNames, newColumns, madeUnique }: ImportPlan) {
  while (offset < file.rows.length) {
    const rows: Values[] = [];
    let length = 0;
    for (const { values } of file.rows.slice(offset, offset + MAX_BATCH_ROWS)) {
      const row = Object.fromEntries(Object.entries(values).map(([name, value]) => [sheetNames.get(name)!, value]));
      length += JSON.stringify(row).length;
      if (length > MAX_BATCH_LENGTH) break;
      rows.push(row);
    }
    yield {
      rows,
      import: {
        import_id: importId,
        name: file.name.slice(0, MAX_NAME_LENGTH),
        total_rows: file.rows.length,
        offset,
        added_inputs: newColumns.map(({ name }) => name),
        made_unique: madeUnique,
      },
    };
    offset += rows.length;
  }
}

const findImport = async (api: SheetApi, importId: string) =>
  (await api.imports()).find(({ import_id }) => import_id === importId);

/** A row of the file, by its place there from 0. */
export interface KnownRow {
  place: number;
  standing?: Standing;
}

/** The server gives an `index` for each row of an import. */
const placeOf = ({ index }: LeftOutRow, offset: number) => offset + index!;

export interface Comparison {
  /** Rows whose unique value is taken, or with no unique column, whose values are all those of a row of the sheet. */
  known: number;
  fresh: number;
  /** The known rows that have other values on the sheet. */
  differing: KnownRow[];
  hasUnique: boolean;
}

/** Changes nothing. It covers the rows that the server has not yet received under this import's id. */
export async function compareWithSheet(api: SheetApi, plan: ImportPlan, onProgress: (rowsRead: number) => void) {
  const comparison: Comparison = { known: 0, fresh: 0, differing: [], hasUnique: false };
  // A dry run remembers nothing between batches, and only the file's first row with a value counts.
  const seen = new Set<string>();
  for (const batch of batchesFrom((await findImport(api, plan.importId))?.rows_received ?? 0, plan)) {
    onProgress(batch.import.offset);
    const { row_count, duplicates, same = [] } = await api.addRows({ ...batch, dry_run: true, skip_same: true });
    comparison.hasUnique = duplicates !== undefined;
    comparison.fresh += row_count;
    comparison.known += same.length;
    for (const duplicate of duplicates ?? []) {
      const { row_id, differs, standing } = duplicate;
      if (standing === 'repeat' || standing === 'gone' || seen.has(row_id)) continue;
      seen.add(row_id);
      comparison.known++;
      if (differs) comparison.differing.push({ place: placeOf(duplicate, batch.import.offset), standing });
    }
  }
  return comparison;
}

export interface ImportProgress {
  /** The server's counts, which are right even if a reply was lost. */
  counts: ImportView;
  rejected: { place: number; message: string }[];
  skipped: KnownRow[];
}

function leftOut({ rejected, duplicates = [], same = [] }: AddedRows, offset: number): Omit<ImportProgress, 'counts'> {
  const skipped = duplicates.filter(({ updated }) => !updated);
  return {
    rejected: rejected.map((row) => ({
      place: placeOf(row, offset),
      message: row.errors.map(({ message }) => message).join(' '),
    })),
    skipped: [
      ...skipped.map((row) => ({ place: placeOf(row, offset), standing: row.standing })),
      ...same.map((row) => ({ place: placeOf(row, offset) })),
    ],
  };
}

/** Adds the file's new columns, then those of its rows that the server has not yet received under this id. */
export async function* addToSheet(
  api: SheetApi,
  plan: ImportPlan,
  choice: KnownRowsChoice,
): AsyncIterable<ImportProgress> {
  const columns = await api.columns();
  const missing = plan.newColumns.filter(({ name }) => !findColumn(columns, name));
  if (missing.length > 0) await api.saveColumns(missing);

  const earlier = await findImport(api, plan.importId);
  if (earlier) yield { counts: earlier, rejected: [], skipped: [] };

  for (const batch of batchesFrom(earlier?.rows_received ?? 0, plan)) {
    const reply = await api.addRows({ ...batch, ...choice });
    const counts = await findImport(api, plan.importId);
    if (!counts) throw new Error('The import was undone while it was under way.');
    yield { counts, ...leftOut(reply, batch.import.offset) };
  }
}
