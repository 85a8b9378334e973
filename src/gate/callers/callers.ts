import { hostname } from 'node:os';
import { hasCode, RowgateError, toError } from '../../plugin/errors';
import { asList, type TextProgram, type Store } from '../../store/store';
import { within } from '../../timing/timers';
import { CALLER_FILES } from '../lua-files';
import { costError } from '../shared/cost';
import { STALE_MS } from '../turn/lateness';
import { beatMsOf, TurnLoop } from '../turn/turn-loop';
import { closed, notConfigured } from './errors';
import { Attempt, type AttemptOwner } from './attempt';
import type { Call, Group } from './group';
import type { CheckedOptions } from './options';
import { Parties } from './parties';
import { Passing } from './passing';
import { CallerTurns, type Answer, type LimitFacts, type Update } from './turn';
import { BATCH_MS, Waiting } from './waiting';

/** A call's end that frees nothing is told in the next turn, if there is one this soon. */
const END_WITHIN_MS = 10;
const GROUPS_PER_TURN = 40;

/** What an attempt gives when it was refused and its call should wait for another slot. */
export const AGAIN = Symbol('again');

export interface CallersOptions {
  name: string;
  /** The first word of its name among the limit's members. */
  kind: string;
  /** Awaited before each turn. */
  ready?: () => Promise<unknown>;
  /** Called when the limit is missing. It tells whether the limit is there again, so that the calls can go on waiting. */
  restore?: () => Promise<boolean>;
  program?: TextProgram;
}

/** Gets slots of one shared limit for the calls of this process. However many wait, it takes one turn at a time. */
export class Callers {
  private readonly turns: CallerTurns;
  private readonly loop: TurnLoop<Update>;
  private readonly waiting = new Waiting(() => this.loop.wake());
  private readonly parties: Parties;
  private readonly passing: Passing;
  /** Calls under way, by priority and by the name under which they took their places. */
  private readonly flying = [0, 0, 0];
  private readonly flyingAs = new Map<string, number>();
  /** Accounts with a refusal that the store has not been sent. It gave out their slots without knowing to hold. */
  private readonly refused = new Set<string>();
  private limit?: LimitFacts;
  private callsMade = 0;
  private onLanded?: () => void;
  private isOpen = true;

  constructor(
    readonly store: Store,
    private readonly options: CallersOptions,
  ) {
    const { name, kind, program = store.textProgram(CALLER_FILES) } = options;
    this.turns = new CallerTurns(program, store.timings.leaseMs, name, `${kind} ${hostname()}:${process.pid}`);
    this.loop = new TurnLoop(this.turns.channel, {
      nextRequestAt: () => (this.waiting.hasDue ? 0 : Infinity),
      takeTurn: () => this.takeTurn(),
      report: (error) => store.report(error),
    });
    this.parties = new Parties(this.turns.channel.clock);
    this.passing = new Passing(this.waiting, this.parties);
  }

  /** Runs `send` at a slot. It must finish its attempt, now or later, unless it throws. */
  async run<Result>(options: CheckedOptions, send: (attempt: Attempt) => Promise<Result | typeof AGAIN>) {
    const call: Call = {
      options,
      number: ++this.callsMade,
      deadline: performance.now() + options.maxWaitMs,
      refusals: 0,
    };
    for (let isBack = false; ; isBack = true) {
      const attempt = await this.slotFor(call, isBack);
      const isWanted = this.isOpen && !options.signal?.aborted;
      if (!isWanted || attempt.lateMs > STALE_MS || this.refused.has(attempt.slot.key)) {
        attempt.giveBack();
        continue;
      }
      attempt.leaves();
      try {
        const result = await send(attempt);
        if (result !== AGAIN) return result;
      } catch (error) {
        attempt.finish();
        throw error;
      }
      call.refusals++;
    }
  }

  /** Resolves once the store has been told how things stand here, or could not be. */
  flush(): Promise<void> {
    return this.loop.nextTurn();
  }

  /** Rejects the waiting calls, and waits for those under way. */
  async close(timeoutMs: number): Promise<void> {
    this.isOpen = false;
    this.waiting.rejectAll(closed());
    if (this.flyingAs.size > 0) await within(timeoutMs, new Promise<void>((resolve) => (this.onLanded = resolve)));
    await this.loop.flush();
    this.loop.stop();
  }

  /** Ends the wait of `close` for the calls under way. */
  stopWaiting(): void {
    this.onLanded?.();
  }

