/** The gate's Lua, in the order in which it is joined: each file uses only those before it. */
import { join } from 'node:path';

const filesIn = (folder: string, names: string[]) => names.map((name) => join(__dirname, folder, `${name}.lua`));

const BUDGET_FILES = [
  ...filesIn('limiter/lua', ['packing', 'budget']),
  ...filesIn('shared/lua', ['shared-limits', 'window-log', 'shared-budget', 'learning', 'holds', 'estimates']),
  ...filesIn('shared/lua', ['fair-share', 'places', 'slots']),
];

const LANE_FILES = [...BUDGET_FILES, ...filesIn('limiter/lua', ['limiters', 'lanes'])];
const FLIGHT_FILES = [...LANE_FILES, ...filesIn('limiter/lua', ['feedback', 'flights'])];

/** Shared limits alone: they know nothing of lanes. */
export const SHARED_FILES = [...BUDGET_FILES, ...filesIn('shared/lua', ['shared-control'])];

/** A script pays for every file in it on each call, so the two that run for every row have only what they need. */
export const TURN_FILES = [
  ...FLIGHT_FILES,
  ...filesIn('turn/lua', ['leases']),
  ...filesIn('limiter/lua', ['release', 'turn']),
];
export const EFFECT_FILES = [...FLIGHT_FILES, ...filesIn('limiter/lua', ['flight-effects', 'rows', 'control'])];

export const RECOVERY_FILES = [
  ...FLIGHT_FILES,
  ...filesIn('turn/lua', ['leases']),
  ...filesIn('limiter/lua', ['recovery']),
];

export const LIMITER_FILES = [
  ...EFFECT_FILES,
  ...filesIn('shared/lua', ['shared-control']),
  ...filesIn('outlook/lua', ['backlogs', 'inspect']),
];
