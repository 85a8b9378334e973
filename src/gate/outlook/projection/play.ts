/**
 * Plays the members of one account forward, as fair-share.lua and the budget would let them go. Each step covers all the
 * time until something changes: a window fills, a calendar opens or closes, or a lane runs empty.
 */
import type { Backlog, Demand } from './backlog';
import { amountOf, type Budget, type Cycle, type MeanCost } from './budget';
import type { Run } from './window-log';

/** So many of a rule's windows are played one by one. After them, the calls of whole cycles are spread evenly. */
const EXACT_WINDOWS = 50;
/** Times are fractions, and those closer than this are the same. */
const INSTANT_MS = 0.01;

type Contender = Demand & { backlog: Backlog; weightMs: number };
type Sender = Contender & { firstAt: number; gapMs: number };

/** Who goes at what pace from `firstAt` on, and what that comes to. */
interface Traffic {
  senders: Sender[];
  firstAt: number;
  gapMs: number;
  meanCost: MeanCost;
  /** The members leave no slot unused. */
  isFull: boolean;
  /** When the first of them has sent all that it could. */
  endsAt: number;
}

const sum = <T>(items: T[], valueOf: (item: T) => number) => items.reduce((total, item) => total + valueOf(item), 0);
const least = <T>(items: T[], valueOf: (item: T) => number) =>
  items.reduce((lowest, item) => Math.min(lowest, valueOf(item)), Infinity);
const priorityOf = ({ backlog }: Contender) => backlog.member.priority;

export class Projection {
  private readonly weights: Map<Backlog, number>;

  constructor(
    private readonly budget: Budget,
    private readonly backlogs: Backlog[],
    private readonly startsAt: number,
  ) {
    this.weights = new Map(backlogs.map((backlog) => [backlog, budget.weightMs(backlog.member.cost)]));
  }

  /** The runs of one member's slots from `from` on, until it has no calls left or the time is past `horizon`. */
  *runsOf(backlog: Backlog, from: number, horizon: number): Generator<Run, void> {
    const { budget } = this;
    budget.nextAt = Math.max(budget.nextAt, from);
    while (!backlog.isEmpty && budget.nextAt <= horizon) {
      const run = this.step(budget.nextAt)?.get(backlog);
      if (run) yield run;
    }
  }

  /** Moves the budget's time on, and gives the runs that went meanwhile. */
  private step(now: number): Map<Backlog, Run> | undefined {
    const { budget } = this;
    const all = this.backlogs.flatMap((backlog) => {
      const weightMs = this.weights.get(backlog)!;
      return backlog.isEmpty ? [] : [{ ...backlog.demandAt(now, weightMs), backlog, weightMs }];
    });
    const contenders = all
      .filter(({ most }) => most > 0)
      .sort((a, b) => priorityOf(b) - priorityOf(a) || a.backlog.servedAt - b.backlog.servedAt);
    const next = contenders.find(({ readyAt }) => readyAt <= now);
    const goesAt = next ? budget.roomAt(now, next.backlog.member.cost) : least(all, ({ readyAt }) => readyAt);
    if (goesAt > now) {
      budget.nextAt = goesAt;
      return undefined;
    }

    const until = least(all, (contender) => contender.until);
    const traffic = trafficOf(contenders, now, until);
    for (const cycle of budget.cycles(traffic.gapMs, traffic.meanCost)) {
      if (now - this.startsAt < EXACT_WINDOWS * cycle.lengthMs) continue;
      const runs = this.skipCycles(cycle, contenders, now, until);
      if (runs) return runs;
    }
    const most = Math.max(budget.callsThatFit(now, traffic.gapMs, traffic.meanCost), 1);
    return this.send(traffic, Math.min(traffic.endsAt, now + most * traffic.gapMs), most);
  }

  /** Sends whole cycles at their mean pace. The last before a change is left to be played as it will go. */
  private skipCycles(cycle: Cycle, contenders: Contender[], now: number, until: number) {
    const slowed = contenders.map((contender) => {
      const amount = amountOf(contender.backlog.member.cost, cycle.log.rule.unit);
      return { ...contender, weightMs: Math.max(contender.weightMs, amount * cycle.msEach) };
    });
    const traffic = trafficOf(slowed, now, until);
    const fitMs = this.budget.callsThatFit(now, traffic.gapMs, traffic.meanCost, cycle) * traffic.gapMs;
    const count = Math.floor(Math.min(traffic.endsAt - now, fitMs) / cycle.lengthMs) - 1;
    return count > 0 ? this.send(traffic, now + count * cycle.lengthMs, Infinity, { cycle, count }) : undefined;
  }

