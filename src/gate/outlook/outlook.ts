import { isoTime } from '../../plugin/values';
import { asList } from '../../store/store';
import type { GateStatus, Position, WaitingFor } from '../gate';
import { calendarFor } from '../calendar/calendar';
import { slotAt, type LaneHistory } from '../calendar/projection';
import { Timetable } from './timetable';
import type { Competition } from '../shared/types';

/** One line of a lane, with the account that it draws on. */
export interface LineView extends LaneHistory {
  waiting: number;
  flying: number;
  /** Present on the line that stands for unread lanes: none of them is due before this time. */
  notBefore?: number;
  /** The longer of the lane's own hold and its shared limit's. */
  holdUntil: number;
  heldReason?: string;
  pausedReason?: string;
  /** Its rows wait aside, each for a time of its own, and hold up no other. */
  isAside?: true;
  /** Where it stands at each account of a shared limit. `competition` is an index into the snapshot's list. */
  standings?: { competition: number; lanesAhead: number; callsAhead: number; callsPerRow: number }[];
}

/** A limiter as one script saw it. */
export interface Snapshot {
  now: number;
  inputs: string;
  limiter: {
    waiting: number;
    flying: number;
    released: number;
    givenUp?: number;
    isPaused?: true;
    isMember?: true;
  };
  /** The shared limit that it names, if that exists. */
  shared?: { isPaused?: true; competitions: Competition[] };
}

export interface StatusSnapshot extends Snapshot {
  /** The lines of the lanes that were read and are not idle. */
  lines: LineView[];
  latestHold?: { holdUntil: number; heldReason?: string };
  pause: { isShown: boolean; reason?: string; lanes: number };
  /** Present if rows wait in lanes that were not read. `line` stands for those lanes, unless all of them are paused. */
  unread?: { mayBePaused: boolean; line?: LineView };
}

const timeOrNull = (epochMs: number | undefined) => (epochMs && Number.isFinite(epochMs) ? isoTime(epochMs) : null);

/** Works out from a snapshot when waiting rows will go, and what they wait for. */
export class Outlook {
  private readonly timetables = new Map<number, Timetable>();

  constructor(private readonly snapshot: Snapshot) {}

  position(line: LineView, position: number): Position {
    const at = this.isPaused(line) ? undefined : this.slotAt(line, position);
    return { position, expected_release_at: timeOrNull(at), waiting_for: this.obstacle(line) };
  }

  status({ lines: read, latestHold, pause, unread }: StatusSnapshot): GateStatus & { given_up: number } {
    const { limiter, now } = this.snapshot;
    const lines = [...asList(read), ...(unread?.line ? [unread.line] : [])];
    let held = latestHold && latestHold.holdUntil > now ? latestHold : undefined;
    let [nextAt, drainsAt] = [Infinity, unread?.mayBePaused ? Infinity : 0];
    let next: LineView | undefined;
    for (const line of lines) {
      if (!line.isAside && line.holdUntil > (held?.holdUntil ?? now)) held = line;
      if (line.waiting === 0) continue;
      const isPaused = this.isPaused(line);
      const at = isPaused ? Infinity : this.slotAt(line, 1);
      if (!next || at < nextAt || this.isPaused(next)) [next, nextAt] = [line, at];
      if (drainsAt < Infinity) drainsAt = isPaused ? Infinity : Math.max(drainsAt, this.slotAt(line, line.waiting));
    }
    // However the unread rows are spread, the last of them needs the limiter's last slot of its shared limit.
    const placed = unread && lines.find(({ standings }) => asList(standings).length > 0);
    if (placed && drainsAt < Infinity) drainsAt = Math.max(drainsAt, this.sharedSlotAt(placed, Infinity));
    return {
      waiting: limiter.waiting,
      in_flight: limiter.flying,
      released: limiter.released,
      paused: pause.isShown,
      paused_reason: pause.reason ?? null,
      paused_lanes: pause.lanes,
      waiting_for: next ? this.obstacle(next) : null,
      held_until: timeOrNull(held?.holdUntil),
      held_reason: held?.heldReason ?? null,
      next_release_at: timeOrNull(nextAt),
      drains_at: timeOrNull(drainsAt),
      given_up: limiter.givenUp ?? 0,
    };
  }

  private isPaused(line: LineView): boolean {
    const { limiter, shared } = this.snapshot;
    return Boolean(limiter.isPaused ?? shared?.isPaused ?? line.pausedReason !== undefined);
  }

  /** The line's own gap and calendar count from the time at which a shared limit lets its first row go. */
  private slotAt(line: LineView, position: number): number {
    const { inputs, now } = this.snapshot;
    const from = Math.max(now, line.holdUntil, line.notBefore ?? 0, this.sharedSlotAt(line, 1));
    if (from === Infinity) return Infinity;
    return Math.max(slotAt(calendarFor(inputs), line, from, position) ?? Infinity, this.sharedSlotAt(line, position));
  }

  private sharedSlotAt({ standings }: LineView, position: number): number {
    const { now, limiter, shared } = this.snapshot;
    if (!shared) return limiter.isMember ? Infinity : 0;
    const times = asList(standings).map(({ competition, lanesAhead, callsAhead, callsPerRow }) => {
      const timetable = this.timetables.get(competition) ?? new Timetable(shared.competitions[competition]!, now);
      this.timetables.set(competition, timetable);
      return timetable.timeOf(callsAhead + (position - 1) * callsPerRow + 1, lanesAhead);
    });
    return Math.max(0, ...times);
  }

  /** What stands between the line and its next slot. */
  private obstacle(line: LineView): WaitingFor {
    const { inputs, now } = this.snapshot;
    const calendar = calendarFor(inputs);
    const { date, isOpen, gapMs, dailyLimit = Infinity, maxInFlight = Infinity } = calendar.spanAt(now);
    if (this.isPaused(line)) return 'paused';
    if (line.holdUntil > now) return 'hold';
    if (line.date === date && line.used >= dailyLimit) return 'daily_limit';
    if (!isOpen || !calendar.spanAt(Math.max(now, line.last + gapMs)).isOpen) return 'send_hours';
    if (line.flying >= maxInFlight) return 'in_flight';
    const sharedAt = this.sharedSlotAt(line, 1);
    const ownAt = line.last + gapMs;
    return sharedAt > 0 && (ownAt <= now || sharedAt > ownAt) ? 'shared_limit' : 'gap';
  }
}
