import schema from '../../schemas/filter.schema.json';
import type { Action } from '../../src/plugin/action';
import { protectsNothing } from '../../src/plugin/chain-problems';
import { meets, type ConditionGroup } from '../../src/plugin/conditions';
import { conditionsKind } from '../../src/plugin/conditions-input';
import { inSlices } from '../../src/timing/heavy-work';

export const filter: Action<{ path_conditions: ConditionGroup[] }> = {
  id: 'filter',
  name: 'Filter',
  category: 'Floq Tools',
  credits: 0,
  description: 'Ends the chain for rows that do not meet its conditions.',
  inputs: {
    path_conditions: {
      ...conditionsKind,
      label: 'Conditions',
      description: 'A row goes on only if it meets these. With none, every row goes on.',
      required: true,
    },
  },
  outputs: [],
  schema,
  stopsRows: true,
  problems: (_, surroundings) => protectsNothing(surroundings, 'keeps no row from being sent'),
  passes: ({ path_conditions }, lookup) => meets(path_conditions, lookup),

  run: async ({ path_conditions }, { lookup }) =>
    (await inSlices(meets(path_conditions, lookup)))
      ? { type: 'complete' }
      : { type: 'stop', reason: 'The row does not meet the conditions.' },
};
