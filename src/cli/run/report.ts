/** The end of a run: its results, how the rows stand, and what to do next. */
import type { SheetSummary } from '../../engine/views';
import { ResultsCsv } from '../../files/results-csv';
import { RowgateError, show } from '../../plugin/errors';
import { own } from '../../plugin/values';
import { print } from '../print';
import { forgetUnsentRows } from './earlier-files';
import { FileRows } from './file-rows';
import type { Job } from './job';
import { writeOutputFile } from './output-file';
import type { Plan } from './plan';
import type { RunOptions } from './run-options';
import { Sheet } from './sheet';
import { rowsTaken } from './unique-by';
import { count, plural } from './wording';

const ERROR_SHOWN_LENGTH = 300;

export const howToGoOn = ({ restart }: RunOptions): string =>
  `Run the same command${restart ? ', without --restart,' : ''} to go on.`;

/** Gives whether every row of the file is through, and the results are written. */
export async function report(job: Job, sheet: Sheet, planned: Plan, stoppedBecause?: string): Promise<boolean> {
  const { options, progress } = job;
  const ours = await settle(job, sheet);
  const isWritten = await writeResults(job, ours);
  const summary = await ours.summary();
  const lost = rowsTaken(job) - summary.total_count;
  const lines = [
    ...(await describeRows(job, ours, summary)),
    ...(stoppedBecause ? [stoppedBecause, `Mend the cause. ${howToGoOn(options)}`] : []),
    ...(await adviseOnFailures(job, ours, planned)),
    ...(lost > 0 ? [`Redis has lost ${plural(lost, 'row')} of the file. ${howToGoOn(options)}`] : []),
  ];
  for (const line of lines) progress.say(line);
  return isWritten && lost <= 0 && summary.rows.complete === summary.total_count;
}

/** After Ctrl-C. Standard output gets nothing, since the next command of a pipe would take a part for the whole. */
export async function reportStop(stopped: Job, { engine, id }: Sheet, planned: Plan): Promise<void> {
  if (!(await engine.stopWork())) return;
  // The command's own signal has aborted, and would end each of the reads below.
  const job = { ...stopped, signal: new AbortController().signal };
  try {
    // Unlike those reads, this one does not wait for a Redis that is down.
    await engine.rows.summary(id);
    const ours = await settle(job, new Sheet(engine, id, job.signal));
    if (job.options.output !== undefined) await writeResults(job, ours);
    const summary = await ours.summary();
    const unstored = rowsTaken(job) - summary.total_count;
    const lines = [
      ...(await describeRows(job, ours, summary)),
      ...(unstored > 0
        ? [`That leaves out ${plural(unstored, 'row')} of the file, which the run has yet to store.`]
        : []),
      ...(await adviseOnFailures(job, ours, planned)),
    ];
    for (const line of lines) job.progress.say(line);
  } catch (error) {
    if (!(error instanceof RowgateError)) throw error;
    job.progress.say(`Cannot read the results. ${error.message}`);
  }
}

/** Gives this file's rows. Without `unique_by`, it first frees those that ended unsent for other files to send. */
async function settle(job: Job, sheet: Sheet): Promise<Sheet> {
  if (job.unique) return FileRows.of(job, sheet, job.unique);
  await forgetUnsentRows(job, sheet);
  return sheet;
}

/** Gives false, having said why, if they cannot be written. */
async function writeResults({ rows, options: { output, format }, stdout, progress }: Job, sheet: Sheet) {
  const texts = results(sheet, rows.columnNames, format);
  try {
    await (output === undefined ? print(stdout, texts) : writeOutputFile(output, texts, format));
    return true;
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    if (syscall !== 'write' && syscall !== 'open') throw error;
    progress.say(`Cannot write the results (${message}). They are kept: run the same command to print them.`);
    return false;
  }
}

async function* results(sheet: Sheet, columnNames: string[], format: RunOptions['format']): AsyncGenerator<string> {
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

/** The counts, and each step's first failure. */
async function describeRows({ unique, rows: file }: Job, sheet: Sheet, summary: SheetSummary): Promise<string[]> {
  const { total_count, rows, cells, warnings } = summary;
  const unfinished = rows.running + rows.pending;
  const left = unfinished > 0 ? `, ${count(unfinished)} waiting` : '';
  const lines = [
    `${plural(total_count, 'row')}: ${count(rows.complete)} complete, ${count(rows.has_failures)} failed${left}.`,
  ];

  for (const [stepId, { failed, condition_not_met }] of Object.entries(cells)) {
    if (condition_not_met) lines.push(`${stepId}: condition not met for ${plural(condition_not_met, 'row')}.`);
    const warned = warnings?.[stepId];
    if (warned)
      lines.push(`${stepId}: complete with a warning for ${plural(warned, 'row')}. The results have each warning.`);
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
  return lines;
}

async function adviseOnFailures({ unique, rows: file }: Job, sheet: Sheet, { retries }: Plan): Promise<string[]> {
  const lines: string[] = [];
  const { rows_failed, rows_may_have_arrived: unknown } = await sheet.failures();
  if (rows_failed > unknown + (retries?.leftOut ?? 0)) {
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
