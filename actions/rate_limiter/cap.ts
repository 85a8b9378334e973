/** The cap on a limiter's own rate. */
import { periodMs, UNIT_MS, type PaceInputs } from '../../src/gate/calendar/pace';
import type { SchemaRule } from '../../src/plugin/action';
import { show, type Problem } from '../../src/plugin/errors';

const MAX_PER_SECOND = 25;

const mostIn = (ms: number) => (ms / 1000) * MAX_PER_SECOND;

function rateTooHigh(requests: unknown, most: number, period: string): Problem {
  const inSeconds = period === 'second' ? '' : `, which is ${MAX_PER_SECOND} a second`;
  const message = `requests must be at most ${most} per ${period}${inSeconds}; got ${show(requests)}.`;
  return { field: 'requests', code: 'rate_too_high', message };
}

/** A pattern for the whole numbers from 1 to `most`, which has two digits or more. */
function upToPattern(most: number): string {
  const digits = [...String(most)].map(Number);
  const options = [`[1-9][0-9]{0,${digits.length - 2}}`, String(most)];
  digits.forEach((digit, index) => {
    const lowest = index === 0 ? 1 : 0;
    const rest = digits.length - index - 1;
    if (digit > lowest) options.push(`${digits.slice(0, index).join('')}[${lowest}-${digit - 1}][0-9]{${rest}}`);
  });
  return `^(${options.join('|')})$`;
}

/** `requests` is a string, so a stock validator can enforce the cap only as one pattern for each unit. */
export const CAP_RULES: SchemaRule[] = Object.entries(UNIT_MS).map(([unit, ms]) => ({
  schema: {
    if: { properties: { per: { const: unit } }, required: ['per'] },
    then: { properties: { requests: { type: 'string', pattern: upToPattern(mostIn(ms)) } } },
  },
  problem: ({ requests }) => rateTooHigh(requests, mostIn(ms), unit),
}));

/** Sending hours squeeze a day's rows together, and the cap applies to the gap that results. */
export function checkCapInHours({ requests, per, send_hours }: Partial<PaceInputs>): Problem[] {
  if (per !== 'day' || !send_hours) return [];
  const most = mostIn(periodMs({ per, send_hours }));
  return Number(requests) > most ? [rateTooHigh(requests, most, `day within ${send_hours}`)] : [];
}
