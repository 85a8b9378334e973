/** The status in words. Names and the words of a destination are users' text, and each stays on its own line. */
import type { WaitingFor } from '../../gate/gate';
import { oneLine } from '../printable';
import { count, duration, localTime, pausedPart } from '../run/wording';
import type { FlowStatus, LimiterLine, SharedLimitLine, Status } from './read-status';

const WAITING_FOR: Record<WaitingFor | 'slot' | 'limiter', string> = {
  gap: 'their turn',
  slot: 'a slot',
  limiter: 'their own limiter',
  send_hours: 'sending hours',
  daily_limit: 'the daily limit',
  hold: 'a hold to end',
  in_flight: 'earlier calls to end',
  shared_limit: 'the shared limit',
  paused: 'a resume',
  not_configured: 'a step to be set up',
};

export const quoted = (name: string) => `"${oneLine(name)}"`;

function causeOf(line: LimiterLine | SharedLimitLine): string {
  const { waiting_for, waiting, paused } = line;
  const limit = 'shared_limit' in line && line.shared_limit;
  if (limit && waiting_for === 'shared_limit') return `the shared limit ${limit}`;
  if (limit && waiting_for === 'paused' && !paused && line.paused_lanes === 0) {
    return `a resume of the shared limit ${limit}`;
  }
  return waiting_for === 'gap' && waiting === 1 ? 'its turn' : WAITING_FOR[waiting_for ?? 'slot'];
}

function describeWait(line: LimiterLine | SharedLimitLine): string {
  const { waiting, in_flight, paused, next_release_at: next, drains_at: end } = line;
  return [
    paused && 'paused',
    waiting > 0 ? `${count(waiting)} waiting for ${causeOf(line)}` : 'nothing waiting',
    in_flight > 0 && `${count(in_flight)} in flight`,
    next && `next ${localTime(next)}`,
    end && `ends ${localTime(end)} (in ${duration(Date.parse(end) - Date.now())})`,
  ]
    .filter(Boolean)
    .join(', ');
}

function describeHold({ held_until, held_reason }: LimiterLine | SharedLimitLine): string[] {
  return held_until ? [`Held until ${localTime(held_until)}${held_reason ? `: ${oneLine(held_reason)}` : '.'}`] : [];
}

function describeLimiter(line: LimiterLine): string[] {
  const pause = line.paused_reason ? [`It has paused ${pausedPart(line)}: ${oneLine(line.paused_reason)}`] : [];
  return [`${oneLine(line.name)}: ${describeWait(line)}`, ...indented([...pause, ...describeHold(line)])];
}

function describeFlow(title: string, { id, name, limiters }: FlowStatus, isNameShared: boolean): string[] {
  const lines = limiters.length > 0 ? limiters.flatMap(describeLimiter) : ['It has no limiter.'];
  return [`${title} ${quoted(name)}${isNameShared ? ` (${id})` : ''}`, ...indented(lines)];
}

function describeSharedLimit(line: SharedLimitLine): string[] {
  const { name, members, learned_share: share, warning } = line;
  const waiting = members.filter((member) => member.waiting > 0);
  const details = [
    ...describeHold(line),
    ...(share < 1 ? [`After refusals, it keeps to ${Math.round(share * 100)}% of its pace.`] : []),
    ...(warning ? [oneLine(warning)] : []),
    ...waiting.map((member) => `${count(member.waiting)} from ${quoted(member.name)}`),
  ];
  return [`Shared limit ${quoted(name)}`, ...indented([describeWait(line), ...indented(details)])];
}

const indented = (lines: string[]) => lines.map((line) => `  ${line}`);

export function describeStatus({ server_running, workflows, runs, shared_limits }: Status, namespace: string): string {
  const uses = new Map<string, number>();
  for (const { name } of [...workflows, ...runs, ...shared_limits]) uses.set(name, (uses.get(name) ?? 0) + 1);
  if (uses.size === 0) return `The namespace ${quoted(namespace)} has no workflow, live run or shared limit.\n`;
  const isShared = ({ name }: FlowStatus) => uses.get(name)! > 1;
  const sections = [
    ...(server_running || workflows.length === 0 ? [] : [['No server is running, so no row of a workflow moves.']]),
    ...workflows.map((flow) => describeFlow('Workflow', flow, isShared(flow))),
    ...runs.map((flow) => describeFlow('Run', flow, isShared(flow))),
    ...shared_limits.map(describeSharedLimit),
  ];
  return `${sections.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}
