/**
 * Estimates when the members of a shared limit get their slots. Each member that can send has a part of the pace, and
 * a run of slots lasts until a window is full, a calendar opens or closes, or a member has no calls left.
 */
import type { Cost } from '../../plugin/action';
import { own } from '../../plugin/values';
import { asList } from '../../store/store';
import type { Calendar } from '../calendar/calendar';
import type { LaneHistory } from '../calendar/projection';
import { CALLS, type RuleSet } from '../shared/rules';
import type { BudgetView } from '../shared/types';
import { NOTHING, RuleWindow, type Run } from './window';

/** Where the wait lasts this many of a rule's windows, calls go at its mean pace. That is off by one window at most. */
const MANY_WINDOWS = 20;

export interface Member {
  calendar: Calendar;
  priority: number;
  /** The cost of a usual call. */
  cost: Cost;
  /** The calls that it has left. The estimate counts this down, and keeps `history` up to date. */
  calls: number;
  history: LaneHistory;
  holdUntil: number;
  /** How many calls it may make in each gap of its own, and for each row that its `daily_limit` allows. */
  callsPerGap: number;
  callsPerDailyRow: number;
}

type Sender = ReturnType<Estimate['senderAt']>;

export const sum = <T>(items: T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);
const least = <T>(items: T[], of: (item: T) => number) =>
  items.reduce((low, item) => Math.min(low, of(item)), Infinity);
/** A cost that is not known counts as nothing. */
const amountOf = (cost: Cost, unit: string) => (unit === CALLS ? 1 : (own(cost, unit) ?? 0));

export class Estimate {
  /** The longest window comes first. */
  private readonly windows: RuleWindow[];
  private readonly weightsMs: Map<Member, number>;
  private at: number;

  constructor(
    private readonly ruleSet: Pick<RuleSet, 'rules' | 'msEach' | 'leastGapMs'>,
    private readonly members: Member[],
    private readonly account: BudgetView = { nextAt: 0, share: 1, logs: {} },
  ) {
    this.windows = ruleSet.rules.map((rule) => new RuleWindow(rule, asList(account.logs[rule.id] ?? []))).reverse();
    this.weightsMs = new Map(members.map((member) => [member, this.weightMs(member.cost)]));
    this.at = account.nextAt;
  }

  /** Gives the runs of slots from `from` on, with the `part` of each that is `member`'s, until it has no calls left or it is `stopAt`. */
  *runsOf(
    member: Member,
    from: number,
    horizon: number,
    stopAt = Infinity,
  ): Generator<Run & { part: number; calls: number }, void> {
    this.at = Math.max(this.at, from);
    while (member.calls > NOTHING && this.at <= horizon && this.at < stopAt) {
      const all = this.members.filter(({ calls }) => calls > NOTHING).map((one) => this.senderAt(one, this.at));
      const senders = sharePace(all.filter(({ most }) => most > NOTHING));
      const changesAt = Math.min(
        least(all, (sender) => sender.changesAt),
        stopAt,
      );
      const run = this.nextRun(senders, changesAt, this.at - from);
      if (!run) continue;
      for (const { member: one, part, most, date, used } of senders) {
        const calls = Math.min(run.count * part, most);
        one.calls -= calls;
        // A batch that is not full counts as part of a call, but it takes a whole slot.
        const slots = part === 1 ? run.count : calls;
        Object.assign(one.history, { last: run.firstAt + ((slots - 1) * run.gapMs) / part, date, used: used + calls });
        if (one === member) yield Object.assign(run, { part, calls });
      }
    }
  }

  /** What a member could send from `now` until `changesAt`, if only its own settings held it back. */
  private senderAt(member: Member, now: number) {
    const { calendar, calls, history, holdUntil, callsPerGap, callsPerDailyRow } = member;
    const { isOpen, date, endsAt, gapMs, dailyLimit = Infinity } = calendar.spanAt(now);
    const used = history.date === date ? history.used : 0;
    const isHeld = holdUntil > now;
    return {
      member,
      date,
      used,
      gapMs: gapMs / callsPerGap,
      weightMs: this.weightsMs.get(member)!,
      rate: 0,
      part: 0,
      most: isOpen && !isHeld ? Math.min(calls, dailyLimit * callsPerDailyRow - used) : 0,
      changesAt: isHeld ? holdUntil : endsAt,
    };
  }

  /** How long a call takes up at the even pace, as in shared-budget.lua. */
  private weightMs(cost: Cost): number {
    const { msEach, leastGapMs } = this.ruleSet;
    const byCost = Math.max(...Object.entries(msEach).map(([unit, ms]) => (own(cost, unit) ?? 0) * ms));
    return Math.max(byCost, byCost > 0 && leastGapMs ? leastGapMs : msEach[CALLS]!) / this.account.share;
  }

  /** Takes the slots that begin now. If there are none, it moves the time on to when there may be. */
  private nextRun(senders: Sender[], changesAt: number, waitedMs: number): Run | undefined {
    const firstAt = this.at;
    const windows = this.windows.flatMap((window) => {
      const amount = sum(senders, ({ member, part }) => part * amountOf(member.cost, window.rule.unit));
      return amount > 0 ? [{ window, amount, room: window.room(firstAt, amount) }] : [];
    });
    const readyAt = Math.max(
      least(senders, ({ member, gapMs }) => member.history.last + gapMs),
      ...windows.map(({ window, room }) => (room < 1 ? window.freesAt : 0)),
    );
    if (readyAt > firstAt) return void (this.at = Math.min(readyAt, changesAt));

    const endsAt = Math.min(changesAt, ...windows.map(({ window }) => window.resetsAt(firstAt)));
    let gapMs = 1 / sum(senders, ({ rate }) => rate);
    let count = least(senders, ({ most, part }) => Math.ceil((most - NOTHING) / part));
    for (const { window, amount, room } of windows) {
      const meanGapMs = Math.max(gapMs, window.rule.paddedMs / window.capacity(amount));
      // Sending hours that are short beside the window let more go than its mean pace would.
      if (Math.min(waitedMs + count * meanGapMs, endsAt - firstAt) >= MANY_WINDOWS * window.rule.paddedMs)
        gapMs = meanGapMs;
      else count = Math.min(count, room);
    }
    const run = {
      firstAt,
      gapMs,
      count: Math.min(count, Math.max(Math.ceil((endsAt - firstAt) / gapMs - NOTHING), 1)),
    };
    for (const { window, amount } of windows) window.add(run, amount);
    this.at = firstAt + (run.count - 1) * gapMs + sum(senders, ({ part, weightMs }) => part * weightMs);
    return run;
  }
}

/**
 * Gives the senders that get slots, each with its `rate` in calls a millisecond and its `part` of all calls. A higher
 * priority takes all that it can use. Equals get equal numbers, and what a slow one cannot use goes to the others.
 */
function sharePace(all: Sender[]): Sender[] {
  all.sort((a, b) => b.member.priority - a.member.priority || b.gapMs - a.gapMs);
  let free = 1;
  for (const [index, sender] of all.entries()) {
    const equals = all.slice(index).filter(({ member }) => member.priority === sender.member.priority);
    sender.rate = free > NOTHING ? Math.min(1 / sender.gapMs, free / sum(equals, ({ weightMs }) => weightMs)) : 0;
    free -= sender.rate * sender.weightMs;
  }
  const totalRate = sum(all, ({ rate }) => rate);
  for (const sender of all) sender.part = sender.rate / totalRate;
  return all.filter(({ rate }) => rate > 0);
}
