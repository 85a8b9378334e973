/** What a reply's headers say of the destination's allowances: how much is left of each, and when it is renewed. */
import { toNumber } from '../../plugin/values';
import { readWait, type Wait } from './times';

interface Allowance {
  remaining?: number;
  reset?: Wait;
}

/** `x-ratelimit-reset-tokens` (OpenAI), `anthropic-ratelimit-tokens-reset`, `x-ratelimit-reset-after` (Discord). */
const HEADER = /^(?:x-)?(.*limit.*?)-(remaining|reset)(?:-(?:after|at|in|time|ms|seconds))*(-.*)?$/;
/** One number for each window, as in `0, 1400`. */
const NUMBER_LIST = /^[\d.]+(, ?[\d.]+)+$/;

function allowancesIn(headers: Map<string, string>, nowMs: number): Allowance[] {
  const allowances = new Map<string, Allowance>();
  const note = (id: string, field: string, name: string, text: string) => {
    const allowance = allowances.get(id) ?? {};
    allowances.set(id, allowance);
    if (field === 'remaining') allowance.remaining = toNumber(text);
    else {
      const reset = readWait(name, text, nowMs);
      // Where both are given, a length of time is better than a moment, which depends on two clocks.
      if (reset && (!allowance.reset || name.includes('-after'))) allowance.reset = reset;
    }
  };

  for (const [name, value] of headers) {
    const [, before, field, after = ''] = HEADER.exec(name) ?? [];
    if (!field) continue;
    const texts = NUMBER_LIST.test(value) ? value.split(/, ?/) : [value];
    texts.forEach((text, index) => note(`${before}${after}${index}`.replaceAll('-', ''), field, name, text));
  }

  // The IETF draft has two forms: `"minute";r=0;t=3, "day";r=90;t=600`, and the older `limit=10, remaining=0, reset=3`.
  const draft = headers.get('ratelimit') ?? '';
  (draft.includes(';') ? draft.split(',') : [draft]).forEach((item, index) => {
    for (const [, key = '', text = ''] of item.matchAll(/\b(r|t|remaining|reset)=([\d.]+)/g)) {
      note(`draft ${index}`, key === 'r' || key === 'remaining' ? 'remaining' : 'reset', key, text);
    }
  });
  return [...allowances.values()];
}

/**
 * `usedUp` lasts until every allowance that is shown to be spent is renewed. `unexplained` is the first renewal of an
 * allowance whose remainder is not shown, which may or may not be the cause of a refusal.
 */
export function resetsIn(headers: Map<string, string>, nowMs: number): { usedUp?: Wait; unexplained?: Wait } {
  const allowances = allowancesIn(headers, nowMs);
  const resets = (fits: (remaining: number) => boolean) =>
    allowances
      .flatMap(({ remaining = -1, reset }) => (reset && fits(remaining) ? [reset] : []))
      .sort((a, b) => a.forMs - b.forMs);
  return {
    usedUp: resets((remaining) => remaining >= 0 && remaining < 1).at(-1),
    unexplained: resets((remaining) => remaining < 0)[0],
  };
}
