/** For a dry run: the first row of the file that the command would send. */
import { valueDigest } from '../../engine/adding/unique-values';
import type { RowView } from '../../engine/views';
import type { FileRow } from '../../files/read-rows';
import { own } from '../../plugin/values';
import { FileRows } from './file-rows';
import type { Job, UniqueColumn } from './job';
import type { Plan } from './plan';
import { countRetries } from './retries';
import { rowsOf } from './rows-file';
import type { Sheet } from './sheet';
import { uniqueNameOf } from './unique-by';

export async function nextRow(job: Job, { kept, changes, retries }: Plan): Promise<FileRow | undefined> {
  const mayRetry = new Set(retries?.rowIds);
  const unique = kept && (await uniqueNameOf(kept)) !== undefined ? job.unique : undefined;

  async function isDone(sheet: Sheet, { row_id, row_status }: RowView): Promise<boolean> {
    if (row_status !== 'has_failures') return row_status === 'complete';
    return !mayRetry.has(row_id) || (await countRetries(job, sheet, [row_id])) === 0;
  }

  /** Stored rows come in the file's order. With `unique_by`, a value that is not among them is a new row. */
  async function countDoneAtStart(sheet: Sheet): Promise<number> {
    let place = 0;
    for await (const rows of (unique ? await FileRows.of(job, sheet, unique) : sheet).pages()) {
      for (const row of rows) {
        const isAfterNewRow = unique && digestIn(row.inputs, unique) !== unique.digests[place];
        if (isAfterNewRow || changes?.goingAgain.has(place) || !(await isDone(sheet, row))) return place;
        place++;
      }
    }
    return place;
  }

  const wanted = kept ? await countDoneAtStart(kept) : 0;
  let place = 0;
  for await (const row of rowsOf(job.rows)) {
    if (unique ? digestIn(row.values, unique) === unique.digests[wanted] : place++ === wanted) return row;
  }
  return undefined;
}

const digestIn = (values: FileRow['values'], { name }: UniqueColumn) => valueDigest(own(values, name));
