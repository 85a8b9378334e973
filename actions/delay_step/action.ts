import schema from '../../schemas/delay_step.schema.json';
import type { Action } from '../../src/plugin/action';

export const delayStep: Action<{ time: string }> = {
  id: 'delay_step',
  name: 'Delay',
  category: 'Floq Tools',
  credits: 0,
  description: 'Pauses each row for a fixed time. Rows that arrive together leave together.',
  inputs: {
    time: {
      type: 'number',
      rule: 'a quoted whole number of seconds from "0" to "999999999"',
      schema: { type: 'string', pattern: '^(0|[1-9][0-9]{0,8})$' },
      label: 'Seconds',
      description: 'How long each row pauses, in seconds.',
      required: true,
      example: '30',
    },
  },
  outputs: [],
  schema,
  sleeps: true,

  run: ({ time }) => ({ type: 'sleep', ms: Number(time) * 1000 }),
};
