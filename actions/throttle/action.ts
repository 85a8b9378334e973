import schema from '../../schemas/throttle.schema.json';
import type { Action } from '../../src/plugin/action';
import { constantKey, excludesEveryRow, protectsNothing } from '../../src/plugin/chain-problems';
import { isExcluded, type ConditionGroup } from '../../src/plugin/conditions';
import { conditionsKind } from '../../src/plugin/conditions-input';
import { countKind, keyKind } from '../../src/plugin/inputs';
import { lengthKind } from '../../src/plugin/length';
import { rowKey } from '../../src/plugin/row-key';
import { inSlices } from '../../src/timing/heavy-work';
import { decide, type ThrottleInputs } from './decide';

export const throttle: Action<ThrottleInputs & { key?: string; exclude?: ConditionGroup[] }> = {
  id: 'throttle',
  name: 'Throttle',
  category: 'Floq Tools',
  credits: 0,
  description: 'Lets so many rows pass in any window of time, and drops the rest.',
  inputs: {
    limit: {
      ...countKind,
      label: 'Limit',
      description: 'How many rows pass in any one window. They may pass together.',
      required: true,
      example: '10',
    },
    window: {
      ...lengthKind('500ms, 1s, 1min, 2h or 1d'),
      label: 'Window',
      description: 'The length of the trailing window: 500ms, 1s, 1min, 2h or 1d.',
      required: true,
      example: '1min',
    },
    key: {
      ...keyKind,
      label: 'Key',
      description: 'Each value has a count of its own. Rows with no value share one.',
      example: '.app',
    },
    exclude: {
      ...conditionsKind,
      label: 'Exclude',
      description: 'Rows that match always pass, and are not counted.',
      mustResolve: true,
    },
  },
  outputs: [],
  schema,
  stopsRows: true,
  problems: ({ key, exclude }, surroundings) => [
    ...protectsNothing(surroundings, 'keeps no row from being sent'),
    ...constantKey(key, surroundings),
    ...excludesEveryRow(exclude),
  ],

  async run(inputs, { lookup, store, stepKey }) {
    if (await inSlices(isExcluded(inputs.exclude, lookup))) return { type: 'complete' };
    const key = rowKey(inputs.key, lookup);
    const [passes] = await decide(store, stepKey, inputs, [key]);
    if (passes) return { type: 'complete' };
    const whose = key === '' ? 'the default key' : `the key "${key}"`;
    return { type: 'stop', reason: `Dropped: ${whose} is at its limit of ${inputs.limit} per ${inputs.window}.` };
  },
};
