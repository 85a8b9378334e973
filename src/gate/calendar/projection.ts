/** Plays a lane forward as the gate would, a span at a time and not a row at a time. */
import type { Calendar, Span } from './calendar';
import { DAY_MS } from './wall-clock';

export const HORIZON_YEARS = 10;
export const HORIZON_MS = HORIZON_YEARS * 366 * DAY_MS;
const LAST_INSTANT = Date.UTC(9999, 11, 31);

/** What the gate remembers of a lane's slots. */
export interface LaneHistory {
  last: number;
  date: number;
  used: number;
}

export interface Rows {
  count: number;
  from: number;
  horizon: number;
}

export type OnRun = (span: Span, firstAt: number, count: number) => void;

/**
 * Releases `count` rows from `from` on, and updates `lane`. `onRun` hears of each unbroken run of slots.
 * False if they are not through by `horizon`.
 */
export function playForward(calendar: Calendar, lane: LaneHistory, rows: Rows, onRun?: OnRun): boolean {
  let left = rows.count;
  for (let at = Math.max(rows.from, lane.last + calendar.gapMs); left > 0;) {
    if (at > rows.horizon) return false;
    const span = calendar.spanAt(at);
    const { gapMs, date, endsAt, dailyLimit = Infinity } = span;
    const used = lane.date === date ? lane.used : 0;
    const firstAt = Math.max(at, lane.last + gapMs);
    const count = span.isOpen ? Math.min(left, dailyLimit - used, Math.ceil((endsAt - firstAt) / gapMs)) : 0;
    if (count > 0) {
      Object.assign(lane, { last: firstAt + (count - 1) * gapMs, date, used: used + count });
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
    const at = Math.max(from, history.last + calendar.gapMs) + (position - 1) * calendar.gapMs;
    return at <= LAST_INSTANT ? at : undefined;
  }
  const lane = { ...history };
  return playForward(calendar, lane, { count: position, from, horizon: from + HORIZON_MS }) ? lane.last : undefined;
}
