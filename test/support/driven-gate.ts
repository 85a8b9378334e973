import { rateLimiterOn } from '../../src/library/rate-limiter';
import { LIMITERS_QUEUE } from '../../src/gate/limiter/limiters';
import { OwnedLimiter } from '../../src/gate/limiter/owned-limiter';
import { LimiterTurns, updateOf, type News, type Release } from '../../src/gate/limiter/turn';
import { onCleanup } from './cleanup';
import { injectedClock } from './clock';
import { redisClient } from './redis';

export const ID = 'main';

type Time = string | number;
const toMs = (time: Time) => (typeof time === 'string' ? Date.parse(time) : time);

/**
 * The real gate on a real Redis, with the test in the releaser's place. Time stands still, and `runUntil` moves it
 * to each instant that the gate asks for, so every release time is exact. Rows are named 0, 1, 2 and so on.
 */
export async function drivenGate(inputs: Record<string, unknown>, startAt: Time) {
  const clock = await injectedClock(startAt);
  const [store, redis] = [clock.store(), redisClient()];
  const limiter = rateLimiterOn(store, {});
  onCleanup(limiter.close);
  await limiter.configure(ID, { inputs });

  const released: Release[] = [];
  let [now, rowCount] = [toMs(startAt), 0];
  let [turns, owned] = [new LimiterTurns(store), [new OwnedLimiter(ID, () => {})]];
  let landsAtOnce = true;

  const setClock = (time: Time) => clock.set((now = toMs(time)));
  const land = (release: Release, news: News = { how: 'done' }) => turns.channel.tell(updateOf(release, news));

  /** One turn for all limiters. Gives the time at which the gate wants the next. */
  async function turn(): Promise<number> {
    const { answers, releases } = await turns.take(owned.map((one) => one.request(false)));
    released.push(...releases);
    if (landsAtOnce) releases.forEach((release) => land(release));
    let nextAt = turns.channel.undelivered.length > 0 ? now : Infinity;
    for (const [index, one] of owned.entries()) {
      const answer = answers[index];
      one.isClaimed = answer !== 'ended';
      if (typeof answer === 'object') one.read(answer, now);
      const dueAt = async () =>
        Number((await redis.zscore(`${store.prefix}due:${LIMITERS_QUEUE}`, one.id)) ?? Infinity);
      nextAt = Math.min(nextAt, typeof answer === 'number' ? answer : answer === 'ended' ? await dueAt() : now);
    }
    return nextAt;
  }

  /** Also asks a millisecond before each instant, when the gate must not yet release. Stops early if it has no work. */
  async function runUntil(time: Time = Infinity) {
    const endAt = toMs(time);
    for (let nextAt = await turn(); nextAt <= endAt && nextAt < Infinity; nextAt = await turn()) {
      if (nextAt > now) await setClock(Math.max(now + 1, nextAt - 1));
    }
    if (endAt < Infinity) await setClock(endAt);
  }

  return {
    limiter,
    store,
    released,
    turn,
    land,
    setClock,
    runUntil,
    /** Releases all that is due now. */
    settle: () => runUntil(now),
    drain: () => runUntil(),
    now: () => now,
    add: (count: number, key?: string) =>
      limiter.submit(
        ID,
        Array.from({ length: count }, () => ({ rowId: String(rowCount++), key })),
      ),
    /** From now on, released rows stay in flight until the test lands them. */
    keepInFlight: () => void (landsAtOnce = false),
    ownToo: (id: string) => void owned.push(new OwnedLimiter(id, () => {})),
    /** A new process, which knows only what Redis knows. */
    async restart() {
      await turns.take([]);
      await turns.recovery.resign();
      [turns, owned] = [new LimiterTurns(store), owned.map(({ id }) => new OwnedLimiter(id, () => {}))];
    },
    order: () => released.map((release) => Number(release.rowId)),
    times: () => released.map((release) => new Date(release.slotAt).toISOString()),
    /** Release times in milliseconds from the start. */
    offsets: () => released.map((release) => release.slotAt - toMs(startAt)),
  };
}
