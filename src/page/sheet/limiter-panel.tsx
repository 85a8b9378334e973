import type { ReleasesView } from '../../engine/views';
import type { LimiterStatus } from '../api';
import { count, countOf, moment } from '../format';
import { useLoad } from '../hooks';
import { useSharedLimit } from '../shared-limits/api';
import { LimitNotices } from '../shared-limits/notices';
import { usedUp } from '../shared-limits/stops';
import { BarChart } from '../ui/bar-chart';
import { HoldNotice } from '../ui/hold-notice';
import { Icon } from '../ui/icon';
import { ErrorNotice, Notice, NoticeButton } from '../ui/notice';
import { type Step, useBatchSize, useWorkflow, useWorkflowTask } from '../workflow/context';
import { chartReleases } from './releases';

const CHART_EVERY_MS = 2000;

interface LimiterProps {
  step: Step;
  limiter: LimiterStatus;
}

/** The cause that stands between the rows and the destination, with the button that ends it. */
export function LimiterNotice({ step, limiter }: LimiterProps) {
  const { api, apply, summary } = useWorkflow();
  const { data: shared, reload } = useSharedLimit(step.inputs.shared_limit as string | undefined);
  const { paused, paused_reason, paused_lanes, held_until, held_reason } = limiter;
  const { title } = step;
  const hasWaiting = limiter.waiting > 0;
  const resume = () => apply(api.resume(step.action_instance_id)).then(reload);
  const advice = `No waiting row is lost. Mend the cause, then choose ${summary.rows.has_failures > 0 ? 'Retry failures and ' : ''}Resume.`;
  if (paused) {
    return (
      <Notice tone={paused_reason ? 'error' : 'warning'}>
        <strong>
          {title} {paused_reason ? 'has paused itself.' : 'is paused.'}
        </strong>{' '}
        {paused_reason ? advice : 'Rows keep their places until you resume.'}
        {paused_reason && <samp>{paused_reason}</samp>}
        <NoticeButton act={resume}>Resume {title}</NoticeButton>
      </Notice>
    );
  }
  // The end of a hold is no news while the shared limit stops the rows for longer.
  const isOutlasted = shared && (shared.status.paused || (usedUp(shared)?.until ?? '') > (held_until ?? ''));
  return (
    <>
      {paused_lanes > 0 && (
        <Notice tone="error">
          <strong>
            {title} has paused the rows of {countOf(paused_lanes, 'key')}.
          </strong>{' '}
          {!shared?.status.paused && 'The others go on.'} {advice} <samp>{paused_reason}</samp>
          <NoticeButton act={resume}>Resume</NoticeButton>
        </Notice>
      )}
      {held_until && !isOutlasted ? (
        <HoldNotice {...{ title, hasWaiting, resume }} held="rows" until={held_until} reason={held_reason} />
      ) : (
        shared && <LimitNotices limit={shared} reload={() => apply(reload())} hasWaiting={hasWaiting} />
      )}
    </>
  );
}

export function LimiterPanel({ step, limiter }: LimiterProps) {
  const { api, apply } = useWorkflow();
  const task = useWorkflowTask();
  const id = step.action_instance_id;
  const releases = useReleases(step);
  const isBatched = useBatchSize(step) !== undefined;
  const when = (iso: string | null) => (iso && limiter.waiting > 0 ? moment(iso).replace(/^(at|on) /, '') : '–');
  return (
    <section class="card limiter" aria-label={step.title}>
      <div class="stack">
        <header class="line">
          <h3 class="grow">{step.title}</h3>
          <button
            class="small"
            onClick={() => task.start(() => apply(limiter.paused ? api.resume(id) : api.pause(id)))}
          >
            <Icon name={limiter.paused ? 'play' : 'pause'} /> {limiter.paused ? 'Resume' : 'Pause'}
          </button>
        </header>
        <dl>
          <dt>Waiting</dt>
          <dd>{count(limiter.waiting)}</dd>
          <dt>In flight</dt>
          <dd>{count(limiter.in_flight)}</dd>
          {isBatched && releases && (
            <>
              <dt>Rows released</dt>
              <dd>{count(limiter.released)}</dd>
              <dt>Batch calls</dt>
              <dd>{count(releases.batch_calls)}</dd>
            </>
          )}
          {limiter.paused_lanes > 0 && (
            <>
              <dt>Paused keys</dt>
              <dd>{count(limiter.paused_lanes)}</dd>
            </>
          )}
          <dt>Next release</dt>
          <dd>{when(limiter.next_release_at)}</dd>
          <dt>All through</dt>
          <dd>{when(limiter.drains_at)}</dd>
        </dl>
        <ErrorNotice error={task.error} />
      </div>
      <ReleaseChart step={step} releases={releases} isBatched={isBatched} />
    </section>
  );
}

function useReleases(step: Step): ReleasesView | undefined {
  const { api, summary } = useWorkflow();
  const releasedCount = summary.cells[step.action_instance_id]?.complete ?? 0;
  const isRunning = summary.rows.running > 0;
  const { data } = useLoad(
    () => api.releases(step.action_instance_id),
    [isRunning || releasedCount, JSON.stringify(step.inputs)],
    { everyMs: isRunning ? CHART_EVERY_MS : undefined },
  );
  return data;
}

function ReleaseChart({ step, releases, isBatched }: { step: Step; releases?: ReleasesView; isBatched: boolean }) {
  if (!releases?.released_at.length) return <p class="chart-to-come">Releases are drawn here, against the limit.</p>;
  // The bars of batches are calls, and a daily limit counts rows.
  const inputs = isBatched ? { ...step.inputs, daily_limit: undefined } : step.inputs;
  const { bars, spanName, limit, zone } = chartReleases(releases, inputs);
  return (
    <BarChart
      title={`${isBatched ? 'Calls' : 'Releases'} per ${spanName} (${zone})`}
      series={[isBatched ? 'calls' : 'released']}
      bars={bars}
      limit={
        limit ? { value: limit, label: `limit ${count(limit)}${step.inputs.key ? ' for each key' : ''}` } : undefined
      }
    />
  );
}
