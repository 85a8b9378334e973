// What Redis holds for a rule of a million calls a day, once they have all been made. The clock is the trial's own.
import { fileURLToPath } from 'node:url';
import { load } from '../build.mjs';

const { Store } = load('src/store/store.js');
const { SHARED_FILES } = load('src/gate/lua-files.js');
const { SharedLimits } = load('src/gate/shared/shared-limits.js');

const CLOCK = "local function clock() return tonumber(redis.call('GET', 'clock')) end";
const MIDNIGHT = Date.parse('2030-01-07T00:00:00Z');
const DAY_MS = 86_400_000;
const INSTANTS = 2000;

// A trailing day is the dear kind of rule: one that counts by date never has more slices.
export const cases = [{ label: 'rowgate' }];

export async function run({ url, redis, isShort }) {
  const calls = isShort ? 20_000 : 1_000_000;
  await redis.set('clock', MIDNIGHT);
  const store = new Store({ connection: url }, 'shared', CLOCK);
  const limits = new SharedLimits(store);
  await limits.save('api', () => ({ settings: { rules: [{ max: calls, per: 'day' }] } }));
  const call = store.program([...SHARED_FILES, fileURLToPath(new URL('day-rule.lua', import.meta.url))]);
  for (let instant = 0; instant < INSTANTS; instant++) {
    await redis.set('clock', MIDNIGHT + (instant * DAY_MS) / INSTANTS);
    await call('bench.call', { name: 'api', calls: calls / INSTANTS });
  }
  const sizes = await Promise.all((await redis.keys('*:shared:*')).map((key) => redis.memory('USAGE', key)));
  const { used } = (await limits.get('api')).status;
  return { 'calls counted': used[0], keys: sizes.length, bytes: sizes.reduce((sum, size) => sum + size, 0) };
}
