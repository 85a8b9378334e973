import { isoTime } from '../../plugin/values';
import { asList } from '../../store/store';
import type { GateStatus, Position, WaitingFor } from '../gate';
import { calendarFor } from '../calendar/calendar';
import { slotAt, type LaneHistory } from '../calendar/projection';
import { Queue, type Prospect, type QueueView } from './queue';
import { Timetable } from './timetable';
import type { Competition } from '../shared/types';

/** How many steps one answer may spend on playing queues forward. It takes some tens of milliseconds. */
const WORK_ON_QUEUES = 300_000;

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
  /** The zone of its rows, if not the limiter's own. */
  zone?: string;
  /** The queue that it is part of, as an index into the snapshot's list. */
  queue?: number;
  /** Where it stands at each account of a shared limit. `competition` is an index into the snapshot's list. */
  standings?: { competition: number; lanesAhead: number; callsAhead: number; callsPerSlot: number }[];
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
    /** A later step is not set up. */
    isBlocked?: true;
  };
  /** Under `row_timezone` or `max_wait`: one for each lane that was read, as far as the script had time. */
  queues?: QueueView[];
  /** The shared limit that it names, if that exists. */
  shared?: { isPaused?: true; competitions: Competition[] };
}

export interface StatusSnapshot extends Snapshot {
  /** The lines of the lanes that were read and are not idle. */
  lines: LineView[];
  latestHold?: { holdUntil: number; heldReason?: string };
  pause: { isShown: boolean; reason?: string; lanes: number; keys?: string[] };
  /** Present if rows wait in lanes that were not read. `line` stands for those lanes, unless all of them are paused. */
  unread?: { mayBePaused: boolean; line?: LineView };
}

const timeOrNull = (epochMs: number | undefined) => (epochMs && Number.isFinite(epochMs) ? isoTime(epochMs) : null);

/** Works out from a snapshot when waiting rows will go, and what they wait for. */
export class Outlook {
  private readonly timetables = new Map<number, Timetable>();
  private readonly queues = new Map<number, Queue>();

  constructor(private readonly snapshot: Snapshot) {}