  private slotFor(call: Call, isBack: boolean): Promise<Attempt> {
    if (!this.isOpen) throw closed();
    call.options.signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      call.resolve = resolve;
      call.reject = reject;
      this.waiting.add(call, { isBack, countsCosts: this.countsCosts });
      this.passing.admit(call);
    });
  }

  private get countsCosts(): boolean {
    return this.limit !== undefined && Object.keys(this.limit.units).length > 0;
  }

  private tell(call: Call, attempt: Attempt, update: Update): void {
    const { how, report } = update;
    if (report?.verdict === 'refused') {
      this.refused.add(attempt.slot.key);
      update.refusal = this.parties.describe(call, !this.waiting.hasOthersLike(call));
    } else if (report?.verdict === 'ok') {
      this.parties.noteSuccess(call, attempt.slot.at);
      this.passing.afterSuccess(call);
    }
    if (how) this.count(attempt, -1);
    // A group that waits for this instance's own places, or for a true cost, was told to come back only in a second.
    const freesRoom = how === 'unused' || (how === 'ended' && this.limit?.endsFreeRoom);
    if (freesRoom || report?.verdict === 'refused') this.waiting.wakeAccount(attempt.call.options.key);
    const isPlainEnd = how === 'ended' && !freesRoom && report?.verdict !== 'refused' && !report?.usedUp;
    this.loop.tell(update, isPlainEnd && this.waiting.size > 0 ? END_WITHIN_MS : 0);
  }

  private count({ call, process }: Attempt, by: number): void {
    this.flying[call.options.priority]! += by;
    const count = (this.flyingAs.get(process) ?? 0) + by;
    if (count > 0) this.flyingAs.set(process, count);
    else this.flyingAs.delete(process);
    if (this.flyingAs.size === 0) this.onLanded?.();
  }

  private async takeTurn(): Promise<void> {
    const { turns, waiting } = this;
    let groups: Group[] = [];
    waiting.turnBegins();
    try {
      await this.options.ready?.();
      const { callsMade, flying } = this;
      if (turns.channel.mayRequest) {
        this.refused.clear();
        groups = waiting.takeDue(GROUPS_PER_TURN);
      }
      const firsts = groups.map((group) => group.peek(mostFor(group) + 1));
      const { now, limit, process, answers, refusals } = await turns.take({
        requests: groups.map((group, index) => ({
          priority: group.priority,
          key: group.account,
          costs: firsts[index]!.map(({ options }) => options.cost ?? {}),
          most: mostFor(group),
        })),
        isPerKey: waiting.isPerKey,
        waiting: waiting.counts,
        flying,
        parties: this.parties.members,
        processes: this.flyingAs.keys(),
      });

      const isGone = !limit && !(await this.options.restore?.());
      waiting.turnEnds();
      const before = this.limit;
      this.limit = limit;
      if (isGone) waiting.rejectAll(notConfigured(this.options.name), callsMade);
      if (refusals.sent.length > 0) {
        const refused = this.parties.noteWeighed(refusals.sent, refusals.weighed, now);
        this.passing.afterRefusals(
          refused,
          refusals.weighed.some(({ culprit }) => culprit && culprit !== 'row'),
        );
      }
      groups.forEach((group, index) => this.follow(group, firsts[index]!, answers[index], now, process));
      if (limit && limit.rev !== before?.rev) waiting.restart(limit.isPerKey);
      if (before && limit?.resumes !== before.resumes) {
        this.parties.forget();
        this.passing.review();
      }
      this.passing.afterTurn();
      // While it has calls, it keeps its lease, and so also sees changed settings.
      if (waiting.size > 0 || this.flyingAs.size > 0) this.loop.turnWithin(beatMsOf(this.store.timings.leaseMs));
    } catch (error) {
      waiting.turnEnds(toError(error));
      const mayPass =
        !(error instanceof RowgateError) || hasCode(error, 'store_unavailable') || hasCode(error, 'store_full');
      if (!mayPass) waiting.rejectAll(error);
      for (const group of groups) waiting.wake(group);
      throw error;
    }
  }

  /** Hands out a group's slots, and decides when it requests again. */
  private follow(group: Group, firsts: Call[], answer: Answer | undefined, now: number, process: string): void {
    const { limit, waiting } = this;
    const { clock } = this.turns.channel;
    group.isListed = answer?.at !== undefined;
    if (!answer || !limit) {
      if (limit?.isPaused) waiting.judge(group, limit.units);
      return waiting.follow(group, limit?.isPaused ? Infinity : 0);
    }

    const taken = asList(answer.taken);
    taken.forEach(({ slot, problem }, index) => {
      const call = firsts[index]!;
      if (!slot) return void (call.lane && waiting.reject(call, costError(problem!)));
      const owner: AttemptOwner = { store: this.store, clock, tell: (update) => this.tell(call, attempt, update) };
      const attempt = new Attempt(owner, call, slot, limit, process);
      this.count(attempt, 1);
      if (call.lane?.group !== group) return attempt.giveBack();
      waiting.remove(call);
      call.resolve!(attempt);
    });

    const { at = now, earliestAt = now, gapMs = group.gapMs } = answer;
    group.gapMs = gapMs;
    group.earliestAt = clock.sendTimeFor(Math.max(earliestAt, now));
    if (at > now) waiting.judge(group, limit.units, firsts[taken.length]);
    const waitsForAll = limit.isPerKey && answer.waitsForAll === true && group.size > 0;
    const asksAgain = waiting.takeTurnsAtAll(group, { waitsForAll, hadSlot: taken.length > 0, gapMs: limit.gapMs });
    waiting.follow(group, at <= now ? 0 : asksAgain ? clock.sendTimeFor(at) : Infinity);
  }
}

const mostFor = (group: Group) => Math.ceil(BATCH_MS / group.gapMs) + 1;
