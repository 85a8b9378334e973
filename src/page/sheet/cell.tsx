import type { CellStatus, CellView, RowStatus } from '../../engine/views';
import { asText, clockIn, count, moment } from '../format';

export const STATUS_LABELS: Record<CellStatus | 'pending', string> = {
  pending: 'Not run',
  queued: 'Queued',
  rate_limited: 'Waiting',
  running: 'Running',
  complete: 'Done',
  failed: 'Failed',
  condition_not_met: 'Skipped',
};

export const ROW_LABELS: Record<RowStatus, string> = {
  pending: 'Not run',
  running: 'Under way',
  complete: 'Done',
  has_failures: 'Failed',
};

const WAITING_FOR: Record<string, string> = {
  gap: 'its turn',
  send_hours: 'sending hours',
  daily_limit: 'the daily limit',
  hold: 'a hold to end',
  in_flight: 'earlier calls to end',
  shared_limit: 'the shared limit',
  paused: 'you to resume',
  not_configured: 'this step to be set up',
};

export function StatusPill({ status, cell }: { status: keyof typeof STATUS_LABELS; cell?: CellView }) {
  const { position, warning } = cell ?? {};
  return (
    <span class={`pill ${warning ? 'warned' : status}`}>
      {warning ? 'Warning' : STATUS_LABELS[status]}
      {position !== undefined && ` #${count(position)}`}
    </span>
  );
}

export const reasonText = (reason: string): string =>
  reason.replace(/\brun_if\.$/, '“Run only if”.').replace(/\bmax_wait\b/, '“Longest wait”');

export const hasUnknownOutcome = (cell?: CellView): boolean => cell?.error?.startsWith('outcome_unknown') ?? false;

/** An error may start with a code, which is for programs. */
export const errorText = (error: string): string =>
  error.replace(/^outcome_unknown: /, 'Outcome unknown: ').replace(/^[a-z]+(_[a-z]+)+: /, '');

/** A cell in one line: why it stopped, what it waits for, or what it gave. */
export function describeCell({
  status,
  error,
  reason,
  warning,
  waiting_for,
  expected_release_at,
  timezone,
  hours_open_at,
  outputs = {},
}: CellView): string {
  if (waiting_for === 'not_ready' && expected_release_at)
    return `for an answer that is not ready yet; asks again ${moment(expected_release_at)}`;
  if (timezone && hours_open_at) return `until ${clockIn(hours_open_at, timezone)}`;
  if (waiting_for) {
    const cause = `for ${WAITING_FOR[waiting_for] ?? waiting_for}`;
    return expected_release_at ? `${cause}; goes ${moment(expected_release_at)}` : cause;
  }
  // The pill beside this text says "Failed" already.
  if (error) return errorText(error).replace(/^Failed: /, '');
  if (reason) return reasonText(reason);
  if (warning) return warning;
  if (status !== 'complete') return '';
  const { released_at, ...others } = outputs;
  if (typeof released_at === 'string' && Object.keys(others).length === 0) return `released ${moment(released_at)}`;
  return Object.entries(outputs)
    .map(([name, value]) => `${name}: ${asText(value)}`)
    .join(', ');
}
