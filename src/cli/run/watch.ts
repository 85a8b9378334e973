import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeView, SheetSummary } from '../../engine/views';
import type { GateStatus } from '../../gate/gate';
import { limiterNotices, sharedLimitNotices } from './notices';
import type { Progress } from './progress';
import { actionOf, finishedCount, type LimiterStatus, type Sheet } from './sheet';
import { count, localTime, pausedPart } from './wording';

const POLL_MS = 200;
/** A chain with many limiters and lanes is slow to report on. Watching it takes a tenth of the time at most. */
const REST_PER_MS_OF_POLLING = 10;
const LONG_WAIT_MS = 60_000;

/** Shows progress until every row is finished or a limiter has paused itself. Gives the reason for such a pause. */
export async function watch(sheet: Sheet, progress: Progress, signal: AbortSignal): Promise<string | undefined> {
  const told = new Set<string>();
  const steps = await sheet.steps();
  for (;;) {
    const startedAtMs = performance.now();
    const summary = await sheet.summary();
    if (summary.rows.running === 0) return undefined;
    const limiters = await sheet.limiters();
    const paused = stuckLimiter(limiters, summary.rows.running);
    if (paused) return `${paused.stepId} paused ${pausedPart(paused)}: ${paused.paused_reason}`;

    const sharedLimits = await sheet.sharedLimits();
    for (const [topic, text] of [...limiters.flatMap(limiterNotices), ...sharedLimits.flatMap(sharedLimitNotices)]) {
      if (!told.has(topic)) progress.say(text);
      told.add(topic);
    }
    const pausedLimit = sharedLimits.find(({ status }) => status.paused);

    // A limiter knows only of the rows that have reached it.
    const drainTimes = limiters.flatMap(({ stepId, drains_at }) =>
      drains_at && !summary.cells[stepId]?.queued ? [Date.parse(drains_at)] : [],
    );
    progress.show({
      label: 'Sending',
      done: finishedCount(summary),
      total: summary.total_count,
      failed: summary.rows.has_failures,
      waits: describeLaterWaits(steps, summary),
      leftMs: drainTimes.length > 0 ? Math.max(Math.max(...drainTimes) - Date.now(), 0) : undefined,
      note: pausedLimit
        ? `the shared limit ${pausedLimit.name} is paused`
        : limiters.map(describeWait).find((note) => note !== undefined),
    });
    const pollMs = Math.min(performance.now() - startedAtMs, 500);
    await sleep(Math.max(POLL_MS, pollMs * REST_PER_MS_OF_POLLING), undefined, { signal });
  }
}

/** Where only some keys' lanes are paused, rows of other keys may still be on their way, and the run waits for those. */
function stuckLimiter(limiters: LimiterStatus[], runningRows: number): LimiterStatus | undefined {
  // A limiter that a user has paused has no reason, and the run waits for its resume.
  const stuck = limiters
    .filter(({ paused, paused_reason }) => paused && paused_reason !== null)
    .filter(({ waiting, in_flight }) => waiting > 0 && in_flight === 0);
  const areAllRowsStuck = stuck.reduce((sum, { waiting }) => sum + waiting, 0) >= runningRows;
  return stuck.find(({ paused_lanes }) => paused_lanes === 0 || areAllRowsStuck);
}

function describeWait({ paused, held_until, next_release_at }: GateStatus): string | undefined {
  if (paused) return 'paused';
  if (held_until) return `held until ${localTime(held_until)}`;
  const isFar = next_release_at && Date.parse(next_release_at) - Date.now() > LONG_WAIT_MS;
  return isFar ? `next at ${localTime(next_release_at)}` : undefined;
}

/** Rows that wait at a step other than a limiter: for a job that the API has not finished, a delay or a retry. */
function describeLaterWaits(steps: NodeView[], { cells }: SheetSummary): string[] {
  return steps.flatMap((step) => {
    const waiting = cells[step.action_instance_id]?.rate_limited;
    if (!waiting || actionOf(step)?.parksRows) return [];
    const rules = (step.inputs.reply_rules ?? []) as { then?: string }[];
    const what = rules.some(({ then }) => then === 'not_ready') ? ' for a result' : '';
    return `${count(waiting)} waiting${what} at ${step.action_instance_id}`;
  });
}
