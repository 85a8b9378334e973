/** Adds the file's rows to the run. Every row has been checked, so sending need not wait until all are stored. */
import { randomUUID } from 'node:crypto';
import { hasCode, RowgateError } from '../../plugin/errors';
import type { Values } from '../../plugin/values';
import { rowDigest } from './earlier-files';
import type { Job } from './job';
import { rowsOf } from './rows-file';
import type { Sheet } from './sheet';

const BATCH = { rows: 500, length: 1024 * 1024 };

/** Starts the engine after the first batch. Gives false, having said why, if a later one cannot be read or stored. */
export async function storeAndSend(job: Job, sheet: Sheet): Promise<boolean> {
  const { engine, rows, progress } = job;
  let isSending = false;
  try {
    for await (const done of storeBatches(job, sheet)) {
      if (!isSending) engine.start();
      isSending = true;
      if (done < rows.rowCount) progress.show({ label: 'Sending, and storing', done, total: rows.rowCount });
    }
  } catch (error) {
    if (!isSending || !(error instanceof RowgateError)) throw error;
    progress.say(`Stopped. ${error.message}`);
    progress.say('Some rows may have been sent. To go on from there, run this again with the file as it was.');
    return false;
  }
  if (!isSending) engine.start();
  return true;
}

/** After each batch, gives how many of the file's rows are stored. It waits out an outage of Redis. */
async function* storeBatches(job: Job, sheet: Sheet): AsyncGenerator<number, void> {
  for (;;) {
    try {
      return yield* importRest(job, sheet);
    } catch (error) {
      if (!hasCode(error, 'conflict')) throw error;
    }
  }
}

/**
 * Throws a `conflict` if Redis has more or fewer rows than it was seen to take: a reply was lost, or it has come back
 * from an older snapshot. Within one import, Redis itself turns down a batch that would repeat rows or leave a gap.
 */
async function* importRest(job: Job, sheet: Sheet): AsyncGenerator<number, void> {
  const { engine, rows, unique } = job;
  // Each add is atomic and in order, so the number stored says where to go on. With `unique_by` the sheet holds other
  // files too, and itself passes over the rows that it has. Those have taken their new values already.
  const countStored = async () => (unique ? 0 : (await sheet.summary()).total_count);
  const first = await countStored();
  const whole = { import_id: randomUUID(), total_rows: rows.rowCount - first };
  let offset = 0;
  for await (const batch of inBatches(rowsFrom(job, first))) {
    const { rejected } = await sheet.patiently(async () => {
      if (offset === 0 && (await countStored()) !== first) throw new RowgateError('conflict', 'The count has changed.');
      if (!unique) await job.name.noteRows(batch.map(rowDigest));
      return engine.rows.add(sheet.id, { rows: batch, run_after_add: 'all', import: { ...whole, offset } });
    });
    const [problem] = rejected.flatMap(({ errors }) => errors);
    if (problem) throw new RowgateError('invalid_file', `${rows.path}: ${problem.message}`);
    offset += batch.length;
    yield first + offset;
  }
}

async function* rowsFrom({ rows }: Job, first: number): AsyncGenerator<Values> {
  if (first >= rows.rowCount) return;
  let index = 0;
  for await (const { values } of rowsOf(rows)) if (index++ >= first) yield values;
}

export async function* inBatches(rows: AsyncIterable<Values>): AsyncGenerator<Values[]> {
  let [batch, length]: [Values[], number] = [[], 0];
  for await (const values of rows) {
    if (batch.length >= BATCH.rows || length >= BATCH.length) {
      yield batch;
      [batch, length] = [[], 0];
    }
    batch.push(values);
    length += JSON.stringify(values).length;
  }
  if (batch.length > 0) yield batch;
}
