/** How often, and for how long, a row asks again while a reply rule says `not_ready`. */
import type { InputDefinition } from '../../src/plugin/inputs';
import { lengthKind, lengthMs } from '../../src/plugin/length';

export type PollInputs = { poll_every?: string; poll_for?: string };

const DEFAULTS = { poll_every: '10s', poll_for: '1h' };
const pollKind = lengthKind('10s, 5min or 2h', '100ms', '30d');

export const POLL_INPUTS: Record<keyof PollInputs, InputDefinition> = {
  poll_every: {
    ...pollKind,
    label: 'Ask again every',
    description: 'While a reply is not ready yet, unless it states a wait of its own.',
    default: DEFAULTS.poll_every,
  },
  poll_for: {
    ...pollKind,
    label: 'Keep asking for',
    description: 'A row that is still not ready after this long fails. At most 30d.',
    default: DEFAULTS.poll_for,
  },
};

export function pollOf({ poll_every = DEFAULTS.poll_every, poll_for = DEFAULTS.poll_for }: PollInputs) {
  return { everyMs: lengthMs(poll_every), forMs: lengthMs(poll_for), forText: poll_for };
}
