/** With `unique_by`: the lines of a file whose values differ from those that the run has stored for them. */
import { goesAgain } from '../../engine/adding/known-rows';
import { valueDigest } from '../../engine/adding/unique-values';
import type { OnDuplicate, Standing } from '../../engine/views';
import { hasCode } from '../../plugin/errors';
import { own, type Values } from '../../plugin/values';
import type { Job, UniqueColumn } from './job';
import { rowsOf } from './rows-file';
import type { Sheet } from './sheet';
import { inBatches } from './store-rows';
import { count, plural } from './wording';

/** Rows are named by their places among the file's values, from 0. */
export interface Changes {
  toUpdate: Set<number>;
  /** Rows whose call may have arrived, and which `--retry-unknown` is about to send: their ids, by their places. */
  toEdit: Map<number, string>;
  /** Rows that had finished, and will now go again. */
  goingAgain: Set<number>;
  messages: string[];
}

const onDuplicateOf = ({ workflow }: Job): OnDuplicate => workflow.onDuplicate ?? 'update';

/** The first row of each value. It has every column, so that a key which a JSON row has lost is taken away too. */
async function* firstRows({ rows }: Job, unique: UniqueColumn): AsyncGenerator<Values> {
  const blank = Object.fromEntries(rows.columnNames.map((name) => [name, undefined]));
  let next = 0;
  for await (const { values } of rowsOf(rows)) {
    if (valueDigest(own(values, unique.name)) !== unique.digests[next]) continue;
    next++;
    yield { ...blank, ...values };
  }
}

/** Changes nothing. */
export async function findChanges(job: Job, sheet: Sheet, unique: UniqueColumn): Promise<Changes> {
  const on_duplicate = onDuplicateOf(job);
  const changes: Changes = { toUpdate: new Set(), toEdit: new Map(), goingAgain: new Set(), messages: [] };
  const left: Partial<Record<Standing, number>> = {};
  const editsUnknown = job.options.retryFailed && job.options.retryUnknown && on_duplicate !== 'skip';
  const whole = { import_id: 'changes', total_rows: unique.digests.length, added_inputs: job.rows.columnNames };
  let offset = 0;
  for await (const rows of inBatches(firstRows(job, unique))) {
    const request = { rows, on_duplicate, dry_run: true, import: { ...whole, offset } };
    const { duplicates = [] } = await sheet.patiently(() => job.engine.rows.add(sheet.id, request));
    for (const { index = 0, row_id, differs, updated, standing } of duplicates) {
      if (!differs || !standing) continue;
      if (updated) changes.toUpdate.add(offset + index);
      else if (editsUnknown && standing === 'may_have_arrived') changes.toEdit.set(offset + index, row_id);
      else left[standing] = (left[standing] ?? 0) + 1;
      if (updated && goesAgain(on_duplicate, standing)) changes.goingAgain.add(offset + index);
    }
    offset += rows.length;
  }
  return { ...changes, messages: describe(changes, left, on_duplicate) };
}

function describe(changes: Changes, left: Partial<Record<Standing, number>>, onDuplicate: OnDuplicate): string[] {
  const { sent = 0, in_flight = 0, may_have_arrived = 0 } = left;
  const [taking, unknown] = [changes.toUpdate.size + changes.toEdit.size, in_flight + may_have_arrived];
  const skipped = Object.values(left).reduce((sum, one) => sum + one, 0) - sent - unknown;
  const differ = (rows: number, noun = 'row') =>
    `${plural(rows, noun)} ${rows === 1 ? 'differs' : 'differ'} from this file`;
  const again =
    changes.goingAgain.size > 0 ? `, and ${count(changes.goingAgain.size)} that had finished will run again` : '';
  const because = onDuplicate === 'skip' ? 'on_duplicate is "skip"' : 'the new ones would make a row too large';
  return [
    taking > 0 && `${plural(taking, 'row')} will take new values from this file${again}.`,
    sent > 0 &&
      `Notice: ${differ(sent, 'complete row')}. What has been sent is not sent again, ` +
        'unless the workflow file has "on_duplicate": "resend".',
    unknown > 0 && `Notice: ${differ(unknown)}, but a call with the old values may have arrived, so those stay.`,
    skipped > 0 && `Notice: ${differ(skipped)}. The old values stay, since ${because}.`,
  ].filter((message) => message !== false);
}

/** Before the engine starts, or a row could leave with its old values. A row that is to go again becomes pending. */
export async function applyChanges(job: Job, sheet: Sheet, changes?: Changes): Promise<void> {
  const { engine, unique } = job;
  if (!unique || !changes || changes.toUpdate.size + changes.toEdit.size === 0) return;
  let offset = 0;
  for await (const batch of inBatches(firstRows(job, unique))) {
    const rows = batch.filter((_, index) => changes.toUpdate.has(offset + index));
    if (rows.length > 0)
      await sheet.patiently(() => engine.rows.add(sheet.id, { rows, on_duplicate: onDuplicateOf(job) }));
    for (const [index, values] of batch.entries()) {
      const rowId = changes.toEdit.get(offset + index);
      if (rowId) await sheet.patiently(() => engine.rows.edit(sheet.id, rowId, values)).catch(sayIfRefused);
    }
    offset += batch.length;
  }

  function sayIfRefused(error: Error): void {
    if (!hasCode(error, 'conflict')) throw error;
    job.progress.say(
      'Notice: a row keeps its old values, since its batch may have arrived and must go again as it was.',
    );
  }
}
