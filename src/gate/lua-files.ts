/** The gate's Lua, in the order in which it is joined: each file uses only those before it. */
import { join } from 'node:path';

const filesIn = (folder: string, names: string[]) => names.map((name) => join(__dirname, folder, 'lua', `${name}.lua`));

export const LEASE_FILES = filesIn('turn', ['leases']);

const SLOT_FILES = [
  ...LEASE_FILES,
  ...filesIn('turn', ['nudges']),
  ...filesIn('.', ['holds', 'blame']),
  ...filesIn('limiter', ['packing']),
  ...filesIn('shared', ['shared-limits', 'accounts', 'window-log', 'shared-budget', 'learning', 'shared-holds']),
  ...filesIn('shared', ['places', 'estimates', 'fair-share', 'slots', 'settling']),
];

const FLIGHT_FILES = [
  ...SLOT_FILES,
  ...filesIn('limiter', ['budget', 'limiters', 'line-names', 'lanes', 'zones', 'waits', 'heads', 'batches']),
  ...filesIn('limiter', ['feedback', 'refusals', 'flights']),
];
const CHANNEL = filesIn('turn', ['channel']);

/** Shared limits alone: they know nothing of lanes. */
export const SHARED_FILES = [...SLOT_FILES, ...filesIn('shared', ['shared-control'])];
export const CALLER_FILES = [...SHARED_FILES, ...CHANNEL, ...filesIn('callers', ['caller-turn'])];

/** A script pays for every file in it on each call, so the two that run for every row have only what they need. */
export const TURN_FILES = [
  ...FLIGHT_FILES,
  ...CHANNEL,
  ...filesIn('limiter', ['letting-go', 'release', 'unpaced', 'turn']),
];
export const EFFECT_FILES = [...FLIGHT_FILES, ...filesIn('limiter', ['rows', 'control'])];

export const RECOVERY_FILES = [...FLIGHT_FILES, ...CHANNEL, ...filesIn('limiter', ['recovery'])];

export const LIMITER_FILES = [
  ...EFFECT_FILES,
  ...filesIn('shared', ['shared-control']),
  ...filesIn('outlook', ['queues', 'backlogs', 'inspect']),
];
