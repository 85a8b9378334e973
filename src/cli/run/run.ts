import type { Engine } from '../../engine/engine';
import type { NodeView } from '../../engine/views';
import { RowgateError, show } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { exitCodeFor } from '../stop-signal';
import type { Terminal } from '../terminal';
import { applyChanges } from './changed-rows';
import { chainProblems, withCheckedSteps } from './check';
import type { RunOptions } from './run-options';
import { describeRun } from './dry-run';
import { forgetUnsentRows, heedEarlierFiles, noteChoice, noteFailedRows } from './earlier-files';
import { FileRows } from './file-rows';
import { checkTypes } from './input-types';
import type { Job } from './job';
import { checkOutputFile, writeOutputFile } from './output-file';
import { plan } from './plan';
import { applySteps, applyTypes, createRun, findRun } from './prepare';
import { Progress } from './progress';
import { closingLines, howToGoOn, print, results } from './results';
import { checkRowsFile } from './rows-file';
import { withSession } from './session';
import { declareLimits } from './shared-limits';
import type { Sheet } from './sheet';
import { storeAndSend } from './store-rows';
import { getTokens } from './tokens';
import {
  forgetFileRun,
  hasFileRun,
  makeUnique,
  readUniqueColumn,
  rowsTaken,
  takeOver,
  uniqueNameOf,
} from './unique-by';
import { watch } from './watch';
import { plural } from './wording';
import { badFile, readWorkflowFile } from './workflow-file';

const EXIT_UNFINISHED = 1;
const STOPPING = 'Stopping once the calls in flight are answered and saved. A second Ctrl-C does not wait for that.';
const UNREAD_RUN =
  'An earlier rowgate stored this run. Without --dry-run it is migrated, and goes on where it was. ' +
  'The forecast counts every row, also those that are done.';
const UNREAD_FILE_RUN = 'A run that is stored for this file is taken over too. What it has sent is not counted here.';

/** Gives the exit code. Bad input is thrown as a `RowgateError`, always before anything is sent. */
export async function run(
  workflowPath: string,
  rowsPath: string,
  options: RunOptions,
  { stdout, stderr, stopSignal }: Terminal,
): Promise<number> {
  const progress = new Progress(stderr);
  const workflow = await readWorkflowFile(workflowPath);
  const rows = await checkRowsFile(rowsPath, options, workflow, progress);
  await checkTypes(rows, workflow);
  if (options.output !== undefined) await checkOutputFile(options.output, [workflowPath, rowsPath]);
  const unique =
    workflow.uniqueBy === undefined ? undefined : await readUniqueColumn(workflowPath, rows, workflow.uniqueBy);
  const repeats = rows.rowCount - rowsTaken({ rows, unique });
  if (repeats > 0)
    progress.say(
      `Notice: ${rowsPath}: left out ${plural(repeats, 'row')} whose ${show(unique?.name)} an earlier row has.`,
    );
  const signal = stopSignal();
  signal.addEventListener('abort', () => progress.say(STOPPING));
  let engine: Engine | undefined;
  try {
    return await withSession(options, { workflow, rows }, progress, async (session) => {
      engine = session.engine;
      const job = await heedEarlierFiles({ ...session, workflow, rows, unique, options, stdout, progress, signal });
      return options.dryRun ? dryRun(job) : send(job);
    });
  } catch (error) {
    if (signal.aborted) {
      progress.say(`Stopped. ${howToGoOn(options)}`);
      const isAllSaved = (await engine?.stopWork()) ?? true;
      return isAllSaved ? exitCodeFor(signal.reason as NodeJS.Signals) : EXIT_UNFINISHED;
    }
    // Thrown from here, it would end the command with the code which says that nothing was sent.
    if (!engine?.hasStarted || !(error instanceof RowgateError)) throw error;
    progress.say(`Stopped. ${error.message}`);
    progress.say(`Some rows may have been sent. ${howToGoOn(options)}`);
    return EXIT_UNFINISHED;
  }
}

