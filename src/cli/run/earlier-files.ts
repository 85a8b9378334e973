/** Without `unique_by`, each file is a run of its own. This keeps a row that comes again from being sent unasked. */
import { digestOf } from '../../engine/adding/digest';
import { readCounted, writeCounted } from '../../engine/finding/counted';
import { slug } from '../../plugin/slug';
import { chunks, toText, type Values } from '../../plugin/values';
import type { Job } from './job';
import { findRun } from './prepare';
import { rowsOf } from './rows-file';
import type { Sheet } from './sheet';
import { count, plural } from './wording';
import { badFile } from './workflow-file';

const DIGESTS_PER_SCRIPT = 1000;
const CANNOT_TELL =
  'this name was run before, with unique_by or by an earlier rowgate, so the rows that were sent cannot be told from ' +
  'new ones. Add "unique_by" and run it on the earlier file first, or add --send-all to send every row.';

/** Neither the order of the columns counts, nor an empty one, nor whether a number is quoted. */
export function rowDigest(values: Values): string {
  const cells = Object.entries(values).map(([name, value]) => [slug(name), toText(value).trim()]);
  return digestOf(cells.filter(([, text]) => text !== '').sort());
}

/** The places in the file, from 0, of the rows that another file has sent, or still has waiting. */
async function knownRows({ rows, name, signal }: Job): Promise<Set<number>> {
  const known = new Set<number>();
  const digests: string[] = [];
  let place = 0;
  for await (const { values } of rowsOf(rows)) {
    const size = digests.push(rowDigest(values));
    if (size < DIGESTS_PER_SCRIPT && place + size < rows.rowCount) continue;
    signal.throwIfAborted();
    for (const index of await name.amongOtherFiles(digests.splice(0))) known.add(place + index);
    place += size;
  }
  return known;
}

/** A run goes on by counting its rows, so it must leave out the same ones whatever other files have done since. */
function leftOutBefore(stored: string, rowCount: number): Set<number> {
  const { has } = readCounted(stored);
  const places = new Set<number>();
  for (let place = 0; place < rowCount; place++) if (has(place + 1)) places.add(place);
  return places;
}

export function noteChoice(job: Job): Promise<void> {
  const { leftOut } = job.rows;
  return job.noteName(job.choice, leftOut && writeCounted([...leftOut].map((place) => place + 1)));
}

/** A row that has finished with nothing sent, as after a refusal, is free to come again in another file. */
export async function forgetUnsentRows({ name }: Job, sheet: Sheet): Promise<void> {
  const unsent = new Set<string>();
  for await (const rows of sheet.pages({ sent: false, row_status: ['complete', 'has_failures'] })) {
    for (const { inputs } of rows) unsent.add(rowDigest(inputs));
  }
  if (unsent.size === 0) return;
  // The file may have the same row twice.
  for await (const rows of sheet.pages()) {
    for (const { inputs, sent, row_status } of rows) {
      if (sent || row_status === 'pending' || row_status === 'running') unsent.delete(rowDigest(inputs));
    }
  }
  for (const digests of chunks([...unsent], DIGESTS_PER_SCRIPT))
    await sheet.patiently(() => name.noteRows(digests, false));
}

/** Gives the job with the rows that it is to take, or throws if the user must choose. */
export async function heedEarlierFiles(job: Job): Promise<Job> {
  const { rows, options, progress } = job;
  if (job.unique || job.isUnread) return job;
  const stored = options.restart ? undefined : await findRun(job.engine, job.signal);
  const leftOut = stored ? await leftOutOfStoredRun(job, stored) : await leftOutOfNewRun(job);
  if (leftOut.size === 0) return stored ? job : { ...job, choice: 'all' };
  progress.say(`Notice: ${rows.path}: left out ${plural(leftOut.size, 'row')} that another file has.`);
  return { ...job, choice: 'only-new', rows: { ...rows, leftOut, rowCount: rows.rowCount - leftOut.size } };
}

async function leftOutOfNewRun(job: Job): Promise<Set<number>> {
  const { options, known } = job;
  if (!known || (!options.onlyNew && (options.sendAll || options.restart))) return new Set();
  if (known.area || !known.hasFiles) throw badFile(job.workflow.path, [CANNOT_TELL]);
  const places = await knownRows(job);
  if (places.size > 0 && !options.onlyNew) throw mustChoose(job, places.size);
  return places;
}

/** A run keeps its choice. But if it was stopped before it had stored every row, another file may have sent the rest. */
async function leftOutOfStoredRun(job: Job, sheet: Sheet): Promise<Set<number>> {
  const { rows, options, known } = job;
  const isOnlyNew = known?.choice === 'only-new';
  if (isOnlyNew && !known.leftOut) return knownRows(job);
  const leftOut = isOnlyNew ? leftOutBefore(known.leftOut!, rows.rowCount) : new Set<number>();
  const { total_count: storedCount } = await sheet.summary();
  if (options.sendAll || storedCount >= rows.rowCount - leftOut.size) return leftOut;

  let firstUnstored = 0;
  for (let taken = 0; taken < storedCount; firstUnstored++) if (!leftOut.has(firstUnstored)) taken++;
  const more = [...(await knownRows(job))].filter((place) => place >= firstUnstored && !leftOut.has(place));
  if (more.length > 0 && !isOnlyNew && !options.onlyNew) throw mustChoose(job, more.length);
  return new Set([...leftOut, ...more].sort((a, b) => a - b));
}

function mustChoose({ rows }: Job, knownCount: number): Error {
  return badFile(rows.path, [
    `another file under this name has sent, or still has waiting, ${count(knownCount)} of this file's ` +
      `${plural(rows.rowCount, 'row')}. Add --only-new to leave those out, or --send-all to send them too.`,
  ]);
}
