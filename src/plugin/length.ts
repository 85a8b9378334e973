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

export function readLength(text: string): { clean: string; ms: number } | undefined {
  const [, count, spelling = ''] = /^(\d+) *([a-z]+)$/.exec(text.toLowerCase()) ?? [];
  const unit = UNITS.find(({ spellings }) => spellings.test(spelling));
  return unit && { clean: `${Number(count)}${unit.name}`, ms: Number(count) * unit.ms };
}

/** NaN if the text is no length. */
export const lengthMs = (text: string) => readLength(text)?.ms ?? NaN;

/** An input that is a length of time. Its rule shows `examples`. */
export function lengthKind(examples: string, shortest = '1ms', longest = '366d'): InputKind {
  const rule = `a whole number and a unit, from ${shortest} to ${longest}, such as ${examples}`;
  const fits = (ms: number) => ms >= lengthMs(shortest) && ms <= lengthMs(longest);
  return {
    type: 'string',
    rule,
    schema: { type: 'string', pattern: `^[1-9][0-9]{0,10}(${UNITS.map(({ name }) => name).join('|')})$` },
    clean: cleaningText((text) => readLength(text)?.clean),
    check: (field, value) => (fits(lengthMs(value as string)) ? [] : [invalidValue(field, rule, value)]),
  };
}
