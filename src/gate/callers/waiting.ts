import type { Cost } from '../../plugin/action';
import { own } from '../../plugin/values';
import { unavailable } from '../../store/redis-errors';
import { MAX_TIMER_MS } from '../../timing/timers';
import { costError, costProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { WaitTooLong } from './errors';
import { Line, type Call } from './line';

/** However short its `maxWaitMs`, a call waits this long for the store to say whether it can go now. */
const FIRST_ANSWER_MS = 1000;
/** A Redis that has not answered for this long is taken to be away, though its connection has not timed out yet. */
export const SILENT_MS = 500;
const UNKNOWN_WAIT_MS = 1000;
/** A long line is judged as a whole again when its next slot has moved by this much. */
const JUDGE_AGAIN_MS = 1000;
/** A line requests again this often, in case a slot was given back. Past 100 lines, each does so less often. */
const POLL_MS = 1000;
const POLL_MS_PER_LINE = 10;

const lineName = (priority: number, account: string) => `${priority}${account}`;

/** A cost that is not stated is estimated, and may then be anything. */
function mayCostLess(units: Units, cost: Cost = {}, other: Cost = {}): boolean {
  return Object.keys(units).some((unit) => {
    const [amount, otherAmount] = [own(cost, unit), own(other, unit)];
    return amount !== otherAmount && (amount ?? 0) < (otherAmount ?? Infinity);
  });
}

/** An instance's waiting calls: their lines, when each line is due to request a slot, and who gives up. */
export class Waiting {
  isPerKey = false;
  /** By priority. */
  readonly counts = [0, 0, 0];
  private readonly lines = new Map<string, Line>();
  private readonly due = this.counts.map(() => new Set<Line>());
  /** One listener for a signal, however many calls share it: adding each one searches all the others. */
  private readonly bySignal = new Map<AbortSignal, Set<Call>>();
  /** Why the last turn failed, if it did. */
  private outage?: Error;
  private turnBeganAt = Infinity;

  constructor(private readonly onDue: () => void) {}

  get size(): number {
    return this.counts.reduce((sum, count) => sum + count);
  }

  get hasDue(): boolean {
    return this.due.some((lines) => lines.size > 0);
  }

  add(call: Call, { isBack, countsCosts }: { isBack: boolean; countsCosts: boolean }): void {
    const { signal, priority } = call.options;
    const line = this.lineUp(call, isBack);
    this.counts[priority]!++;
    if (signal) {
      if (!this.bySignal.has(signal)) signal.addEventListener('abort', this.onAbort);
      this.bySignal.set(signal, (this.bySignal.get(signal) ?? new Set<Call>()).add(call));
    }
    const hasDeadline = call.deadline < Infinity;
    if (hasDeadline) this.setDeadline(call, call.deadline, performance.now() + FIRST_ANSWER_MS);
    // `withEarliest` counts from the end of a lane, so it needs the calls behind one that is to be judged as well.
    if (hasDeadline || countsCosts || line.unjudged.size > 0) line.unjudged.add(call);
    if (isBack) line.judgedFor = -Infinity;
    if (isBack || hasDeadline || countsCosts || line.size === 1) this.wake(line);
  }

  /** Takes out a call that has its slot, or that gives up. */
  remove(call: Call, hadTurn = true): void {
    const { signal, priority } = call.options;
    const { line } = call.lane!;
    line.remove(call, hadTurn);
    this.counts[priority]!--;
    clearTimeout(call.timer);
    const sharers = signal && this.bySignal.get(signal);
    if (sharers?.delete(call) && sharers.size === 0) {
      this.bySignal.delete(signal!);
      signal!.removeEventListener('abort', this.onAbort);
    }
    if (line.size === 0 && !hadTurn) this.wake(line);
  }

  reject(call: Call, error: unknown): void {
    this.remove(call, false);
    call.reject!(error);
  }

  /** Rejects the calls up to a number. */
  rejectAll(error: Error, upTo = Infinity): void {
    for (const call of this.all()) if (call.number <= upTo) this.reject(call, error);
  }

  /** Higher priorities come first. Each line must then be given to `follow` or `wake`. */
  takeDue(most: number): Line[] {
    const taken: Line[] = [];
    for (const lines of this.due.toReversed()) {
      for (const line of lines) {
        if (taken.length === most) return taken;
        lines.delete(line);
        taken.push(line);
      }
    }
    return taken;
  }

  /** After a turn: the line requests again at a local time, or is forgotten if it is empty. */
  follow(line: Line, at: number): void {
    if (this.due[line.priority]!.has(line)) return;
    if (line.size === 0 && !line.isListed) return void this.lines.delete(lineName(line.priority, line.account));
    const ms = Math.min(at - performance.now(), Math.max(POLL_MS, this.lines.size * POLL_MS_PER_LINE));
    if (ms <= 0 || line.size === 0) this.wake(line);
    else line.timer = setTimeout(() => this.wake(line), Math.ceil(ms));
  }

  wake(line: Line): void {
    clearTimeout(line.timer);
    this.due[line.priority]!.add(line);
    this.onDue();
  }

  wakeAccount(key: string): void {
    for (const priority of this.counts.keys()) {
      const line = this.lines.get(lineName(priority, this.accountOf(key)));
      if (line) this.wake(line);
    }
  }

  /**
   * Rejects the calls that can never be paid for, and those whose slot plainly comes after their deadline.
   * `first` is the call for which the store has given the line's `earliestAt`. A paused limit gives none.
   */
  judge(line: Line, units: Units, first?: Call): void {
    const now = performance.now();
    const isLate = (call: Call, at: number) => Math.max(at, now) >= call.deadline;
    if (first?.lane && isLate(first, line.earliestAt)) this.giveUp(first, line.earliestAt);
    const isStale = first && line.hasDeadlines && line.earliestAt - line.judgedFor > JUDGE_AGAIN_MS;
    if (isStale) line.judgedFor = line.earliestAt;
    const calls = isStale ? line.all() : [...line.unjudged];
    let needsAnswer = false;
    for (const [call, earliestAt] of line.withEarliest(calls)) {
      const problem = costProblem(units, call.options.cost);
      const at = first ? earliestAt : now;
      if (problem) this.reject(call, costError(problem));
      // Once a dear call has left the line, its long wait says nothing of a cheaper one's.
      else if (first && !first.lane && mayCostLess(units, call.options.cost, first.options.cost)) needsAnswer = true;
      else if (isLate(call, at)) this.giveUp(call, at);
    }
    line.unjudged.clear();
    if (!needsAnswer) return;
    for (const call of calls) if (call.lane) line.unjudged.add(call);
    this.wake(line);
  }

  /** The settings have changed, so no earlier answer stands. */
  restart(isPerKey: boolean): void {
    if (isPerKey !== this.isPerKey) {
      const calls = this.all();
      for (const line of this.lines.values()) clearTimeout(line.timer);
      for (const lines of [this.lines, ...this.due]) lines.clear();
      this.isPerKey = isPerKey;
      for (const call of calls) this.lineUp(call, false);
    }
    for (const line of this.lines.values()) {
      line.unjudged.clear();
      for (const call of line.all()) line.unjudged.add(call);
      this.wake(line);
    }
  }

  turnBegins(): void {
    this.turnBeganAt = performance.now();
  }

  turnEnds(error?: Error): void {
    this.turnBeganAt = Infinity;
    this.outage = error;
  }

  private accountOf(key: string): string {
    return this.isPerKey ? key : '';
  }

  private all(): Call[] {
    return [...this.lines.values()].flatMap((line) => line.all());
  }

  private lineUp(call: Call, isBack: boolean): Line {
    const [{ priority }, account] = [call.options, this.accountOf(call.options.key)];
    const name = lineName(priority, account);
    const line = this.lines.get(name) ?? new Line(priority, account);
    this.lines.set(name, line);
    line.add(call, isBack);
    return line;
  }

  private setDeadline(call: Call, at: number, answerBy: number): void {
    const onTime = () => {
      const now = performance.now();
      const { line } = call.lane!;
      if (now < at) this.setDeadline(call, at, answerBy);
      else if (line.unjudged.has(call) && !this.outage && now < answerBy) this.setDeadline(call, answerBy, answerBy);
      else this.giveUp(call, line.earliestAt);
    };
    call.timer = setTimeout(onTime, Math.min(Math.max(Math.ceil(at - performance.now()), 1), MAX_TIMER_MS));
  }

  private giveUp(call: Call, earliestAt: number): void {
    const waitMs = Math.ceil(earliestAt - performance.now());
    const isSilent = performance.now() - this.turnBeganAt > SILENT_MS;
    const cause = this.outage ?? (isSilent ? unavailable('it does not answer.') : undefined);
    this.reject(call, new WaitTooLong(call.options.maxWaitMs, waitMs > 0 ? waitMs : UNKNOWN_WAIT_MS, cause));
  }

  private readonly onAbort = ({ target }: Event): void => {
    const signal = target as AbortSignal;
    for (const call of this.bySignal.get(signal) ?? []) this.reject(call, signal.reason);
  };
}
