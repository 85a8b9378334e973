import { invalidValue } from '../../src/plugin/errors';
import { cleaningText, type InputKind } from '../../src/plugin/inputs';

const UNITS = [
  { name: 'ms', ms: 1, spellings: /^(ms|msecs?|milliseconds?)$/ },
  { name: 's', ms: 1000, spellings: /^(s|secs?|seconds?)$/ },
  { name: 'min', ms: 60_000, spellings: /^(m|mins?|minutes?)$/ },
  { name: 'h', ms: 3_600_000, spellings: /^(h|hrs?|hours?)$/ },
  { name: 'd', ms: 86_400_000, spellings: /^(d|days?)$/ },
];
const MAX_DAYS = 366;
const RULE = `a whole number and a unit, such as 500ms, 1s, 1min, 2h or 1d, and at most ${MAX_DAYS} days`;

function parse(text: string) {
  const [, count, spelling = ''] = /^(\d+) *([a-z]+)$/.exec(text.toLowerCase()) ?? [];
  const unit = UNITS.find(({ spellings }) => spellings.test(spelling));
  return unit && { clean: `${Number(count)}${unit.name}`, ms: Number(count) * unit.ms };
}

export function windowMs(window: string): number {
  return parse(window)?.ms ?? NaN;
}

export const windowKind: InputKind = {
  type: 'string',
  rule: RULE,
  schema: { type: 'string', pattern: `^[1-9][0-9]{0,10}(${UNITS.map((unit) => unit.name).join('|')})$` },
  clean: cleaningText((text) => parse(text)?.clean),
  check: (field, value) =>
    windowMs(value as string) <= MAX_DAYS * 86_400_000 ? [] : [invalidValue(field, RULE, value)],
};
