/** The mirror of window-log.lua. It takes a whole run of calls where the Lua takes one. */
import { asList } from '../../../store/store';
import { calendarFor, type Calendar } from '../../calendar/calendar';
import type { CompiledRule } from '../../shared/rules';
import type { LogView } from '../../shared/types';

const SLICES_PER_WINDOW = 160;
/** See shared-budget.lua: a call that a window keeps for less than this does not put off the next. */
const CATCH_UP_MS = 9;
/** Sums of fractions leave a rest. */
const REST = 1e-6;
/** At least 50 windows' worth, even if every slice stops the calls. */
const EXACT_STOPS = 50 * SLICES_PER_WINDOW;

/** Calls that are evenly apart. */
export interface Run {
  firstAt: number;
  gapMs: number;
  count: number;
}

export class WindowLog {
  private readonly slices: { leavesAt: number; amount: number }[] = [];
  private readonly sliceMs: number;
  private readonly dates?: Calendar;
  private total = 0;
  private stops = 0;
  private sliceStartedAt: number;

  constructor(
    readonly rule: CompiledRule,
    view?: LogView,
  ) {
    const { windowMs, timezone } = rule;
    this.sliceMs = windowMs / SLICES_PER_WINDOW;
    this.dates = timezone ? calendarFor(JSON.stringify({ per: 'day', timezone })) : undefined;
    this.sliceStartedAt = view?.sliceStartedAt ?? 0;
    const numbers = view ? asList(view.slices) : [];
    for (let index = 0; index < numbers.length; index += 2) this.push(numbers[index]!, numbers[index + 1]!);
  }

  /** The earliest time, from `now` on, at which the window has room for `amount`. */
  roomAt(now: number, amount: number): number {
    this.trim(now);
    let [at, excess] = [now, this.total + amount - this.rule.max];
    if (excess > REST && ++this.stops > EXACT_STOPS) this.joinSlices();
    for (const slice of this.slices) {
      if (excess <= REST) break;
      [at, excess] = [slice.leavesAt, excess - slice.amount];
    }
    return at;
  }

  /** How many calls of `amount` each can go, `gapMs` apart, before this window stops one. */
  callsThatFit(firstAt: number, gapMs: number, amount: number): number {
    if (amount === 0) return Infinity;
    const slackMs = Math.min(CATCH_UP_MS, this.sliceMs);
    let room = this.rule.max - this.total + REST;
    if (this.dates) return Math.min(Math.floor(room / amount), Math.ceil((this.leavesAt(firstAt) - firstAt) / gapMs));
    for (const slice of this.slices) {
      const count = Math.floor(room / amount);
      if (slice.leavesAt > firstAt + Math.max(count, 0) * gapMs + slackMs) return count;
      room += slice.amount;
    }
    const { count, lengthMs } = this.cycle(gapMs, amount);
    return count * gapMs + slackMs >= lengthMs ? Infinity : count;
  }

  /** Under a backlog, the window fills with `count` calls, and lets the next go when its first slice has left. */
  cycle(gapMs: number, amount: number): { count: number; lengthMs: number } {
    const count = Math.floor((this.rule.max + REST) / amount);
    return { count, lengthMs: this.rule.paddedMs + (Math.min(Math.ceil(this.sliceMs / gapMs), count) - 1) * gapMs };
  }

  add({ firstAt, gapMs, count }: Run, amount: number): void {
    if (amount === 0) return;
    if (this.dates) return this.push(firstAt, count * amount);
    const timeOf = (index: number) => firstAt + index * gapMs;
    const last = this.slices.at(-1);
    let done = last
      ? Math.min(Math.max(Math.ceil((this.sliceStartedAt + this.sliceMs - firstAt) / gapMs), 0), count)
      : 0;
    if (last && done > 0) {
      last.leavesAt = this.leavesAt(timeOf(done - 1));
      last.amount += done * amount;
      this.total += done * amount;
    }
    const perSlice = Math.ceil(this.sliceMs / gapMs);
    // Slices that leave the window before the run ends need not be made.
    done += Math.max(Math.floor((count - done - this.rule.paddedMs / gapMs) / perSlice) - 1, 0) * perSlice;
    for (; done < count; done += perSlice) {
      const calls = Math.min(perSlice, count - done);
      this.sliceStartedAt = timeOf(done);
      this.push(timeOf(done + calls - 1), calls * amount);
    }
  }

  /** Moves all that the window holds to a later time. */
  shift(byMs: number): void {
    for (const slice of this.slices) slice.leavesAt += byMs;
    this.sliceStartedAt += byMs;
  }

  private leavesAt(time: number): number {
    return this.dates?.spanAt(time).dateEndsAt ?? time + this.rule.paddedMs;
  }

  private push(time: number, amount: number): void {
    const [last, leavesAt] = [this.slices.at(-1), this.leavesAt(time)];
    if (last?.leavesAt === leavesAt) last.amount += amount;
    else this.slices.push({ leavesAt, amount });
    this.total += amount;
  }

  /** A window that frees its room all at once keeps the same mean pace, and stops the calls once, not at each slice. */
  private joinSlices(): void {
    if (this.slices.length > 1)
      this.slices.splice(0, Infinity, { leavesAt: this.slices[0]!.leavesAt, amount: this.total });
  }

  private trim(now: number): void {
    let gone = 0;
    while (gone < this.slices.length && this.slices[gone]!.leavesAt <= now) this.total -= this.slices[gone++]!.amount;
    if (gone > 0) this.slices.splice(0, gone);
    if (this.slices.length === 0) this.total = 0;
  }
}
