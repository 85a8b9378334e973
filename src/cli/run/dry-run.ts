import type { Engine } from '../../engine/engine';
import type { NodeView } from '../../engine/views';
import type { FileRow } from '../../files/read-rows';
import type { RequestPreview } from '../../plugin/action';
import { RowgateError } from '../../plugin/errors';
import { forecast } from '../../library/forecast';
import type { SharedLimitSettings } from '../../gate/shared/settings';
import { print } from '../print';
import { chainProblems, describeColumns, withCheckedSteps } from './check';
import type { Job } from './job';
import { nextRow } from './next-row';
import { plan } from './plan';
import { declareLimits, limitsNamedBy } from './shared-limits';
import { actionOf } from './sheet';
import { hasFileRun, storedRun } from './unique-by';
import { count, duration, localTime, plural } from './wording';

const DAYS_SHOWN = 14;
const UNREAD_RUN =
  'An earlier rowgate stored this run. Without --dry-run it is migrated, and goes on where it was. ' +
  'The forecast counts every row, also those that are done.';
const UNREAD_FILE_RUN = 'A run that is stored for this file is taken over too. What it has sent is not counted here.';

export function dryRun(job: Job): Promise<void> {
  const { engine, workflow, rows, options, progress } = job;
  return withCheckedSteps(engine, workflow, rows, async (steps, workflowId) => {
    const planned = await plan(job, steps, await storedRun(job));
    for (const message of job.isUnread && !options.restart ? [UNREAD_RUN] : planned.messages) progress.say(message);
    if (!options.restart && (await hasFileRun(job))) progress.say(UNREAD_FILE_RUN);
    const declared = await declareLimits(engine, workflow, progress, { isDryRun: true });
    const sections = [
      [describeColumns(rows)],
      ...(await describeRequests(engine, workflowId, steps, await nextRow(job, planned))),
      ...(await describeLimits(engine, steps, planned.rowsToSend, declared)),
    ];
    await print(job.stdout, [`${sections.map((lines) => lines.join('\n')).join('\n\n')}\n`]);
    for (const { message } of chainProblems(steps)) progress.say(`Warning: ${message}`);
    progress.say('This was a dry run. Nothing was sent.');
  });
}

async function describeRequests(
  engine: Engine,
  workflowId: string,
  steps: NodeView[],
  row?: FileRow,
): Promise<string[][]> {
  if (!row) return [['No row of this file is left to send.']];
  const sections: string[][] = [];
  for (const step of steps.filter((node) => actionOf(node)?.preview !== undefined)) {
    const preview = engine.steps.preview(workflowId, step.action_instance_id, { values: row.values });
    sections.push([
      `First request (${step.action_instance_id}, the row on line ${row.line}):`,
      ...(await preview.then(describeRequest, describeFailure)),
    ]);
  }
  return sections;
}

/** The shared limits, and a forecast for `rowCount` rows at each limiter. */
async function describeLimits(
  engine: Engine,
  steps: NodeView[],
  rowCount: number,
  declared: Map<string, SharedLimitSettings>,
): Promise<string[][]> {
  const sections: string[][] = [];
  const limits = new Map<string, SharedLimitSettings>();
  for (const name of limitsNamedBy(steps)) {
    const settings = declared.get(name) ?? (await engine.sharedLimits.settingsOf(name));
    limits.set(name, settings);
    sections.push([`Shared limit ${name}:`, `  ${JSON.stringify(settings)}`]);
  }
  const limiters = steps.filter((node) => actionOf(node)?.parksRows);
  if (limiters.length === 0) sections.push(['No forecast: the chain has no limiter, so rows go as fast as they can.']);
  else if (rowCount > 0) sections.push(...limiters.map((step) => describeForecast(step, steps, rowCount, limits)));
  return sections;
}

function describeRequest({ method, url, headers, body }: RequestPreview): string[] {
  return [
    `  ${method} ${url}`,
    ...Object.entries(headers).map(([name, value]) => `  ${name}: ${value}`),
    ...(body === null ? [] : ['', `  ${body}`]),
  ];
}

/** A real run would fail this row and send the others, so the dry run goes on too. */
function describeFailure(error: unknown): string[] {
  if (!(error instanceof RowgateError) || error.code.startsWith('store_')) throw error;
  return [`  This row would fail: ${error.message}`];
}

function batchSizeAfter(limiter: NodeView, steps: NodeView[]): number | undefined {
  const next = steps[steps.indexOf(limiter) + 1];
  if (!next || !actionOf(limiter)?.releasesBatches?.(limiter.inputs)) return undefined;
  return actionOf(next)?.batch?.sizeOf(next.inputs);
}

function describeForecast(
  limiter: NodeView,
  steps: NodeView[],
  rowCount: number,
  limits: Map<string, SharedLimitSettings>,
): string[] {
  const { action_instance_id, inputs } = limiter;
  const batchSize = batchSizeAfter(limiter, steps);
  const isFiltered = steps.slice(0, steps.indexOf(limiter)).some(({ action_id }) => action_id === 'filter');
  const now = new Date();
  const zone = inputs.timezone as string | undefined;
  const { requests, per, shared_limit: limit } = inputs as Record<string, string | undefined>;
  const about = [action_instance_id, requests && `${requests} per ${per}`, limit && `shared limit ${limit}`, zone];
  const title = `Forecast (${about.filter(Boolean).join(', ')}):`;
  try {
    const {
      days,
      first_release_at,
      drains_at,
      warnings = [],
    } = forecast({
      inputs,
      shared_limits: Object.fromEntries(limits),
      rows_per_slot: batchSize,
      arrivals: [{ at: now.toISOString(), rows: rowCount }],
    });
    const expired = days.reduce((total, day) => total + day.expired, 0);
    const byDay = days.map(
      (day) =>
        `  ${day.date}  ${count(day.released)} released, ${day.expired > 0 ? `${count(day.expired)} expired, ` : ''}` +
        `${count(day.carried_over)} carried over`,
    );
    const pace = (firstAt: string, lastAt: string) =>
      `  ${plural(rowCount, 'row')} in ${duration(Date.parse(lastAt) - now.getTime())}: ` +
      `the first at ${localTime(firstAt, zone)}, ${expired > 0 ? 'until' : 'the last at'} ${localTime(lastAt, zone)}.`;
    return [
      title,
      ...(first_release_at ? [pace(first_release_at, drains_at!)] : []),
      ...(expired > 0 ? [`  ${plural(expired, 'row')} would reach max_wait, and not go.`] : []),
      ...(batchSize ? [`  That is with full batches of ${plural(batchSize, 'row')}, and none sent twice.`] : []),
      ...(days.length > 1 ? byDay.slice(0, DAYS_SHOWN) : []),
      ...(days.length > DAYS_SHOWN ? [`  and ${plural(days.length - DAYS_SHOWN, 'more day')}`] : []),
      ...(limit
        ? [
            `  That is with one call for each ${batchSize ? 'batch' : 'row'}, and the whole shared limit unused and free for this step.`,
          ]
        : []),
      ...(limit ? warnings.map(({ message }) => `  ${message}`) : []),
      ...(isFiltered ? ['  That is with every row passing the filter.'] : []),
      ...(inputs.row_timezone ? [`  That is with every row in ${zone ?? 'UTC'}, whatever its row_timezone.`] : []),
      ...(inputs.key || inputs.exclude
        ? ['  That is with every row in one lane. key and exclude make it sooner.']
        : []),
    ];
  } catch (error) {
    if (!(error instanceof RowgateError)) throw error;
    return [title, `  ${error.message}`];
  }
}
