import { StoreClock } from '../../src/gate/turn/store-clock';
import { Store } from '../../src/store/store';
import { onCleanup } from './cleanup';
import { freshStore, redisClient } from './redis';

/**
 * Between two replies a process reckons the store's time by its own. While the store's clock stands, that would make
 * each release look late on a busy machine, and put the next slot off to a time that never comes.
 */
function reckonNoTimeWhile(isStanding: () => boolean): void {
  const { observe, now } = StoreClock.prototype;
  const lastSeen = new WeakMap<StoreClock, number>();
  StoreClock.prototype.observe = function (sentAt, storeAt, receivedAt) {
    lastSeen.set(this, storeAt);
    observe.call(this, sentAt, storeAt, receivedAt);
  };
  StoreClock.prototype.now = function () {
    return (isStanding() && lastSeen.get(this)) || now.call(this);
  };
  onCleanup(() => Object.assign(StoreClock.prototype, { observe, now }));
}

/**
 * Stores on a fresh namespace whose clock the test sets. After `set` it stands still; after `runFrom` it runs on.
 * Pacing reads no other clock, so days pass in no time.
 */
export async function injectedClock(startAt: string | number, options = freshStore()) {
  const redis = redisClient(options.connection);
  const key = `clock:${options.namespace}`;
  const lua = `local function clock(ms)
    local state = redis.call('HMGET', '${key}', 'at', 'offset')
    return tonumber(state[1]) or ms + tonumber(state[2])
  end`;
  const toMs = (time: string | number) => (typeof time === 'string' ? Date.parse(time) : time);
  let isStanding = true;
  reckonNoTimeWhile(() => isStanding);
  function set(time: string | number) {
    isStanding = true;
    return redis.hset(key, 'at', toMs(time));
  }
  function runFrom(time: string | number) {
    isStanding = false;
    return redis
      .multi()
      .hset(key, 'offset', toMs(time) - Date.now())
      .hdel(key, 'at')
      .exec();
  }

  await set(startAt);
  function store(area: 'library' | 'workflows' = 'library') {
    const made = new Store(options, area, lua);
    // Only a sweep notices that the clock has jumped.
    made.timings.sweepMs = 100;
    return made;
  }
  return { set, runFrom, store };
}
