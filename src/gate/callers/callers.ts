import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, RowgateError, toError } from '../../plugin/errors';
import { asList, type Program, type Store } from '../../store/store';
import { Alarm, within } from '../../timing/timers';
import { STALE_MS } from '../limiter/turns';
import { costError } from '../shared/cost';
import { closed, notConfigured } from './errors';
import { Flight, type FlightOwner } from './flight';
import type { Call, Line } from './line';
import type { CheckedOptions } from './options';
import { CALLER_FILES, Turns, type Answer, type LimitFacts, type Update } from './turns';
import { Waiting } from './waiting';

/** While it has calls, an instance takes a turn this often: to show that it lives, and to see changed settings. */
const BEAT_MS = 400;
const RETRY_MS = 50;
/** A call's end that frees nothing is told in the next turn, if there is one this soon. */
const END_WITHIN_MS = 10;
const FLUSH_WITHIN_MS = 3000;
const LINES_PER_TURN = 40;
/** A request covers the slots of this long, which is as far as the limit lets a late member catch up. */
const BATCH_MS = 10;

/** What an attempt gives when it was refused and its call should wait for another slot. */
export const AGAIN = Symbol('again');

export interface CallersOptions {
  name: string;
  /** The first word of its name among the limit's members. */
  kind: string;
  /** Awaited before each turn. */
  ready?: () => Promise<unknown>;
  program?: Program;
}

/** Gets slots of one shared limit for the calls of this process. However many wait, it takes one turn at a time. */
export class Callers {
  private readonly turns: Turns;
  private readonly alarm = new Alarm();
  private readonly waiting = new Waiting(() => this.alarm.ring());
  private readonly owner: FlightOwner;
  /** Calls under way, by priority and by the name under which they took their places. */
  private readonly flying = [0, 0, 0];
  private readonly flyingAs = new Map<string, number>();
  /** Accounts with a refusal that the store has not been sent. It gave out their slots without knowing to hold. */
  private readonly refused = new Set<string>();
  private limit?: LimitFacts;
  private callsMade = 0;
  private turnAt = Infinity;
  /** Those who wait in `flush`. */
  private readonly afterTurn: (() => void)[] = [];
  private onLanded?: () => void;
  private running?: Promise<void>;
  private state: 'open' | 'closing' | 'closed' = 'open';

  constructor(
    readonly store: Store,
    private readonly options: CallersOptions,
  ) {
    const { name, kind, program = store.program(CALLER_FILES) } = options;
    this.turns = new Turns(program, name, `${kind} ${hostname()}:${process.pid}`);
    this.owner = { store, clock: this.turns.clock, tell: (flight, update) => this.tell(flight, update) };
  }

  /** Runs `attempt` at a slot. It must finish its flight, now or later, unless it throws. */
  async run<Result>(options: CheckedOptions, attempt: (flight: Flight) => Promise<Result | typeof AGAIN>) {
    const call: Call = {
      options,
      number: ++this.callsMade,
      deadline: performance.now() + options.maxWaitMs,
      refusals: 0,
    };
    for (let isBack = false; ; isBack = true) {
      const flight = await this.slotFor(call, isBack);
      const isWanted = this.state === 'open' && !options.signal?.aborted;
      if (!isWanted || flight.lateMs > STALE_MS || this.refused.has(flight.slot.key)) {
        flight.giveBack();
        continue;
      }
      flight.leaves();
      try {
        const result = await attempt(flight);
        if (result !== AGAIN) return result;
      } catch (error) {
        flight.finish();
        throw error;
      }
      call.refusals++;
    }
  }

  /** Resolves once the store has been told how things stand here, or could not be. */
  async flush(): Promise<void> {
    if (!this.running || this.state === 'closed') return;
    this.alarm.ring();
    await new Promise<void>((resolve) => this.afterTurn.push(resolve));
  }

  /** Rejects the waiting calls, and waits for those under way. */
  async close(timeoutMs: number): Promise<void> {
    this.state = 'closing';
    this.waiting.rejectAll(closed());
    if (this.flyingAs.size > 0) await within(timeoutMs, new Promise<void>((resolve) => (this.onLanded = resolve)));
    const flushAll = async () => {
      while (!this.turns.mayRequest && this.state === 'closing') await this.flush();
      await this.flush();
    };
    await within(FLUSH_WITHIN_MS, flushAll());
    this.state = 'closed';
    this.alarm.ring();
  }

  private slotFor(call: Call, isBack: boolean): Promise<Flight> {
    if (this.state !== 'open') throw closed();
    call.options.signal?.throwIfAborted();
    this.running ??= this.takeTurns();
    return new Promise((resolve, reject) => {
      call.resolve = resolve;
      call.reject = reject;
      this.waiting.add(call, { isBack, countsCosts: this.countsCosts });
    });
  }

  private get countsCosts(): boolean {
    return this.limit !== undefined && Object.keys(this.limit.units).length > 0;
  }

