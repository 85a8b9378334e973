import type { Feedback } from '../../src/plugin/feedback';
import { rateLimiterOn } from '../../src/library/rate-limiter';
import { LIMITERS_QUEUE } from '../../src/gate/limiter/limiters';
import { OwnedLimiter } from '../../src/gate/limiter/owned-limiter';
import { LimiterTurns, updateOf, type FlightUpdate, type Release } from '../../src/gate/limiter/turn';
import { reportOf } from '../../src/gate/turn/reports';
import { readSettings } from '../../src/gate/shared/settings';
import { SharedLimits } from '../../src/gate/shared/shared-limits';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { redisClient } from '../support/redis';

export const NAME = 'api';
export const START = Date.parse('2030-01-07T12:00:00Z');

export interface Call {
  /** In milliseconds from the start. */
  at: number;
  member: string;
  key: string;
  rowId: string;
  cost?: Record<string, number>;
  reply: Reply;
}

export interface Reply extends Partial<Feedback> {
  afterMs?: number;
  costs?: Record<string, number>;
}

export type Destination = (call: Omit<Call, 'reply'>) => Reply | void;

interface Member {
  owned: OwnedLimiter;
  turns: LimiterTurns;
  dueAt: number;
  /** The ends of its flights, each with the time at which its reply comes. */
  ends: { at: number; end: FlightUpdate }[];
  isFrozen: boolean;
}

/**
 * A shared limit on a real Redis, with each member in a process of its own as far as the gate can tell. Time stands
 * still, and moves to each instant that a member asks for or at which a reply comes. So minutes pass in a moment.
 */
export async function simulation(settings: object, destination: Destination = () => {}, startAt = START) {
  const clock = await injectedClock(startAt);
  const [store, redis] = [clock.store(), redisClient()];
  const faults: unknown[] = [];
  store.report = (error) => void faults.push(error);
  const library = rateLimiterOn(store, {});
  onCleanup(library.close);
  const limits = new SharedLimits(store);
  const members = new Map<string, Member>();
  const calls: Call[] = [];
  const failed: Release[] = [];
  let [now, rowCount] = [startAt, 0];

  const wakeAll = () => members.forEach((member) => (member.dueAt = Math.min(member.dueAt, now)));
  const configure = (next: object) => limits.save(NAME, () => ({ settings: readSettings(next) })).then(wakeAll);
  await configure(settings);

  function call(member: Member, release: Release) {
    if (release.problem) {
      failed.push(release);
      return void member.ends.push({ at: now, end: updateOf(release, { how: 'done' }) });
    }
    const { limiterId, lane, rowId, cost } = release;
    const sent = { at: now - startAt, member: limiterId, key: lane, rowId, cost };
    const reply = destination(sent) ?? {};
    const { afterMs = 0, costs, ...feedback } = reply;
    const report = reportOf(store, { verdict: 'ok', ...feedback }, { costs });
    calls.push({ ...sent, reply });
    const isLast = report.verdict === 'refused' && release.lastChanceAt !== undefined;
    if (isLast) failed.push(release);
    member.ends.push({
      at: now + afterMs,
      end: updateOf(release, { how: report.verdict === 'ok' ? 'ok' : isLast ? 'done' : 'again', report }),
    });
  }

  async function turn(member: Member) {
    for (const { at, end } of member.ends) if (at <= now) member.turns.channel.tell(end);
    member.ends = member.ends.filter(({ at }) => at > now);
    const { answers, releases } = await member.turns.take([member.owned.request(false)]);
    const [answer] = answers;
    for (const release of releases) call(member, release);
    member.owned.isClaimed = answer !== 'ended';
    if (typeof answer === 'object') member.owned.read(answer, now);
    const stored = () => redis.zscore(`${store.prefix}due:${LIMITERS_QUEUE}`, member.owned.id);
    member.dueAt =
      typeof answer === 'number' ? answer : answer === 'ended' ? Number((await stored()) ?? Infinity) : now;
  }

  const nextAtOf = ({ dueAt, ends, isFrozen }: Member) =>
    isFrozen ? Infinity : Math.max(now, Math.min(dueAt, ...ends.map(({ at }) => at)));

  async function setClock(time: number) {
    if (time !== now) await clock.set((now = time));
  }

  /** Runs for so long or, with no length, until nothing is left to do. */
  async function run(ms = Infinity) {
    const endAt = now + ms;
    for (;;) {
      const [member] = [...members.values()].sort((a, b) => nextAtOf(a) - nextAtOf(b));
      if (!member || nextAtOf(member) >= endAt) break;
      await setClock(nextAtOf(member));
      await turn(member);
    }
    if (endAt < Infinity) await setClock(endAt);
  }

  /** Adds rows to a member, which it first makes if it is new. */
  async function add(id: string, rows: number | { key?: string; cost?: object }[], inputs: object = {}) {
    if (!members.has(id)) {
      await library.configure(id, { inputs: { shared_limit: NAME, ...inputs } as never });
      const owned = new OwnedLimiter(id, () => {});
      members.set(id, { owned, turns: new LimiterTurns(store), dueAt: now, ends: [], isFrozen: false });
    }
    const list = typeof rows === 'number' ? Array.from({ length: rows }, () => ({})) : rows;
    await library.submit(id, list.map((row) => ({ rowId: String(rowCount++), ...row })) as never);
    members.get(id)!.dueAt = now;
  }

  return {
    library,
    limits,
    store,
    calls,
    failed,
    /** What scripts have reported as damage. */
    faults,
    add,
    run,
    configure,
    resumeMember: (id: string) => library.resume(id).then(wakeAll),
    setPaused: (paused: boolean) => limits.setPaused(NAME, paused).then(wakeAll),
    /** A frozen member takes no turns. */
    freeze: (id: string, isFrozen = true) => void (members.get(id)!.isFrozen = isFrozen),
    status: async () => (await limits.get(NAME)).status,
    times: () => calls.map(({ at }) => at),
    countOf: (member: string, fromMs = 0) => calls.filter((c) => c.member === member && c.at >= fromMs).length,
  };
}

/** The most that any trailing window holds. */
export function fullest(calls: Call[], windowMs: number, amountOf: (call: Call) => number = () => 1): number {
  let [most, sum, first] = [0, 0, 0];
  for (const call of calls) {
    sum += amountOf(call);
    while (calls[first].at <= call.at - windowMs) sum -= amountOf(calls[first++]);
    most = Math.max(most, sum);
  }
  return most;
}
