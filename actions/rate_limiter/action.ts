import schema from '../../schemas/rate_limiter.schema.json';
import { isExcluded, type ConditionGroup } from '../../src/plugin/conditions';
import { inSlices } from '../../src/timing/heavy-work';
import { rowKey } from '../../src/plugin/row-key';
import { isoTime } from '../../src/plugin/values';
import type { GatedAction } from '../../src/gate/gate';
import { WorkflowGate } from '../../src/gate/limiter/workflow-gate';
import { doubtfulHours, INPUTS, ZONE_IS_NEEDED } from './inputs';
import { EFFECT_FILES } from '../../src/gate/lua-files';
import type { PaceInputs } from '../../src/gate/calendar/pace';
import { CAP_RULES, checkCapInHours } from './cap';
import { limiterProblems } from './problems';
import { resolveCost } from '../../src/gate/shared/cost';
import { NO_EXCLUDE, unappliedInputs } from './member-inputs';
import { rowZone } from './row-zone';

const parkedOutputs = (releasedAtMs?: number) => ({
  released_at: releasedAtMs === undefined ? '' : isoTime(releasedAtMs),
});

export type Inputs = PaceInputs & {
  key?: string;
  exclude?: ConditionGroup[];
  shared_limit?: string;
  cost?: { name: string; value: string }[];
};

export const rateLimiter: GatedAction<Inputs> = {
  id: 'rate_limiter',
  name: 'Rate Limiter',
  category: 'Floq Tools',
  credits: 0,
  description: 'Lets rows through one at a time, evenly and in order. The rest wait their turn.',
  inputs: INPUTS,
  outputs: [
    { name: 'released_at', type: 'string', description: 'When the row was let through. Empty while it waits.' },
  ],
  schema,
  rules: [...CAP_RULES, ZONE_IS_NEEDED, NO_EXCLUDE],
  check: checkCapInHours,
  warn: (inputs) => [...unappliedInputs(inputs), ...doubtfulHours(inputs)],
  problems: limiterProblems,
  parksRows: true,
  // Someone who allows 50 a day means 50 rows, unless another number says how many.
  releasesBatches: ({ requests, per, daily_limit }) => !requests || per !== 'day' || daily_limit !== undefined,
  parkedOutputs,
  gate: { lua: EFFECT_FILES, open: (store) => new WorkflowGate(store) },

  async run({ key, exclude, shared_limit, cost, row_timezone }, { lookup, store }) {
    if (!(await inSlices(isExcluded(exclude, lookup)))) {
      const stated = shared_limit === undefined ? undefined : resolveCost(cost ?? [], lookup);
      return { type: 'wait', lane: rowKey(key, lookup), cost: stated, zone: rowZone(row_timezone, lookup) };
    }
    return { type: 'complete', outputs: parkedOutputs(await store.now()) };
  },
};
