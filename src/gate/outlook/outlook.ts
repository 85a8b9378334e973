import { isoTime } from '../../plugin/values';
import type { GateStatus, Position, WaitingFor } from '../gate';
import { calendarFor } from '../calendar/calendar';
import { slotAt, type LaneHistory } from '../calendar/projection';
import type { CompiledLimit } from '../shared/rules';
import { Timetable } from './projection/timetable';
import type { Competition } from '../shared/types';

/** One line of a lane, with the account that it draws on. */
export interface Line extends LaneHistory {
  waiting: number;
  flying: number;
  isMain: boolean;
  /** The longer of the lane's own hold and its shared limit's. */
  holdUntil: number;
  heldReason?: string;
  pausedReason?: string;
  /** Present if its rows wait for slots of a shared limit. `competition` is an index into the snapshot's list. */
  place?: { competition: number; lanesAhead: number; callsAhead: number; callsPerRow: number };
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
    pausedReason?: string;
    isMember?: true;
  };
  /** The shared limit that it names, if that exists. */
  shared?: { limit: CompiledLimit & { isPaused?: true }; competitions: Competition[] };
}

const timeOrNull = (epochMs: number | undefined) => (epochMs && Number.isFinite(epochMs) ? isoTime(epochMs) : null);

/** Works out from a snapshot when waiting rows will go, and what they wait for. */
export class Outlook {
  private held?: { holdUntil: number; heldReason?: string };
  private nextAt = Infinity;
  private drainsAt = 0;
  private readonly pausedReasons: string[] = [];
  private canMove = false;

  private readonly timetables = new Map<number, Timetable>();

  constructor(private snapshot: Snapshot) {}

  /** The lines that follow were seen by a later script. */
  continueWith(snapshot: Snapshot): void {
    // One account's timetable is the same for every page of lanes.
    if (snapshot.shared?.limit.isPerKey || this.snapshot.shared?.limit.isPerKey) this.timetables.clear();
    this.snapshot = { ...snapshot, limiter: this.snapshot.limiter };
  }

  position(line: Line, position: number): Position {
    if (this.isPaused(line)) return { position, expected_release_at: null, waiting_for: 'paused' };
    return { position, expected_release_at: timeOrNull(this.slotAt(line, position)), waiting_for: this.obstacle(line) };
  }

  /** Counts a line into the status. */
  include(line: Line): void {
    if (line.holdUntil > (this.held?.holdUntil ?? this.snapshot.now)) this.held = line;
    if (line.pausedReason !== undefined && line.isMain) this.pausedReasons.push(line.pausedReason);
    this.canMove ||= line.pausedReason === undefined && line.waiting + line.flying > 0;
    if (line.waiting === 0) return;
    if (this.isPaused(line)) {
      this.drainsAt = Infinity;
      return;
    }
    this.nextAt = Math.min(this.nextAt, this.slotAt(line, 1));
    if (this.drainsAt < Infinity) this.drainsAt = Math.max(this.drainsAt, this.slotAt(line, line.waiting));
  }

  status(): GateStatus & { given_up: number } {
    const { limiter } = this.snapshot;
    const pausedLanes = this.pausedReasons.length;
    return {
      waiting: limiter.waiting,
      in_flight: limiter.flying,
      released: limiter.released,
      paused: limiter.isPaused ?? (pausedLanes > 0 && !this.canMove),
      paused_reason: limiter.pausedReason ?? this.pausedReasons[0] ?? null,
      paused_lanes: pausedLanes,
      held_until: timeOrNull(this.held?.holdUntil),
      held_reason: this.held?.heldReason ?? null,
      next_release_at: timeOrNull(this.nextAt),
      drains_at: timeOrNull(this.drainsAt),
      given_up: limiter.givenUp ?? 0,
    };
  }

  private isPaused(line: Line): boolean {
    const { limiter, shared } = this.snapshot;
    return Boolean(limiter.isPaused ?? shared?.limit.isPaused ?? line.pausedReason !== undefined);
  }

  private slotAt(line: Line, position: number): number {
    return Math.max(this.ownSlotAt(line, position), this.sharedSlotAt(line, position));
  }

  private ownSlotAt(line: Line, position: number): number {
    const { inputs, now } = this.snapshot;
    return slotAt(calendarFor(inputs), line, Math.max(now, line.holdUntil), position) ?? Infinity;
  }

  private sharedSlotAt({ place }: Line, position: number): number {
    const { now, limiter, shared } = this.snapshot;
    if (!shared) return limiter.isMember ? Infinity : 0;
    if (!place) return 0;
    const { competition, lanesAhead, callsAhead, callsPerRow } = place;
    let timetable = this.timetables.get(competition);
    if (!timetable) {
      timetable = new Timetable(shared.limit, shared.competitions[competition]!, now);
      this.timetables.set(competition, timetable);
    }
    return timetable.timeOf(callsAhead + (position - 1) * callsPerRow + 1, lanesAhead);
  }

  /** What stands between the line and its next slot. */
  private obstacle(line: Line): WaitingFor {
    const { inputs, now } = this.snapshot;
    const calendar = calendarFor(inputs);
    const { date, isOpen, gapMs, dailyLimit = Infinity, maxInFlight = Infinity } = calendar.spanAt(now);
    if (line.holdUntil > now) return 'hold';
    if (line.date === date && line.used >= dailyLimit) return 'daily_limit';
    if (!isOpen || !calendar.spanAt(Math.max(now, line.last + gapMs)).isOpen) return 'send_hours';
    if (line.flying >= maxInFlight) return 'in_flight';
    const sharedAt = this.sharedSlotAt(line, 1);
    const ownAt = line.last + gapMs;
    return sharedAt > 0 && (ownAt <= now || sharedAt > ownAt) ? 'shared_limit' : 'gap';
  }
}