/** The stored run to go on with. One that has had `unique_by` holds the rows of other files too, so it keeps it. */
async function storedRun(job: Job): Promise<Sheet | undefined> {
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

function dryRun(job: Job): Promise<number> {
  const { engine, workflow, rows, options, progress } = job;
  return withCheckedSteps(engine, workflow, rows, async (steps, workflowId) => {
    const { rowsToSend, messages } = await plan(job, steps, await storedRun(job));
    for (const message of job.isUnread && !options.restart ? [UNREAD_RUN] : messages) progress.say(message);
    if (!options.restart && (await hasFileRun(job))) progress.say(UNREAD_FILE_RUN);
    const declared = await declareLimits(engine, workflow, progress, { isDryRun: true });
    await print(job.stdout, [await describeRun(engine, workflowId, steps, rows, rowsToSend, declared)]);
    for (const { message } of chainProblems(steps)) progress.say(`Warning: ${message}`);
    progress.say('This was a dry run. Nothing was sent.');
    return 0;
  });
}

const FAILS_EVERY_ROW = ['unset_secret', 'host_not_allowed'];

/** Throws if the rows that are left cannot be sent. */
async function checkedPlan(job: Job, steps: NodeView[], stored?: Sheet) {
  const planned = await plan(job, steps, stored);
  const problems = planned.rowsToSend > 0 ? chainProblems(steps) : [];
  const fatal = problems.filter(({ code }) => FAILS_EVERY_ROW.includes(code)).map(({ message }) => message);
  if (fatal.length > 0) throw badFile(job.workflow.path, fatal);
  return { ...planned, problems };
}

async function send(job: Job): Promise<number> {
  const { engine, workflow, rows, options, progress, signal } = job;
  const steps = await withCheckedSteps(engine, workflow, rows, (checked) => checked);
  const stored = await storedRun(job);
  const { unique } = job;
  if (stored && unique) {
    // Making a column unique deletes unsent repeats, which a command that is refused must not do.
    if (!(await uniqueNameOf(stored))) await checkedPlan(job, steps, stored);
    await takeOver(job, stored, unique);
  }
  const { kept, rowsToSend, messages, problems, changes } = await checkedPlan(job, steps, stored);
  for (const { message } of problems) progress.say(`Warning: ${message}`);
  for (const message of messages) progress.say(message);
  if (rowsToSend > 0) await getTokens(job, steps);

  if (options.restart) await forgetFileRun(job);
  // The choice goes first, since a run that is stored with none takes every row.
  if (!unique) await noteChoice(job);
  const sheet = kept ?? (await createRun(engine, workflow.name, steps, rows, signal));
  if (unique && !kept) await makeUnique(sheet, rows, unique);
  if (unique) await job.noteName();
  let stoppedBecause: string | undefined;
  if (rowsToSend > 0) {
    await declareLimits(engine, workflow, progress);
    await applyTypes(job, sheet);
    await applySteps(sheet, steps);
    await applyChanges(job, sheet, changes);
    await queueStoredRows(job, sheet);
    for (const { stepId, paused, paused_lanes } of await sheet.limiters()) {
      if (paused || paused_lanes > 0) await engine.limiters.resume(sheet.id, stepId, { keepsHolds: true });
    }
    if (!(await storeAndSend(job, sheet))) return EXIT_UNFINISHED;
    stoppedBecause = await watch(sheet, progress, signal).catch(async (error: unknown) => {
      if (!(error instanceof RowgateError)) throw error;
      // A shared limit may have been deleted, for instance. The counts are true only once the last calls are saved.
      await engine.stopWork();
      return error.message;
    });
    progress.clear();
  } else await applyChanges(job, sheet, changes);

  if (!unique) await forgetUnsentRows(job, sheet);
  const ours = unique ? await FileRows.of(job, sheet, unique) : sheet;
  let isWritten = true;
  const texts = results(ours, rows.columnNames, options.format);
  const writing =
    options.output === undefined ? print(job.stdout, texts) : writeOutputFile(options.output, texts, options.format);
  await writing.catch((error: NodeJS.ErrnoException) => {
    if (error.syscall !== 'write' && error.syscall !== 'open') throw error;
    progress.say(`Cannot write the results (${error.message}). They are kept: run the same command to print them.`);
    isWritten = false;
  });
  for (const line of await closingLines(ours, stoppedBecause, job)) progress.say(line);
  const summary = await ours.summary();
  const lost = rowsTaken(job) - summary.total_count;
  if (lost > 0) progress.say(`Redis has lost ${plural(lost, 'row')} of the file. ${howToGoOn(options)}`);
  return isWritten && lost <= 0 && summary.rows.complete === summary.total_count ? 0 : EXIT_UNFINISHED;
}

/** Rows that were stopped start first, so that new ones go behind them. */
async function queueStoredRows(job: Job, sheet: Sheet): Promise<void> {
  const { engine, unique, options } = job;
  if (options.retryFailed) {
    if (!unique) await noteFailedRows(job, sheet);
    const row_ids = unique && (await FileRows.of(job, sheet, unique)).rowIds;
    await engine.runs.runFailed(sheet.id, { row_ids, skip_may_have_arrived: !options.retryUnknown });
  }
  await engine.runs.run(sheet.id);
}
