import { promisify } from 'node:util';
import { ResultsCsv } from '../../files/results-csv';
import { show } from '../../plugin/errors';
import { own } from '../../plugin/values';
import type { Job } from './job';
import { printable } from '../printable';
import type { RunOptions } from './run-options';
import type { Sheet } from './sheet';
import { count, plural } from './wording';

const ERROR_SHOWN_LENGTH = 300;

/**
 * Writes to standard output at its reader's pace. A reader that leaves early, such as `head`, is no fault.
 * The stream is not ended: if it is a socket, that would close it for the rest of a script too.
 */
export async function print(
  stdout: NodeJS.WriteStream,
  texts: AsyncIterable<string> | Iterable<string>,
): Promise<void> {
  stdout.on('error', () => {});
  const write = promisify<string, void>(stdout.write.bind(stdout));
  try {
    for await (const text of texts) await write(stdout.isTTY ? printable(text) : text);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  }
}

export async function* results(
  sheet: Sheet,
  columnNames: string[],
  format: RunOptions['format'],
): AsyncGenerator<string> {
  if (format === 'jsonl') {
    for await (const rows of sheet.pages()) yield rows.map((row) => `${JSON.stringify(row)}\n`).join('');
    return;
  }
  const csv = new ResultsCsv(
    columnNames,
    (await sheet.steps()).map((step) => step.action_instance_id),
  );
  for await (const rows of sheet.pages()) csv.measure(rows);
  yield csv.header();
  for await (const rows of sheet.pages()) yield csv.lines(rows);
}

export const howToGoOn = ({ restart }: RunOptions): string =>
  `Run the same command${restart ? ', without --restart,' : ''} to go on.`;

/** How the rows stand, the first failure, and what to do next. */
export async function closingLines(
  sheet: Sheet,
  stoppedBecause: string | undefined,
  { options, unique, rows: file }: Job,
): Promise<string[]> {
  const { total_count, rows, cells, warnings } = await sheet.summary();
  const unfinished = rows.running + rows.pending;
  const left = unfinished > 0 ? `, ${count(unfinished)} waiting` : '';
  const lines = [
    `${plural(total_count, 'row')}: ${count(rows.complete)} complete, ${count(rows.has_failures)} failed${left}.`,
  ];

  for (const [stepId, { failed, condition_not_met }] of Object.entries(cells)) {
    if (condition_not_met) lines.push(`${stepId}: condition not met for ${plural(condition_not_met, 'row')}.`);
    const warned = warnings?.[stepId];
    if (warned)
      lines.push(`${stepId}: complete with a warning for ${plural(warned, 'row')}. The results give the words.`);
    if (!failed) continue;
    for await (const [first] of sheet.pages({ status_filters: [{ action_instance_id: stepId, is: ['failed'] }] })) {
      if (!first) break;
      const column = unique?.name ?? file.columnNames[0]!;
      const which = `${failed > 1 ? '. The first has' : ', with'} ${column} ${show(own(first.inputs, column) ?? '')}`;
      const error = first.cells[stepId]?.error?.replace(/\s+/g, ' ').slice(0, ERROR_SHOWN_LENGTH);
      lines.push(`${stepId} failed for ${plural(failed, 'row')}${which}:`, `  ${error}`);
      break;
    }
  }
  if (stoppedBecause) lines.push(stoppedBecause, `Mend the cause. ${howToGoOn(options)}`);
  const { rows_failed, rows_may_have_arrived: unknown } = await sheet.failures();
  if (rows_failed > unknown) {
    if (unique) lines.push(`If a line of ${file.path} is wrong, mend it. The next run sends it.`);
    lines.push('Add --retry-failed to send the failed rows again.');
  }
  if (unknown > 0) {
    lines.push(
      `--retry-failed leaves out ${plural(unknown, 'row')} whose call may have taken effect. ` +
        'Check at the destination, and add --retry-unknown to send such rows too.',
    );
  }
  return lines;
}
