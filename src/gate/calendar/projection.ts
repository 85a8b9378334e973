/** Plays a lane forward as the gate would, a span at a time and not a row at a time. */
import type { Calendar, Span } from './calendar';
import { IDLE_AFTER_MS, MARGIN_MS, marginsMs } from './margin';
import { DAY_MS } from './wall-clock';

export const HORIZON_YEARS = 10;
export const HORIZON_MS = HORIZON_YEARS * 366 * DAY_MS;
const LAST_INSTANT = Date.UTC(9999, 11, 31);

/** What the gate remembers of a lane's slots. */
export interface LaneHistory {
  last: number;
  /** How many slots it has had since it was last idle. */
  run?: number;
  date: number;
  used: number;
  /** The most rows that one slot takes, if the lane's call is a batch. */
  rowsPerSlot?: number;
}

export interface Rows {
  count: number;
  from: number;
  horizon: number;
  /** Those that have no slot before this time never go. */
  expiresAt?: number;
}

export type OnRun = (span: Span, firstAt: number, count: number) => void;

/** Slots that follow each other with no wait but the gap, from the first that a lane can have at `from` or later. */
export function slotsFrom(
  { forecastSlotsPerPeriod: perPeriod }: Calendar,
  lane: LaneHistory,
  from: number,
  gapMs: number,
) {
  const { last, run = 0 } = lane;
  const firstAt = Math.max(from, last + gapMs + marginsMs(perPeriod, run, run));
  const runBefore = firstAt < last + gapMs + IDLE_AFTER_MS ? run : 0;
  const timeOf = (count: number) =>
    firstAt + (count - 1) * gapMs + marginsMs(perPeriod, runBefore + 1, runBefore + count - 1);
  const countBefore = (end: number) => {
    const meanGapMs = gapMs + (perPeriod && MARGIN_MS / perPeriod);
    let count = Math.ceil((end - firstAt) / meanGapMs) + 1;
    while (count > 0 && count < Infinity && timeOf(count) >= end) count--;
    return count;
  };
  return { firstAt, runBefore, timeOf, countBefore };
}

/**
 * Releases `count` rows from `from` on, and updates `lane`. `onRun` hears of the rows that go in each span.
 * False if they have neither gone nor expired by `horizon`.
 */
export function playForward(calendar: Calendar, lane: LaneHistory, rows: Rows, onRun?: OnRun): boolean {
  const { expiresAt = Infinity } = rows;
  const { rowsPerSlot = 1 } = lane;
  let left = rows.count;
  for (let at = Math.max(rows.from, lane.last + calendar.gapMs); left > 0 && at < expiresAt;) {
    if (at > rows.horizon) return false;
    const span = calendar.spanAt(at);
    const { gapMs, date, endsAt, dailyLimit = Infinity } = span;
    const used = lane.date === date ? lane.used : 0;
    const { firstAt, runBefore, timeOf, countBefore } = slotsFrom(calendar, lane, at, gapMs);
    const room = Math.min(dailyLimit - used, rowsPerSlot * countBefore(Math.min(endsAt, expiresAt)));
    const count = span.isOpen ? Math.min(left, room) : 0;
    if (count > 0) {
      const slots = Math.ceil(count / rowsPerSlot);
      Object.assign(lane, { last: timeOf(slots), run: runBefore + slots, date, used: used + count });
      left -= count;
      onRun?.(span, firstAt, count);
    }
    at = Math.max(endsAt, lane.last + calendar.gapMs);
  }
  return true;
}

/** When the row at a position goes, if nothing changes. Undefined if that is too far off to work out. */
export function slotAt(calendar: Calendar, history: LaneHistory, from: number, position: number): number | undefined {
  if (calendar.isPlain) {
    const at = slotsFrom(calendar, history, from, calendar.gapMs).timeOf(
      Math.ceil(position / (history.rowsPerSlot ?? 1)),
    );
    return at <= LAST_INSTANT ? at : undefined;
  }
  const lane = { ...history };
  return playForward(calendar, lane, { count: position, from, horizon: from + HORIZON_MS }) ? lane.last : undefined;
}
