/** `rowgate run`, in order: read the files, plan, bring the stored run in line, send, and report. */
import type { Engine } from '../../engine/engine';
import type { NodeView } from '../../engine/views';
import { RowgateError, show } from '../../plugin/errors';
import { exitCodeFor } from '../stop-signal';
import type { Terminal } from '../terminal';
import { applyChanges } from './changed-rows';
import { chainProblems, withCheckedSteps } from './check';
import { dryRun } from './dry-run';
import { heedEarlierFiles, noteChoice } from './earlier-files';
import { checkTypes } from './input-types';
import type { Job } from './job';
import { checkOutputFile } from './output-file';
import { plan, type Plan } from './plan';
import { applySteps, applyTypes, createRun } from './prepare';
import { Progress } from './progress';
import { howToGoOn, report, reportStop } from './report';
import { startRetries } from './retries';
import { checkRowsFile } from './rows-file';
import type { RunOptions } from './run-options';
import { withSession } from './session';
import { declareLimits } from './shared-limits';
import type { Sheet } from './sheet';
import { storeAndSend } from './store-rows';
import { getTokens } from './tokens';
import { forgetFileRun, makeUnique, readUniqueColumn, rowsTaken, storedRun, takeOver, uniqueNameOf } from './unique-by';
import { watch } from './watch';
import { plural } from './wording';
import { badFile, readWorkflowFile } from './workflow-file';

const EXIT_UNFINISHED = 1;
const FAILS_EVERY_ROW = ['unset_secret', 'host_not_allowed'];
const STOPPING = 'Stopping once the calls in flight are answered and saved. A second Ctrl-C does not wait for that.';

/** Gives the exit code. Bad input is thrown as a `RowgateError`, always before anything is sent. */
export async function run(
  workflowPath: string,
  rowsPath: string,
  options: RunOptions,
  { stdout, stderr, stopSignal }: Terminal,
): Promise<number> {
  const progress = new Progress(stderr);
  const files = await readFiles(workflowPath, rowsPath, options, progress);
  const signal = stopSignal();
  signal.addEventListener('abort', () => progress.say(STOPPING));
  let engine: Engine | undefined;
  try {
    return await withSession(options, files, progress, async (session) => {
      engine = session.engine;
      const job = await heedEarlierFiles({ ...session, ...files, options, stdout, progress, signal });
      if (options.dryRun) return dryRun(job).then(() => 0);
      return (await sendFile(job)) ? 0 : EXIT_UNFINISHED;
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

/** All the checks that need no Redis. */
async function readFiles(workflowPath: string, rowsPath: string, options: RunOptions, progress: Progress) {
  const workflow = await readWorkflowFile(workflowPath);
  const rows = await checkRowsFile(rowsPath, options, workflow, progress);
  await checkTypes(rows, workflow);
  if (options.output !== undefined) await checkOutputFile(options.output, [workflowPath, rowsPath]);
  if (workflow.uniqueBy === undefined) return { workflow, rows };

  const unique = await readUniqueColumn(workflowPath, rows, workflow.uniqueBy);
  const repeats = rows.rowCount - rowsTaken({ rows, unique });
  if (repeats > 0) {
    progress.say(
      `Notice: ${rowsPath}: left out ${plural(repeats, 'row')} whose ${show(unique.name)} an earlier row has.`,
    );
  }
  return { workflow, rows, unique };
}

/** Gives whether every row of the file is through. */
async function sendFile(job: Job): Promise<boolean> {
  const steps = await withCheckedSteps(job.engine, job.workflow, job.rows, (checked) => checked);
  const planned = await announcePlan(job, steps);
  const sheet = await openSheet(job, steps, planned);
  try {
    if (planned.rowsToSend === 0) {
      await applyChanges(job, sheet, planned.changes);
      return await report(job, sheet, planned);
    }
    await prepareToSend(job, sheet, steps, planned);
    if (!(await storeAndSend(job, sheet))) return false;
    return await report(job, sheet, planned, await watchToEnd(job, sheet));
  } catch (error) {
    if (job.signal.aborted) await reportStop(job, sheet, planned);
    throw error;
  }
}

/** Says what is about to be sent, or throws if it cannot be. */
async function announcePlan(job: Job, steps: NodeView[]): Promise<Plan> {
  const stored = await storedRun(job);
  if (stored && job.unique) {
    // Making a column unique deletes unsent repeats, which a command that is refused must not do.
    if (!(await uniqueNameOf(stored))) await checkedPlan(job, steps, stored);
    await takeOver(job, stored, job.unique);
  }
  const planned = await checkedPlan(job, steps, stored);
  if (planned.rowsToSend > 0) {
    for (const { message } of chainProblems(steps)) job.progress.say(`Warning: ${message}`);
    await getTokens(job, steps);
  }
  for (const message of planned.messages) job.progress.say(message);
  return planned;
}

async function checkedPlan(job: Job, steps: NodeView[], stored?: Sheet): Promise<Plan> {
  const planned = await plan(job, steps, stored);
  const fatal = chainProblems(steps).flatMap(({ code, message }) => (FAILS_EVERY_ROW.includes(code) ? message : []));
  if (planned.rowsToSend > 0 && fatal.length > 0) throw badFile(job.workflow.path, fatal);
  return planned;
}

/** The stored run that the plan keeps, or else a new one. */
async function openSheet(job: Job, steps: NodeView[], { kept }: Plan): Promise<Sheet> {
  const { engine, workflow, rows, unique, options, signal } = job;
  if (options.restart) await forgetFileRun(job);
  // The choice goes first, since a run that is stored with none takes every row.
  if (!unique) await noteChoice(job);
  const sheet = kept ?? (await createRun(engine, workflow.name, steps, rows, signal));
  if (unique && !kept) await makeUnique(sheet, rows, unique);
  if (unique) await job.noteName();
  return sheet;
}

/** Nothing is sent meanwhile, since the engine has not been started. Stored rows start here, so new ones go behind. */
async function prepareToSend(job: Job, sheet: Sheet, steps: NodeView[], { changes, retries }: Plan): Promise<void> {
  const { engine, workflow, progress } = job;
  await declareLimits(engine, workflow, progress);
  await applyTypes(job, sheet);
  await applySteps(sheet, steps);
  await applyChanges(job, sheet, changes);
  if (retries) await startRetries(job, sheet, retries);
  await engine.runs.run(sheet.id);
  for (const { stepId, paused, paused_lanes } of await sheet.limiters()) {
    if (paused || paused_lanes > 0) await engine.limiters.resume(sheet.id, stepId, { keepsHolds: true });
  }
}

/** Gives the reason, if the run ends while rows still wait. */
async function watchToEnd({ engine, progress, signal }: Job, sheet: Sheet): Promise<string | undefined> {
  try {
    return await watch(sheet, progress, signal);
  } catch (error) {
    if (!(error instanceof RowgateError)) throw error;
    // A shared limit may have been deleted, for instance. The counts are true only once the last calls are saved.
    await engine.stopWork();
    return error.message;
  } finally {
    progress.clear();
  }
}