  /** `place` counts from 1 in the row's own line. */
  position(line: LineView, place: number): Position {
    const { inputs, now } = this.snapshot;
    const calendar = calendarFor(inputs);
    const { position, goesAt } = this.prospect(line, place);
    const answer = {
      position: this.queueOf(line)?.hasManyZones ? position : place,
      expected_release_at: this.isStopped(line) ? null : timeOrNull(goesAt),
      waiting_for: this.obstacle(line, place),
    };
    if (!calendar.hasRowZones || answer.waiting_for !== 'send_hours') return answer;
    const own = calendar.inZone(line.zone);
    const opensAt = timeOrNull(own.openFrom(Math.max(now, line.last + calendar.gapMs)));
    return opensAt ? { ...answer, timezone: own.timezone, hours_open_at: opensAt } : answer;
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
      const isStopped = this.isStopped(line);
      const at = isStopped ? Infinity : this.prospect(line, 1).goesAt;
      if (!next || at < nextAt || this.isStopped(next)) [next, nextAt] = [line, at];
      if (drainsAt < Infinity) drainsAt = isStopped ? Infinity : Math.max(drainsAt, this.drainsAt(line));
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
      ...(pause.keys && { paused_keys: pause.keys.sort() }),
      waiting_for: next ? this.obstacle(next, 1) : null,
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

  private isStopped(line: LineView): boolean {
    return this.isPaused(line) || this.snapshot.limiter.isBlocked === true;
  }

  /** The line's own gap and calendar count from the time at which a shared limit lets its first row go. */
  private startOf(line: LineView): number {
    return Math.max(this.snapshot.now, line.holdUntil, line.notBefore ?? 0, this.sharedSlotAt(line, 1));
  }

  private queueOf(line: LineView): Queue | undefined {
    const { inputs, queues = [] } = this.snapshot;
    if (line.queue === undefined) return undefined;
    let queue = this.queues.get(line.queue);
    if (!queue) {
      const from = this.startOf(line);
      if (from === Infinity) return undefined;
      queue = new Queue(queues[line.queue]!, calendarFor(inputs), { ...line }, from, WORK_ON_QUEUES / queues.length);
      this.queues.set(line.queue, queue);
    }
    return queue;
  }

  private prospect(line: LineView, place: number): Pick<Prospect, 'position' | 'goesAt'> {
    const queued = this.queueOf(line)?.prospectOf(line.zone ?? '', place - 1);
    const position = queued?.position ?? place;
    const at = Math.max(queued?.goesAt ?? this.aloneAt(line, place), this.sharedSlotAt(line, position));
    const calendar = calendarFor(this.snapshot.inputs);
    const goesAt = calendar.hasRowZones ? calendar.inZone(line.zone).openFrom(at) : at;
    return { position, goesAt: goesAt < (queued?.expiresAt ?? Infinity) ? goesAt : Infinity };
  }

  /** When a row would go if its line were the lane's only one, and no row expired. */
  private aloneAt(line: LineView, place: number): number {
    const [calendar, from] = [calendarFor(this.snapshot.inputs), this.startOf(line)];
    if (from === Infinity) return Infinity;
    if (!calendar.hasRowZones) return slotAt(calendar, line, from, place) ?? Infinity;
    // The lane's count is for a date of the limiter's zone, which the calendar of another zone cannot tell.
    const start = slotAt(calendar.ofLane, line, from, 1);
    return (start && slotAt(calendar.inZone(line.zone), { ...line, used: 0 }, start, place)) ?? Infinity;
  }

  private drainsAt(line: LineView): number {
    const queue = this.queueOf(line);
    if (!queue) return this.prospect(line, line.waiting).goesAt;
    return Math.min(Math.max(queue.endsAt, this.sharedSlotAt(line, queue.length)), queue.expiresAt);
  }

  private sharedSlotAt({ standings, rowsPerSlot = 1 }: LineView, position: number): number {
    const { now, limiter, shared } = this.snapshot;
    if (!shared) return limiter.isMember ? Infinity : 0;
    const slotsAhead = (position - 1) / rowsPerSlot;
    const times = asList(standings).map(({ competition, lanesAhead, callsAhead, callsPerSlot }) => {
      const timetable = this.timetables.get(competition) ?? new Timetable(shared.competitions[competition]!, now);
      this.timetables.set(competition, timetable);
      return timetable.timeOf(callsAhead + Math.floor(slotsAhead) * callsPerSlot + 1, lanesAhead, slotsAhead % 1 || 0);
    });
    return Math.max(0, ...times);
  }

  /** What stands between a row's line and its next slot. */
  private obstacle(line: LineView, place: number): WaitingFor {
    const { inputs, now, limiter } = this.snapshot;
    const calendar = calendarFor(inputs);
    const { date, gapMs, dailyLimit = Infinity, maxInFlight = Infinity } = calendar.ofLane.spanAt(now);
    const left = dailyLimit - (line.date === date ? line.used : 0);
    const isShut = (at: number) => !calendar.inZone(line.zone).spanAt(at).isOpen;
    if (this.isPaused(line)) return 'paused';
    if (limiter.isBlocked) return 'not_configured';
    if (line.holdUntil > now) return 'hold';
    if (left <= 0) return 'daily_limit';
    if (isShut(now) || isShut(Math.max(now, line.last + gapMs))) return 'send_hours';
    if (left < Infinity && left <= (this.queueOf(line)?.keptFrom(line.zone ?? '', place - 1, now) ?? 0))
      return 'daily_limit';
    if (line.flying >= maxInFlight) return 'in_flight';
    const sharedAt = this.sharedSlotAt(line, 1);
    const ownAt = line.last + gapMs;
    return sharedAt > 0 && (ownAt <= now || sharedAt > ownAt) ? 'shared_limit' : 'gap';
  }
}
