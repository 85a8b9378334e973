/** How often, and for how long, a row asks again while a reply rule says `not_ready`. */
import { invalidValue } from '../../src/plugin/errors';
import { cleaningText, type InputDefinition, type InputKind } from '../../src/plugin/inputs';
import { LENGTH_UNITS, readLength } from '../../src/plugin/length';

export type PollInputs = { poll_every?: string; poll_for?: string };

const DEFAULTS = { poll_every: '10s', poll_for: '1h' };
const SHORTEST_MS = 100;
const LONGEST_MS = 30 * 86_400_000;
const RULE = 'a length of time from 100ms to 30d, such as 10s, 5min or 2h';

const msOf = (length: string) => readLength(length)?.ms ?? NaN;

const lengthKind: InputKind = {
  type: 'string',
  rule: RULE,
  schema: { type: 'string', pattern: `^[1-9][0-9]{0,9}(${LENGTH_UNITS.join('|')})$` },
  clean: cleaningText((text) => readLength(text)?.clean),
  check(field, value) {
    const ms = msOf(value as string);
    return ms >= SHORTEST_MS && ms <= LONGEST_MS ? [] : [invalidValue(field, RULE, value)];
  },
};

export const POLL_INPUTS: Record<keyof PollInputs, InputDefinition> = {
  poll_every: {
    ...lengthKind,
    label: 'Ask again every',
    description: 'While a reply is not ready yet, unless it states a wait of its own.',
    default: DEFAULTS.poll_every,
  },
  poll_for: {
    ...lengthKind,
    label: 'Keep asking for',
    description: 'A row that is still not ready after this long fails. At most 30d.',
    default: DEFAULTS.poll_for,
  },
};

export function pollOf({ poll_every = DEFAULTS.poll_every, poll_for = DEFAULTS.poll_for }: PollInputs) {
  return { everyMs: msOf(poll_every), forMs: msOf(poll_for), forText: poll_for };
}
