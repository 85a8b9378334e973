/** The mirror of shared-budget.lua: one account of a shared limit, charged a run of calls at a time. */
import type { Cost } from '../../../plugin/action';
import { own } from '../../../plugin/values';
import { CALLS, type CompiledLimit } from '../../shared/rules';
import type { BudgetView } from '../../shared/types';
import { WindowLog, type Run } from './window-log';

/** What a call takes of a unit. A cost that is not known counts as nothing. */
export const amountOf = (cost: Cost, unit: string): number => (unit === CALLS ? 1 : (own(cost, unit) ?? 0));

/** The mean amount of a unit in a run's calls. */
export type MeanCost = (unit: string) => number;

/** A window that fills, stops the calls and fills again, in the same way each time. */
export interface Cycle {
  log: WindowLog;
  lengthMs: number;
  /** The mean time for one of the rule's unit. */
  msEach: number;
}

export class Budget {
  /** The earliest time for the next call, by the pace. */
  nextAt: number;
  private readonly share: number;
  /** The shortest window first. */
  private readonly logs: WindowLog[];

  /** With no `account`, nothing has been used. */
  constructor(
    private readonly limit: CompiledLimit,
    account?: BudgetView,
  ) {
    this.nextAt = account?.nextAt ?? 0;
    this.share = account?.share ?? 1;
    this.logs = limit.rules.map((rule) => new WindowLog(rule, account?.logs[rule.id]));
  }

  /** How long a call takes up at the even pace. */
  weightMs(cost: Cost): number {
    const { msEach, leastGapMs } = this.limit;
    const units = Object.entries(msEach).filter(([unit]) => unit !== CALLS);
    const byCost = Math.max(0, ...units.map(([unit, ms]) => amountOf(cost, unit) * ms));
    return Math.max(byCost, byCost > 0 && leastGapMs ? leastGapMs : msEach[CALLS]!) / this.share;
  }

  /** The earliest time, from `now` on, at which every window has room for a call. */
  roomAt(now: number, cost: Cost): number {
    return this.logs.reduce((at, log) => Math.max(at, log.roomAt(now, amountOf(cost, log.rule.unit))), now);
  }

  /** How many calls can go before a window stops one. Within a `cycle`, only longer windows can. */
  callsThatFit(firstAt: number, gapMs: number, meanCost: MeanCost, cycle?: Cycle): number {
    const logs = this.logs.filter((log) => !isWithin(log, cycle));
    return Math.min(...logs.map((log) => log.callsThatFit(firstAt, gapMs, meanCost(log.rule.unit))));
  }

  /** The cycles of the windows that slow such calls more than any shorter window does, the longest first. */
  cycles(gapMs: number, meanCost: MeanCost): Cycle[] {
    const cycles: Cycle[] = [];
    let slowestMs = gapMs;
    for (const log of this.logs) {
      const amount = meanCost(log.rule.unit);
      if (amount === 0 || log.rule.timezone) continue;
      const { count, lengthMs } = log.cycle(gapMs, amount);
      if (lengthMs / count <= slowestMs) continue;
      slowestMs = lengthMs / count;
      cycles.unshift({ log, lengthMs, msEach: slowestMs / amount });
    }
    return cycles;
  }

  /** After a run of whole cycles, the windows within the cycle stand as they did before it, only later. */
  charge(run: Run, meanCost: MeanCost, cycles?: { cycle: Cycle; count: number }): void {
    for (const log of this.logs) {
      if (cycles && isWithin(log, cycles.cycle)) log.shift(cycles.count * cycles.cycle.lengthMs);
      else log.add(run, meanCost(log.rule.unit));
    }
  }
}

function isWithin({ rule }: WindowLog, cycle?: Cycle): boolean {
  return cycle !== undefined && rule.windowMs <= cycle.log.rule.windowMs && !rule.timezone;
}
