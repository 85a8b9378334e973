/** What a run says when something other than its pace keeps rows waiting. */
import type { SharedLimitData } from '../../gate/shared/controls';
import type { LimiterStatus } from './sheet';
import { localTime, pausedPart } from './wording';

/** A run says only the first text of each topic. */
type Notice = [topic: string, text: string];

export function limiterNotices(limiter: LimiterStatus): Notice[] {
  const { stepId, held_until, held_reason, paused, paused_lanes, paused_reason } = limiter;
  const notices: Notice[] = [];
  if (held_until && held_reason) {
    // What follows the status is the reply's own text, which may differ for every row.
    const [status] = held_reason.split(':');
    notices.push([`${stepId} held by ${status}`, `${stepId} is held until ${localTime(held_until)}: ${held_reason}`]);
  }
  if (paused && paused_reason === null) {
    notices.push(['paused', 'This run has been paused. It waits for rowgate resume.']);
  } else if (paused_lanes > 0) {
    const next = 'Those rows stay unsent. The run ends when the rows of the other keys are through.';
    notices.push([`${stepId} lane`, `Warning: ${stepId} paused ${pausedPart(limiter)}: ${paused_reason}\n${next}`]);
  }
  return notices;
}

export function sharedLimitNotices({ name, status }: SharedLimitData): Notice[] {
  const notices: Notice[] = [];
  if (status.warning) notices.push([`${name} warning`, `Warning: shared limit ${name}: ${status.warning}`]);
  if (status.paused) {
    const text = `The shared limit ${name} is paused. The run waits until it is resumed, on the page or with rowgate resume.`;
    notices.push([`${name} paused`, text]);
  }
  return notices;
}
