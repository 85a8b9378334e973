import type { Attempt } from './attempt';
import { LinkedList, type Linked } from './linked-list';
import type { CheckedOptions } from './options';

/** One use of `schedule`, `fetch` or the proxy. It waits for a slot again after each refusal. */
export interface Call extends Linked<Call> {
  readonly options: CheckedOptions;
  /** Calls are numbered as they are made. */
  readonly number: number;
  /** On the process's monotonic clock. */
  readonly deadline: number;
  refusals: number;
  /** The rest is set while it waits. */
  lane?: Lane;
  timer?: NodeJS.Timeout;
  resolve?: (attempt: Attempt) => void;
  reject?: (error: unknown) => void;
}

/** The waiting calls of one key and priority, in the order in which they were made. */
export interface Lane extends Linked<Lane> {
  readonly key: string;
  readonly group: Group;
  readonly calls: LinkedList<Call>;
}

/** The calls for which one request to the store stands: those of one priority and one account. Its lanes take turns. */
export class Group {
  size = 0;
  /** Calls whose cost and deadline have not yet been held against an answer. */
  readonly unjudged = new Set<Call>();
  hasDeadlines = false;
  /** By the last answer: no slot comes before this local time, and slots are at least this far apart. */
  earliestAt = 0;
  gapMs = Infinity;
  /** `earliestAt`, when all calls were last judged. */
  judgedFor = 0;
  /** The store counts it among those that wait, and must be told when it no longer does. */
  isListed = false;
  timer?: NodeJS.Timeout;
  private readonly lanes = new Map<string, Lane>();
  private readonly order = new LinkedList<Lane>();

  constructor(
    readonly priority: number,
    /** The key under `per_key`, else `''`. */
    readonly account: string,
  ) {}

  /** A call that has had a slot before goes first. */
  add(call: Call, isBack: boolean): void {
    const { key } = call.options;
    let lane = this.lanes.get(key);
    if (!lane) {
      this.lanes.set(key, (lane = { key, group: this, calls: new LinkedList() }));
      this.order.insert(lane);
    }
    let next = isBack ? lane.calls.first : undefined;
    while (next && next.number < call.number) next = next.next;
    lane.calls.insert(call, next);
    if (isBack) {
      this.order.remove(lane);
      this.order.insert(lane, this.order.first);
    }
    call.lane = lane;
    this.size++;
    this.hasDeadlines ||= call.deadline < Infinity;
  }

  remove(call: Call, hadTurn: boolean): void {
    const lane = call.lane!;
    lane.calls.remove(call);
    this.unjudged.delete(call);
    call.lane = undefined;
    this.size--;
    if (hadTurn || lane.calls.size === 0) this.order.remove(lane);
    if (lane.calls.size === 0) this.lanes.delete(lane.key);
    else if (hadTurn) this.order.insert(lane);
  }

  has(key: string): boolean {
    return this.lanes.has(key);
  }

  /** The calls that go next, in order. */
  peek(count: number): Call[] {
    const calls: Call[] = [];
    for (let lane = this.order.first; lane && calls.length < count; lane = lane.next) calls.push(lane.calls.first!);
    for (let index = 0; index < calls.length && calls.length < count; index++) {
      const { next } = calls[index]!;
      if (next) calls.push(next);
    }
    return calls;
  }

  all(): Call[] {
    return this.peek(Infinity);
  }

  /**
   * Gives each call with the earliest time of its slot. `calls` are the last ones of their lanes, in order.
   * One that is removed meanwhile does not count against those behind it.
   */
  *withEarliest(calls: Call[]): Generator<[Call, number]> {
    const fromHere = new Map<Lane, number>();
    for (const { lane } of calls) fromHere.set(lane!, (fromHere.get(lane!) ?? 0) + 1);
    const lanesBehind = this.lanesBehind(calls.filter(({ deadline }) => deadline < Infinity));
    for (const call of calls) {
      const lane = call.lane!;
      const inLane = lane.calls.size - fromHere.get(lane)!;
      fromHere.set(lane, fromHere.get(lane)! - 1);
      // Lanes take turns, so every other lane has had one before a lane's second call goes.
      const lanesAhead = this.order.size - 1 - (inLane > 0 ? 0 : (lanesBehind.get(lane) ?? Infinity));
      const ahead = inLane + Math.max(lanesAhead, 0);
      yield [call, this.earliestAt + ahead * this.gapMs];
    }
  }

  /** How many lanes take their turns after each call's own. New lanes are at the end, so the walk is mostly short. */
  private lanesBehind(calls: Call[]): Map<Lane, number> {
    const lanes = new Set(calls.map(({ lane }) => lane));
    const counts = new Map<Lane, number>();
    for (let lane = this.order.last, behind = 0; lane && counts.size < lanes.size; lane = lane.previous, behind++) {
      if (lanes.has(lane)) counts.set(lane, behind);
    }
    return counts;
  }
}
