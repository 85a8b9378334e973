import { join } from 'node:path';
import type { ActionStore } from '../../src/plugin/action';
import { lengthMs } from '../../src/plugin/length';
import { asList } from '../../src/store/store';

export type ThrottleInputs = {
  limit: string;
  window: string;
};

const LUA_FILES = [join(__dirname, 'decide.lua')];

/** Whether each event passes, in one round trip. Throttles with the same `name` share their counts. */
export async function decide(
  store: ActionStore,
  name: string,
  inputs: ThrottleInputs,
  keys: string[],
): Promise<boolean[]> {
  const places = new Map<string, number>();
  const counts: number[] = [];
  const placeOfEvent = keys.map((key) => {
    const place = places.get(key) ?? counts.length;
    if (place === counts.length) places.set(key, place);
    counts[place] = (counts[place] ?? 0) + 1;
    return place;
  });
  const args = {
    name,
    limit: Number(inputs.limit),
    windowMs: lengthMs(inputs.window),
    keys: [...places.keys()],
    counts,
  };
  const passes = asList(await store.program(LUA_FILES)<number[]>('throttle.decide', args));
  return placeOfEvent.map((place) => (passes[place] = (passes[place] ?? 0) - 1) >= 0);
}
