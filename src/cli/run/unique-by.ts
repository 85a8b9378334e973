/** A run with `unique_by` is a sheet with a unique column, to which each file adds the rows that are new. */
import { valueDigest } from '../../engine/adding/unique-values';
import { show } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { own } from '../../plugin/values';
import { describeColumns } from './check';
import type { Job, UniqueColumn } from './job';
import { findRun } from './prepare';
import { rowsOf, type RowsFile } from './rows-file';
import type { Sheet } from './sheet';
import { badFile } from './workflow-file';

/** Throws if the file lacks the column, or a row has no value there. */
export async function readUniqueColumn(workflowPath: string, rows: RowsFile, uniqueBy: string): Promise<UniqueColumn> {
  const name = rows.columnNames.find((column) => slug(column) === slug(uniqueBy));
  if (name === undefined) {
    throw badFile(workflowPath, [`unique_by is ${show(uniqueBy)}, which is not a column.`, describeColumns(rows)]);
  }
  const digests = new Set<string>();
  for await (const { line, values } of rowsOf(rows)) {
    const digest = valueDigest(own(values, name));
    if (!digest) throw badFile(rows.path, [`Line ${line}: ${show(name)} is empty, and unique_by needs a value there.`]);
    digests.add(digest);
  }
  return { name, digests: [...digests] };
}

/** How many of the file's rows a run takes: with `unique_by`, one for each value. */
export const rowsTaken = ({ rows, unique }: Pick<Job, 'rows' | 'unique'>): number =>
  unique?.digests.length ?? rows.rowCount;

export async function uniqueNameOf({ engine, id }: Sheet): Promise<string | undefined> {
  return (await engine.columns.list(id)).find(({ unique }) => unique)?.name;
}

/** The stored run to go on with. One that has had `unique_by` holds the rows of other files too, so it keeps it. */
export async function storedRun(job: Job): Promise<Sheet | undefined> {
  const { engine, workflow, rows, options, signal } = job;
  const stored = options.restart ? undefined : await findRun(engine, signal);
  const name = stored && (await uniqueNameOf(stored));
  if (name === undefined) return stored;
  job.unique ??= await readUniqueColumn(workflow.path, rows, name);
  if (slug(job.unique.name) === slug(name)) return stored;
  throw badFile(workflow.path, [
    `this run's unique_by was ${show(name)}. Put that back to go on, or add --restart to send every row again.`,
  ]);
}

/** Gives the run this file's columns, and makes one unique. A run that is taken over loses its unsent repeats. */
export async function makeUnique({ engine, id }: Sheet, rows: RowsFile, unique: UniqueColumn): Promise<void> {
  const stored = new Map((await engine.columns.list(id)).map(({ name }) => [slug(name), name]));
  const columns = rows.columnNames.map((name) => ({
    name: stored.get(slug(name)) ?? name,
    type: 'json' as const,
    unique: name === unique.name,
  }));
  await engine.columns.add(id, columns, engine.uniqueRows.settlingRepeats(id));
}

/** Makes what is stored the run of this name, with the rows of any run that is stored under this name and file. */
export async function takeOver(job: Job, sheet: Sheet, unique: UniqueColumn): Promise<void> {
  await makeUnique(sheet, job.rows, unique);
  await job.noteName();
  const fileRun = await findFileRun(job);
  if (!fileRun) return;
  await job.engine.uniqueRows.takeOver(sheet.id, fileRun.engine.uniqueRows.stored(fileRun.id));
  await fileRun.engine.workflows.remove(fileRun.id);
}

/** For a dry run, which leaves that run as it is. */
export async function hasFileRun({ openFileRun, signal }: Job): Promise<boolean> {
  const opened = await openFileRun?.();
  return opened !== undefined && (opened.isUnread || (await findRun(opened.engine, signal)) !== undefined);
}

/** For `--restart`. The next command would otherwise take over what was sent before it. */
export async function forgetFileRun(job: Job): Promise<void> {
  const fileRun = await findFileRun(job);
  await fileRun?.engine.workflows.remove(fileRun.id);
}

async function findFileRun({ openFileRun, signal }: Job): Promise<Sheet | undefined> {
  return openFileRun && findRun((await openFileRun()).engine, signal);
}
