/** What a reply's headers say of the destination's allowances: how much is left of each, and when it is renewed. */
import { toNumber } from '../../plugin/values';
import { readWait, type Wait } from './times';

interface Allowance {
  remaining?: number;
  reset?: Wait;
  /** If it is a bucket that fills evenly until `reset`: the calls that it holds when it is full. */
  calls?: number;
}

/** `x-ratelimit-reset-tokens` (OpenAI), `anthropic-ratelimit-tokens-reset`, `x-ratelimit-reset-after` (Discord). */
const HEADER = /^(?:x-)?(.*limit.*?)-(remaining|reset)(?:-(?:after|at|in|time|ms|seconds))*(-.*)?$/;
/** One number for each window, as in `0, 1400`. */
const NUMBER_LIST = /^[\d.]+(, ?[\d.]+)+$/;

/** The resets that give the time until a bucket is full again, at OpenAI and at Anthropic. */
const BUCKET_RESET = /^x-ratelimit-reset-(requests|tokens)$|^anthropic-ratelimit-(requests|(\w+-)?tokens)-reset$/;

/** The next call's tokens are not known here, so it is given an even share: the limit of tokens over that of requests. */
function callsInBucket(resetName: string, headers: Map<string, string>): number | undefined {
  // Those who copy OpenAI's names but state a plain number count in fixed windows.
  if (!BUCKET_RESET.test(resetName) || toNumber(headers.get(resetName)!) !== undefined) return undefined;
  const limitName = resetName.replace('reset', 'limit');
  const limits = [limitName, limitName.replace(/((in|out)put-)?tokens/, 'requests')]
    .map((name) => toNumber(headers.get(name) ?? '') ?? 0)
    .filter((limit) => limit >= 1);
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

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
      allowance.calls = callsInBucket(name, headers);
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

interface Resets {
  /** Until every allowance that is shown to be spent is renewed. */
  renewed?: Wait;
  /** Until each of those has room for one call, which in a bucket is much sooner. */
  roomForOne?: Wait;
  /** The first renewal of an allowance whose remainder is not shown, which may or may not be the cause of a refusal. */
  unexplained?: Wait;
}

const shortestFirst = (waits: (Wait | undefined)[]) =>
  waits.filter((wait) => wait !== undefined).sort((a, b) => a.forMs - b.forMs);

const untilRoomForOne = ({ reset, calls }: Allowance): Wait | undefined =>
  reset && calls ? { forMs: Math.ceil(reset.forMs / calls), isWholeSeconds: false } : reset;

export function resetsIn(headers: Map<string, string>, nowMs: number): Resets {
  const allowances = allowancesIn(headers, nowMs);
  const spent = allowances.filter(({ remaining = -1 }) => remaining >= 0 && remaining < 1);
  const unshown = allowances.filter(({ remaining = -1 }) => remaining < 0);
  return {
    renewed: shortestFirst(spent.map(({ reset }) => reset)).at(-1),
    roomForOne: shortestFirst(spent.map(untilRoomForOne)).at(-1),
    unexplained: shortestFirst(unshown.map(({ reset }) => reset))[0],
  };
}
