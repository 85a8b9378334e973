import type { Cost } from '../../plugin/action';
import { own } from '../../plugin/values';
import { unavailable } from '../../store/redis-errors';
import { MAX_TIMER_MS } from '../../timing/timers';
import { costError, costProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { WaitTooLong } from './errors';
import { Group, type Call } from './group';

/** However short its `maxWaitMs`, a call waits this long for the store to say whether it can go now. */
const FIRST_ANSWER_MS = 1000;
/** A Redis that has not answered for this long is taken to be away, though its connection has not timed out yet. */
export const SILENT_MS = 500;
const UNKNOWN_WAIT_MS = 1000;
/** A long group is judged as a whole again when its next slot has moved by this much. */
const JUDGE_AGAIN_MS = 1000;
/** A group requests again this often, in case a slot was given back. Past 100 groups, each does so less often. */
const POLL_MS = 1000;
const POLL_MS_PER_GROUP = 10;

/** A request covers the slots of this long, which is as far as the limit lets a late member catch up. */
export const BATCH_MS = 10;

interface TurnAtAll {
  waitsForAll: boolean;
  hadSlot: boolean;
  /** The least time between two slots of the rules for all. */
  gapMs: number;
}

const groupName = (priority: number, account: string) => `${priority}${account}`;

/** A cost that is not stated is estimated, and may then be anything. */
function mayCostLess(units: Units, cost: Cost = {}, other: Cost = {}): boolean {
  return Object.keys(units).some((unit) => {
    const [amount, otherAmount] = [own(cost, unit), own(other, unit)];
    return amount !== otherAmount && (amount ?? 0) < (otherAmount ?? Infinity);
  });
}

/** An instance's waiting calls: their groups, when each group is due to request a slot, and who gives up. */
export class Waiting {
  isPerKey = false;
  /** By priority. */
  readonly counts = [0, 0, 0];
  private readonly groups = new Map<string, Group>();
  private readonly due = this.counts.map(() => new Set<Group>());
  /** The calls that others are to pass (passing.ts). They keep their deadlines and signals, and request nothing. */
  private readonly asideGroup = new Group(0, '');
  /** By priority: the groups that wait only for the rules for all, in the order of their turns. */
  private readonly waitingForAll = this.counts.map(() => new Set<Group>());
  /** One listener for a signal, however many calls share it: adding each one searches all the others. */
  private readonly bySignal = new Map<AbortSignal, Set<Call>>();
  /** Why the last turn failed, if it did. */
  private outage?: Error;
  private turnBeganAt = Infinity;

  constructor(private readonly onDue: () => void) {}

  get size(): number {
    return this.counts.reduce((sum, count) => sum + count);
  }

  get asideCount(): number {
    return this.asideGroup.size;
  }

  get hasDue(): boolean {
    return this.due.some((groups) => groups.size > 0);
  }

  add(call: Call, { isBack, countsCosts }: { isBack: boolean; countsCosts: boolean }): void {
    const { signal, priority } = call.options;
    const group = this.place(call, isBack);
    this.counts[priority]!++;
    if (signal) {
      if (!this.bySignal.has(signal)) signal.addEventListener('abort', this.onAbort);
      this.bySignal.set(signal, (this.bySignal.get(signal) ?? new Set<Call>()).add(call));
    }
    const hasDeadline = call.deadline < Infinity;
    if (hasDeadline) this.setDeadline(call, call.deadline, performance.now() + FIRST_ANSWER_MS);
    // `withEarliest` counts from the end of a lane, so it needs the calls behind one that is to be judged as well.
    if (hasDeadline || countsCosts || group.unjudged.size > 0) group.unjudged.add(call);
    if (isBack) group.judgedFor = -Infinity;
    if (isBack || hasDeadline || countsCosts || group.size === 1) this.wake(group);
  }

  /** Takes out a call that has its slot, or that gives up. */
  remove(call: Call, hadTurn = true): void {
    const { signal, priority } = call.options;
    const { group } = call.lane!;
    group.remove(call, hadTurn);
    this.counts[priority]!--;
    clearTimeout(call.timer);
    const sharers = signal && this.bySignal.get(signal);
    if (sharers?.delete(call) && sharers.size === 0) {
      this.bySignal.delete(signal!);
      signal!.removeEventListener('abort', this.onAbort);
    }
    if (group.size === 0 && !hadTurn) this.wake(group);
  }

  /** With `letsLanesPast`, the call's lane also goes behind the others. */
  setAside(call: Call, letsLanesPast = false): void {
    const { group } = call.lane!;
    if (group === this.asideGroup) return;
    group.remove(call, letsLanesPast);
    this.asideGroup.add(call, false);
    if (group.size === 0) this.wake(group);
  }

  bringBack(call: Call): void {
    this.asideGroup.remove(call, false);
    const group = this.place(call, call.refusals > 0);
    group.judgedFor = -Infinity;
    this.wake(group);
  }

  aside(): Call[] {
    return this.asideGroup.all();
  }

  /** Whether another call of this one's key and priority waits for a slot. */
  hasOthersLike({ options }: Call): boolean {
    return this.groups.get(groupName(options.priority, this.accountOf(options.key)))?.has(options.key) ?? false;
  }

  reject(call: Call, error: unknown): void {
    this.remove(call, false);
    call.reject!(error);
  }

  /** Rejects the calls up to a number. */
  rejectAll(error: Error, upTo = Infinity): void {
    for (const call of [...this.inGroups(), ...this.aside()]) if (call.number <= upTo) this.reject(call, error);
  }

  /** Higher priorities come first. Each group must then be given to `follow` or `wake`. */
  takeDue(most: number): Group[] {
    const taken: Group[] = [];
    for (const groups of this.due.toReversed()) {
      for (const group of groups) {
        if (taken.length === most) return taken;
        groups.delete(group);
        taken.push(group);
      }
    }
    return taken;
  }

  /** After a turn: the group requests again at a local time, or is forgotten if it is empty. */
  follow(group: Group, at: number): void {
    if (this.due[group.priority]!.has(group)) return;
    if (group.size === 0 && !group.isListed) return void this.groups.delete(groupName(group.priority, group.account));
    const ms = Math.min(at - performance.now(), Math.max(POLL_MS, this.groups.size * POLL_MS_PER_GROUP));
    if (ms <= 0 || group.size === 0) this.wake(group);
    else group.timer = setTimeout(() => this.wake(group), Math.ceil(ms));
  }

  /**
   * Keys take turns at the rules for all. The groups that wait for those stand in a line, and only as many as can soon
   * have a slot keep asking, so that a thousand keys cost no more than ten. Tells whether this group is among those.
   */
  takeTurnsAtAll(group: Group, { waitsForAll, hadSlot, gapMs }: TurnAtAll): boolean {
    const line = this.waitingForAll[group.priority]!;
    const hasLeft = (hadSlot || !waitsForAll) && line.delete(group);
    if (waitsForAll) line.add(group);
    let left = Math.ceil(BATCH_MS / gapMs);
    for (const other of line) {
      if (other === group) return true;
      if (hasLeft) this.wake(other);
      if (--left <= 0) break;
    }
    return !waitsForAll;
  }

  wake(group: Group): void {
    if (group === this.asideGroup) return;
    clearTimeout(group.timer);
    this.due[group.priority]!.add(group);
    this.onDue();
  }

  wakeAccount(key: string): void {
    for (const priority of this.counts.keys()) {
      const group = this.groups.get(groupName(priority, this.accountOf(key)));
      if (group) this.wake(group);
    }
  }

  /**
   * Rejects the calls that can never be paid for, and those whose slot plainly comes after their deadline.
   * `first` is the call for which the store has given the group's `earliestAt`. A paused limit gives none.
   */
  judge(group: Group, units: Units, first?: Call): void {
    const now = performance.now();
    const isLate = (call: Call, at: number) => Math.max(at, now) >= call.deadline;
    if (first?.lane && isLate(first, group.earliestAt)) this.giveUp(first, group.earliestAt);
    const isStale = first && group.hasDeadlines && group.earliestAt - group.judgedFor > JUDGE_AGAIN_MS;
    if (isStale) group.judgedFor = group.earliestAt;
    const calls = isStale ? group.all() : [...group.unjudged];
    let needsAnswer = false;
    for (const [call, earliestAt] of group.withEarliest(calls)) {
      const problem = costProblem(units, call.options.cost);
      const at = first ? earliestAt : now;
      if (problem) this.reject(call, costError(problem));
      // Once a dear call has left the group, its long wait says nothing of a cheaper one's.
      else if (first && !first.lane && mayCostLess(units, call.options.cost, first.options.cost)) needsAnswer = true;
      else if (isLate(call, at)) this.giveUp(call, at);
    }
    group.unjudged.clear();
    if (!needsAnswer) return;
    for (const call of calls) if (call.lane) group.unjudged.add(call);
    this.wake(group);
  }

  /** The settings have changed, so no earlier answer stands. */
  restart(isPerKey: boolean): void {
    if (isPerKey !== this.isPerKey) {
      const calls = this.inGroups();
      for (const group of this.groups.values()) clearTimeout(group.timer);
      for (const groups of [this.groups, ...this.due, ...this.waitingForAll]) groups.clear();
      this.isPerKey = isPerKey;
      for (const call of calls) this.place(call, false);
    }
    for (const group of this.groups.values()) {
      group.unjudged.clear();
      for (const call of group.all()) group.unjudged.add(call);
      this.wake(group);
    }
  }

  inGroups(): Call[] {
    return [...this.groups.values()].flatMap((group) => group.all());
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

  private place(call: Call, isBack: boolean): Group {
    const [{ priority }, account] = [call.options, this.accountOf(call.options.key)];
    const name = groupName(priority, account);
    const group = this.groups.get(name) ?? new Group(priority, account);
    this.groups.set(name, group);
    group.add(call, isBack);
    return group;
  }

  private setDeadline(call: Call, at: number, answerBy: number): void {
    const onTime = () => {
      const now = performance.now();
      const { group } = call.lane!;
      if (now < at) this.setDeadline(call, at, answerBy);
      else if (group.unjudged.has(call) && !this.outage && now < answerBy) this.setDeadline(call, answerBy, answerBy);
      else this.giveUp(call, group.earliestAt);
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