  private tell(flight: Flight, update: Update): void {
    if (this.state === 'closed') return;
    this.turns.tell(update);
    const { how, report } = update;
    if (report?.verdict === 'refused') this.refused.add(flight.slot.key);
    if (how) this.count(flight, -1);
    // A line that waits for this instance's own places, or for a true cost, was told to come back only in a second.
    const freesRoom = how === 'unused' || (how === 'ended' && (this.countsCosts || this.limit?.capsFlights));
    if (freesRoom || report?.verdict === 'refused') this.waiting.wakeAccount(flight.call.options.key);
    const isPlainEnd = how === 'ended' && !freesRoom && report?.verdict !== 'refused' && !report?.usedUp;
    this.turnWithin(isPlainEnd && this.waiting.size > 0 ? END_WITHIN_MS : 0);
  }

  private count({ call, process }: Flight, by: number): void {
    this.flying[call.options.priority]! += by;
    const count = (this.flyingAs.get(process) ?? 0) + by;
    if (count > 0) this.flyingAs.set(process, count);
    else this.flyingAs.delete(process);
    if (this.flyingAs.size === 0) this.onLanded?.();
  }

  private turnWithin(ms: number): void {
    if (performance.now() + ms >= this.turnAt) return;
    this.turnAt = performance.now() + ms;
    this.alarm.ring();
  }

  private get msToNextTurn(): number {
    return this.waiting.hasDue || this.afterTurn.length > 0 ? 0 : this.turnAt - performance.now();
  }

  /** The sleep lets the calls of one turn start, or come back, before the next is drawn up. */
  private async takeTurns(): Promise<void> {
    while (this.state !== 'closed') {
      await this.alarm.sleep(this.msToNextTurn);
      if (this.msToNextTurn > 1) continue;
      const listeners = this.afterTurn.splice(0);
      const isHeard = (this.state as string) === 'closed' || (await this.takeTurn());
      for (const listener of listeners) listener();
      if (!isHeard) await sleep(RETRY_MS);
    }
    for (const listener of this.afterTurn.splice(0)) listener();
  }

  private async takeTurn(): Promise<boolean> {
    const { turns, waiting } = this;
    let lines: Line[] = [];
    waiting.turnBegins();
    try {
      await this.options.ready?.();
      const { callsMade, flying } = this;
      if (turns.mayRequest) {
        this.refused.clear();
        lines = waiting.takeDue(LINES_PER_TURN);
      }
      this.turnAt = turns.mayRequest ? Infinity : 0;
      const firsts = lines.map((line) => line.peek(mostFor(line) + 1));
      const { now, limit, process, answers } = await turns.take({
        requests: lines.map((line, index) => ({
          priority: line.priority,
          key: line.account,
          costs: firsts[index]!.map(({ options }) => options.cost ?? {}),
          most: mostFor(line),
        })),
        isPerKey: waiting.isPerKey,
        waiting: waiting.counts,
        flying,
        processes: this.flyingAs.keys(),
      });

      waiting.turnEnds();
      const before = this.limit;
      this.limit = limit;
      if (!limit) waiting.rejectAll(notConfigured(this.options.name), callsMade);
      lines.forEach((line, index) => this.follow(line, firsts[index]!, answers[index], now, process));
      if (limit && limit.rev !== before?.rev) waiting.restart(limit.isPerKey);
      if (waiting.size > 0 || this.flyingAs.size > 0) this.turnWithin(BEAT_MS);
      return true;
    } catch (error) {
      this.store.report(error);
      waiting.turnEnds(toError(error));
      const mayPass =
        !(error instanceof RowgateError) || hasCode(error, 'store_unavailable') || hasCode(error, 'store_full');
      if (!mayPass) waiting.rejectAll(error);
      for (const line of lines) waiting.wake(line);
      this.turnAt = 0;
      return false;
    }
  }

  /** Hands out a line's slots, and decides when it requests again. */
  private follow(line: Line, firsts: Call[], answer: Answer | undefined, now: number, process: string): void {
    const { limit, waiting } = this;
    const { clock } = this.turns;
    line.isListed = answer?.at !== undefined;
    if (!answer || !limit) {
      if (limit?.isPaused) waiting.judge(line, limit.units);
      return waiting.follow(line, limit?.isPaused ? Infinity : 0);
    }

    const taken = asList(answer.taken);
    taken.forEach(({ slot, problem }, index) => {
      const call = firsts[index]!;
      if (!slot) return void (call.lane && waiting.reject(call, costError(problem!)));
      const flight = new Flight(this.owner, call, slot, limit, process);
      this.count(flight, 1);
      if (!call.lane) return flight.giveBack();
      waiting.remove(call);
      call.resolve!(flight);
    });

    const { at = now, earliestAt = now, gapMs = line.gapMs } = answer;
    line.gapMs = gapMs;
    line.earliestAt = clock.sendTimeFor(Math.max(earliestAt, now));
    if (at > now) waiting.judge(line, limit.units, firsts[taken.length]);
    waiting.follow(line, at > now ? clock.sendTimeFor(at) : 0);
  }
}

const mostFor = (line: Line) => Math.ceil(BATCH_MS / line.gapMs) + 1;
