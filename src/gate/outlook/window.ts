/** The room in one rule's window, for an estimate. Where window-log.lua counts one call, this counts a run of them. */
import { calendarFor, type Calendar } from '../calendar/calendar';
import type { CompiledRule } from '../shared/rules';

/** As in window-log.lua, calls that are close together share a slice, which leaves the window with its last call. */
const SLICES_PER_WINDOW = 160;
/** Sums of fractions are not exact, so an amount smaller than this counts as nothing. */
export const NOTHING = 1e-6;

/** Calls that are evenly apart. */
export interface Run {
  firstAt: number;
  gapMs: number;
  count: number;
}

export class RuleWindow {
  private readonly slices: { startedAt: number; leavesAt: number; amount: number }[] = [];
  private readonly dates?: Calendar;
  private total = 0;

  /** `used` is what the window holds at the start: time, amount, time, amount and so on, oldest first. */
  constructor(
    readonly rule: CompiledRule,
    used: number[],
  ) {
    this.dates = rule.timezone ? calendarFor(JSON.stringify({ per: 'day', timezone: rule.timezone })) : undefined;
    for (let index = 0; index < used.length; index += 2) {
      this.add({ firstAt: used[index]!, gapMs: 1, count: 1 }, used[index + 1]!);
    }
  }

  /** When a quota for a date starts afresh. Any other window never does. */
  resetsAt(now: number): number {
    return this.dates?.spanAt(now).dateEndsAt ?? Infinity;
  }

  /** How many calls of `amount` each fit at `now`. */
  room(now: number, amount: number): number {
    while (this.slices[0] && this.slices[0].leavesAt <= now) this.total -= this.slices.shift()!.amount;
    return this.slices.length > 0 ? Math.floor((this.rule.max - this.total) / amount + NOTHING) : this.capacity(amount);
  }

  /** How many such calls fit when it is empty. */
  capacity(amount: number): number {
    return Math.floor(this.rule.max / amount + NOTHING);
  }

  /** When it next gains room. */
  get freesAt(): number {
    return this.slices[0]!.leavesAt;
  }

  /** A whole run leaves with its first slice. The calls that take its room go at the same pace, so none is early. */
  add(run: Run, amount: number): void {
    const { gapMs } = run;
    const count = Math.min(run.count, Math.max(this.capacity(amount), 1));
    const firstAt = run.firstAt + (run.count - count) * gapMs;
    const sliceMs = this.rule.windowMs / SLICES_PER_WINDOW;
    let slice = this.slices.at(-1);
    if (!slice || firstAt >= (this.dates ? slice.leavesAt : slice.startedAt + sliceMs)) {
      this.slices.push((slice = { startedAt: firstAt, leavesAt: 0, amount: 0 }));
    }
    const inSlice = Math.min(Math.ceil((slice.startedAt + sliceMs - firstAt) / gapMs), count);
    slice.leavesAt = this.dates ? this.resetsAt(firstAt) : firstAt + (inSlice - 1) * gapMs + this.rule.paddedMs;
    slice.amount += count * amount;
    this.total += count * amount;
  }
}
