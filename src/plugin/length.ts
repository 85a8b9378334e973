/** Lengths of time as people type them, such as `500ms` or `10 seconds`. */
import { invalidValue } from './errors';
import { cleaningText, type InputKind } from './inputs';

const UNITS = [
  { name: 'ms', ms: 1, spellings: /^(ms|msecs?|milliseconds?)$/ },
  { name: 's', ms: 1000, spellings: /^(s|secs?|seconds?)$/ },
  { name: 'min', ms: 60_000, spellings: /^(m|mins?|minutes?)$/ },
  { name: 'h', ms: 3_600_000, spellings: /^(h|hrs?|hours?)$/ },
  { name: 'd', ms: 86_400_000, spellings: /^(d|days?)$/ },
];

export const LENGTH_UNITS = UNITS.map((unit) => unit.name);

export function readLength(text: string): { clean: string; ms: number } | undefined {
  const [, count, spelling = ''] = /^(\d+) *([a-z]+)$/.exec(text.toLowerCase()) ?? [];
  const unit = UNITS.find(({ spellings }) => spellings.test(spelling));
  return unit && { clean: `${Number(count)}${unit.name}`, ms: Number(count) * unit.ms };
}

const MAX_DAYS = 366;

/** An input that is a length of time. Its rule shows `examples`. */
export function lengthKind(examples: string): InputKind {
  const rule = `a whole number and a unit, such as ${examples}, and at most ${MAX_DAYS} days`;
  return {
    type: 'string',
    rule,
    schema: { type: 'string', pattern: `^[1-9][0-9]{0,10}(${LENGTH_UNITS.join('|')})$` },
    clean: cleaningText((text) => readLength(text)?.clean),
    check: (field, value) =>
      readLength(value as string)!.ms <= MAX_DAYS * 86_400_000 ? [] : [invalidValue(field, rule, value)],
  };
}
