import schema from '../../schemas/rate_limiter.schema.json';
import type { Action } from '../../src/plugin/action';
import { isExcluded, type ConditionGroup } from '../../src/plugin/conditions';
import { rowKey } from '../../src/plugin/row-key';
import { isoTime } from '../../src/plugin/values';
import { WorkflowGate } from './gate';
import { INPUTS, ZONE_IS_NEEDED } from './inputs';
import { LUA_FILES } from './limiters';
import { CAP_RULES, checkCapInHours, type PaceInputs } from './pace';

export const rateLimiter: Action<PaceInputs & { key?: string; exclude?: ConditionGroup[] }> = {
  id: 'rate_limiter',
  name: 'Rate Limiter',
  category: 'Floq Tools',
  credits: 0,
  description: 'Lets rows through one at a time, evenly and in order. The rest wait; none is dropped.',
  inputs: INPUTS,
  outputs: [
    { name: 'released_at', type: 'string', description: 'When the row was let through. Empty while it waits.' },
  ],
  schema,
  rules: [...CAP_RULES, ZONE_IS_NEEDED],
  check: checkCapInHours,
  gate: { lua: LUA_FILES, open: (store) => new WorkflowGate(store) },

  run({ key, exclude }, { lookup, store }) {
    if (!isExcluded(exclude, lookup)) return { type: 'wait', lane: rowKey(key, lookup) };
    return store.now().then((now) => ({ type: 'complete', outputs: { released_at: isoTime(now) } }));
  },
};
