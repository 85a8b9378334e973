/** What the command is about to do. Nothing here changes anything. */
import type { NodeView } from '../../engine/views';
import { show } from '../../plugin/errors';
import { findChanges, type Changes } from './changed-rows';
import { FileRows } from './file-rows';
import type { Job, UniqueColumn } from './job';
import { chainOf } from './prepare';
import { describeRetries, findRetries, type Retries } from './retries';
import { finishedCount, type Sheet } from './sheet';
import { rowsTaken, uniqueNameOf } from './unique-by';
import { count, plural } from './wording';
import { badFile } from './workflow-file';

export interface Plan {
  /** The stored run that it goes on with. With none, it starts afresh. */
  kept?: Sheet;
  rowsToSend: number;
  messages: string[];
  /** With `unique_by`, the rows that this file changes. */
  changes?: Changes;
  retries?: Retries;
}

export async function plan(job: Job, steps: NodeView[], stored?: Sheet): Promise<Plan> {
  const { rows, unique } = job;
  const rowsToSend = rowsTaken(job);
  const afresh = { rowsToSend, messages: [`New run: ${plural(rowsToSend, 'row')} through ${chainOf(steps)}.`] };
  if (!stored) return afresh;
  // A run that has not been taken over yet has no unique column.
  if (unique && (await uniqueNameOf(stored))) return planNewRows(job, steps, stored, unique);

  const summary = await stored.summary();
  const storedChain = chainOf(await stored.steps());
  const isSameChain = storedChain === chainOf(steps);
  const ofAll = `of ${plural(rows.rowCount, 'row')}`;
  const isWhole = summary.total_count === rows.rowCount;
  // Until a row has passed a step, another chain costs nothing.
  const isUntouched = Object.values(summary.cells).every(({ complete, failed }) => !complete && !failed);
  if (!isWhole && isUntouched && !isSameChain) return afresh;

  const retries = await findRetries(job, stored);
  const done = finishedCount(summary) - (retries?.count ?? 0);
  if (done === rows.rowCount) return including({ retries }, finished(stored, storedChain, steps));
  refuseOtherChain(job, storedChain, steps, `${count(finishedCount(summary))} ${ofAll}`);
  const standing = isWhole
    ? `${count(done)} ${ofAll} are done`
    : `${count(summary.total_count)} ${ofAll} are stored, and ${count(done)} done`;
  return including(
    { retries },
    { kept: stored, rowsToSend: rows.rowCount - done, messages: [`Going on: ${standing}.`] },
  );
}

async function planNewRows(job: Job, steps: NodeView[], kept: Sheet, unique: UniqueColumn): Promise<Plan> {
  const [whole, known] = [await kept.summary(), await FileRows.of(job, kept, unique)];
  const storedChain = chainOf(await kept.steps());
  const added = unique.digests.length - known.rowIds.length;
  const waiting = whole.total_count - finishedCount(whole);
  const retries = await findRetries(job, known);
  const changes = known.rowIds.length > 0 ? await findChanges(job, kept, unique) : undefined;
  const rowsToSend = added + waiting + (retries?.count ?? 0) + (changes?.goingAgain.size ?? 0);
  if (rowsToSend === 0) return including({ changes, retries }, finished(kept, storedChain, steps));
  refuseOtherChain(job, storedChain, steps, plural(finishedCount(whole), 'row'));

  const howMany = `${count(added)} of this file's ${plural(unique.digests.length, 'row')} ${added === 1 ? 'is' : 'are'} new`;
  const ahead = waiting > 0 ? ` First, ${plural(waiting, 'row')} still waiting.` : '';
  return including(
    { changes, retries },
    { kept, rowsToSend, messages: [`Going on: ${howMany} by ${show(unique.name)}.${ahead}`] },
  );
}

function including({ changes, retries }: Pick<Plan, 'changes' | 'retries'>, planned: Plan): Plan {
  const messages = [...planned.messages, ...(retries ? describeRetries(retries) : []), ...(changes?.messages ?? [])];
  return { ...planned, changes, retries, messages };
}

function finished(kept: Sheet, storedChain: string, steps: NodeView[]): Plan {
  const changed = storedChain === chainOf(steps) ? '' : ` Its steps were ${storedChain}.`;
  const message = `This run is already finished.${changed} Add --restart to send every row again.`;
  return { kept, rowsToSend: 0, messages: [message] };
}

function refuseOtherChain({ workflow }: Job, storedChain: string, steps: NodeView[], finishedRows: string): void {
  if (storedChain === chainOf(steps)) return;
  throw badFile(workflow.path, [
    `this run began with the steps ${storedChain}, and now they are ${chainOf(steps)}. ` +
      `${finishedRows} went through the old ones. Put those back to go on, or add --restart to send every row again.`,
  ]);
}
