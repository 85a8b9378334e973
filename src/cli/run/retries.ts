/** The failed rows that `--retry-failed` sends again. */
import { chunks } from '../../plugin/values';
import { rowDigest } from './earlier-files';
import { FileRows } from './file-rows';
import type { Job } from './job';
import { PAGE_SIZE, type Sheet } from './sheet';
import { plural } from './wording';

export interface Retries {
  /** The rows to choose from. Of these, only failed ones start, and only those that the options allow. */
  rowIds: string[];
  /** How many will start. */
  count: number;
  /** Without `unique_by`: how other files know the chosen rows. */
  digests: string[];
  /** Without `unique_by`: how many failed rows stay, because another file has sent them or has them waiting. */
  leftOut: number;
}

/** Changes nothing. */
export async function findRetries(job: Job, sheet: Sheet): Promise<Retries | undefined> {
  if (!job.options.retryFailed) return undefined;
  if (sheet instanceof FileRows) {
    return { rowIds: sheet.rowIds, count: await countRetries(job, sheet), digests: [], leftOut: 0 };
  }
  const retries: Retries = { rowIds: [], count: 0, digests: [], leftOut: 0 };
  for await (const rows of sheet.pages({ row_status: ['has_failures'] })) {
    const digests = rows.map(({ inputs }) => rowDigest(inputs));
    const isAsking = rows.length > 0 && !job.options.sendAll;
    const elsewhere = new Set(isAsking ? await sheet.patiently(() => job.name.amongOtherFiles(digests)) : []);
    const isOurs = (_: unknown, index: number) => !elsewhere.has(index);
    retries.rowIds.push(...rows.filter(isOurs).map(({ row_id }) => row_id));
    retries.digests.push(...digests.filter(isOurs));
    retries.leftOut += elsewhere.size;
  }
  return { ...retries, count: await countRetries(job, sheet, retries.rowIds) };
}

export async function countRetries({ options }: Job, sheet: Sheet, rowIds?: string[]): Promise<number> {
  const { rows_failed, rows_may_have_arrived } = await sheet.failures(rowIds);
  return options.retryUnknown ? rows_failed : rows_failed - rows_may_have_arrived;
}

export function describeRetries({ count, leftOut }: Retries): string[] {
  return [
    count > 0 && `${plural(count, 'failed row')} will go again.`,
    leftOut > 0 &&
      `Notice: left out ${plural(leftOut, 'failed row')} that another file has sent, or still has waiting. ` +
        'Add --send-all to send such rows too.',
  ].filter((message) => message !== false);
}

export async function startRetries({ engine, name, options }: Job, sheet: Sheet, retries: Retries): Promise<void> {
  // Other files must know of these rows before any of them can leave.
  for (const digests of chunks(retries.digests, PAGE_SIZE)) await sheet.patiently(() => name.noteRows(digests));
  await engine.runs.runFailed(sheet.id, { row_ids: retries.rowIds, skip_may_have_arrived: !options.retryUnknown });
}
