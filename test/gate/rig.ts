import type { Admission, Plan } from '../../src/gate/gate';
import { configuration, Limiters, LIMITERS_QUEUE } from '../../src/gate/limiter/limiters';
import { OwnedLimiter } from '../../src/gate/limiter/owned-limiter';
import { LimiterTurns, updateOf, type News, type Release } from '../../src/gate/limiter/turn';
import { readSettings } from '../../src/gate/shared/settings';
import { SharedLimits } from '../../src/gate/shared/shared-limits';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { redisClient } from '../support/redis';
import { range } from '../support/server';

export const START = Date.parse('2030-01-07T00:00:00Z');
const ID = 'sheet:limiter';
const MOST_TURNS = 2000;

/** A workflow's limiter on a clock that stands still, with the test in the place of the engine and the releaser. */
export async function workflowGate(inputs: Record<string, unknown>, firstPlan: Partial<Plan> = {}, shared?: object) {
  const clock = await injectedClock(START);
  const [store, redis] = [clock.store('workflows'), redisClient()];
  onCleanup(() => store.close());
  const faults: unknown[] = [];
  store.report = (error) => void faults.push(error);
  onCleanup(() => expect(faults).toEqual([]));
  const [limiters, limits] = [new Limiters(store), new SharedLimits(store)];
  const setShared = (settings: object) => limits.save('api', () => ({ settings: readSettings(settings) }));
  if (shared) await setShared(shared);

  let [now, rowCount, turnCount, plan] = [START, 0, 0, firstPlan];
  let [turns, owned] = [new LimiterTurns(store), new OwnedLimiter(ID, () => {})];
  const released: Release[] = [];
  const call = (operation: string, args: object) => limiters.call(operation, { id: ID, ...args });
  async function configure(next: Record<string, unknown>, nextPlan = plan) {
    plan = nextPlan;
    await call('limiter.configure', {
      ...configuration(ID, { per: 'hour', ...next }),
      source: 'sheet:sheet:rows',
      batchSize: plan.batchSize,
    });
  }
  await configure(inputs);

  const tell = (release: Release, news: News) => turns.channel.tell(updateOf(release, news));
  const rowsOf = (release: Release) => [release, ...(release.followers ?? [])];

  /** Takes turns for so long. With `lands`, every released row is done at once. */
  async function run(ms: number, { lands = true } = {}) {
    const endAt = now + ms;
    for (let turn = 0; ; turn++) {
      if (turn > MOST_TURNS) throw new Error('The gate keeps asking for turns.');
      const { answers, releases } = await turns.take([owned.request(false)]);
      const [answer] = answers;
      turnCount++;
      released.push(...releases);
      if (lands) for (const row of releases.flatMap(rowsOf)) tell(row, { how: 'done' });
      owned.isClaimed = answer !== 'ended';
      if (typeof answer === 'object') owned.read(answer, now, { entry: 'call', accounts: {}, ...plan });
      if (typeof answer === 'object' || turns.channel.undelivered.length > 0) continue;
      const stored = () => redis.zscore(`${store.prefix}due:${LIMITERS_QUEUE}`, ID);
      const nextAt = typeof answer === 'number' ? answer : Number((await stored()) ?? Infinity);
      if (nextAt > endAt) break;
      await clock.set((now = Math.max(now, nextAt)));
    }
    await clock.set((now = endAt));
  }

  return {
    ...{ released, call, configure, run, tell, rowsOf, limits, setShared },
    async add(count: number, admission: Partial<Admission> = {}, storedRow?: string) {
      for (const rowId of range(count).map(() => String(rowCount++))) {
        if (storedRow) await redis.hset(`${store.prefix}sheet:sheet:rows`, rowId, storedRow);
        await call('limiter.admit', { rowId, lane: '', wasReleased: false, ...admission });
      }
    },
    turnCount: () => turnCount,
    /** The process dies, and its rows return. */
    async crash() {
      await turns.recovery.resign();
      [turns, owned] = [new LimiterTurns(store), new OwnedLimiter(ID, () => {})];
    },
    status: () => limiters.status(ID),
    locate: (rowIds: string[]) => limiters.locate(ID, rowIds),
    /** The rows of each slot. */
    slots: () => released.map((release) => rowsOf(release).map(({ rowId }) => Number(rowId))),
  };
}