  private send(traffic: Traffic, endsAt: number, most: number, cycles?: { cycle: Cycle; count: number }) {
    const runs = new Map<Backlog, Run>();
    let [total, busyMs, lastAt, freeAt] = [0, 0, traffic.firstAt, 0];
    for (const { backlog, firstAt, gapMs, weightMs, most: mostOwn } of traffic.senders) {
      const inTime = Math.max(Math.ceil((endsAt - INSTANT_MS - firstAt) / gapMs), total === 0 ? 1 : 0);
      const run = { firstAt, gapMs, count: Math.min(inTime, mostOwn, most - total) };
      if (run.count === 0) continue;
      backlog.send(run);
      runs.set(backlog, run);
      total += run.count;
      busyMs += run.count * weightMs;
      lastAt = Math.max(lastAt, backlog.servedAt);
      freeAt = Math.max(freeAt, backlog.servedAt + weightMs);
    }
    const { firstAt } = traffic;
    const gapMs = lastAt > firstAt ? (lastAt - firstAt) / (total - 1 || 1) : traffic.gapMs;
    const meanCost = (unit: string) =>
      sum([...runs], ([{ member }, { count }]) => count * amountOf(member.cost, unit)) / total;
    this.budget.charge({ firstAt, gapMs, count: total }, meanCost, cycles);
    this.budget.nextAt = Math.max(firstAt + busyMs, traffic.isFull ? 0 : freeAt);
    return runs;
  }
}

/** `contenders` are in the order in which they would be served. */
function trafficOf(contenders: Contender[], now: number, until: number): Traffic {
  const isFull = sum(contenders, ({ weightMs, leastGapMs }) => weightMs / leastGapMs) >= 1;
  const gaps = shareOut(contenders, isFull && contenders.length > 1);
  let freeAt = now;
  const senders = contenders
    .filter((contender) => gaps.has(contender))
    .map((contender) => {
      const firstAt = Math.max(freeAt, contender.readyAt);
      if (firstAt === freeAt) freeAt += contender.weightMs;
      return { ...contender, firstAt, gapMs: gaps.get(contender)! };
    })
    .sort((a, b) => a.firstAt - b.firstAt);
  const gapMs = 1 / sum(senders, (sender) => 1 / sender.gapMs);
  const lastAt = least(senders, (sender) => sender.firstAt + (sender.most - 1) * sender.gapMs);
  return {
    senders,
    firstAt: now,
    gapMs,
    meanCost: (unit) => sum(senders, (sender) => (amountOf(sender.backlog.member.cost, unit) * gapMs) / sender.gapMs),
    isFull,
    endsAt: Math.min(until, lastAt + 2 * INSTANT_MS),
  };
}

/** The time between each member's slots. Equals get equal numbers, and what one cannot use goes to the others. */
function shareOut(contenders: Contender[], isContested: boolean): Map<Contender, number> {
  // A member whose own gap ends between two slots of others waits for the next, and its next gap counts from then.
  const leastGapOf = ({ leastGapMs, weightMs }: Contender) =>
    isContested ? Math.ceil(leastGapMs / weightMs) * weightMs : leastGapMs;
  const gaps = new Map<Contender, number>();
  let freeShare = 1;
  for (const priority of new Set(contenders.map(priorityOf))) {
    const equals = contenders.filter((contender) => priorityOf(contender) === priority);
    let roundMs = sum(equals, ({ weightMs }) => weightMs);
    for (const contender of equals.sort((a, b) => leastGapOf(b) - leastGapOf(a))) {
      if (freeShare < 1e-9) return gaps;
      const gapMs = Math.max(leastGapOf(contender), roundMs / freeShare);
      gaps.set(contender, gapMs);
      freeShare -= contender.weightMs / gapMs;
      roundMs -= contender.weightMs;
    }
  }
  return gaps;
}
