/** The ways in which a reply spells a wait. */
import { DateTime } from 'luxon';

export interface Wait {
  forMs: number;
  /** It was stated to the second, so the true moment may be up to a second away. */
  isWholeSeconds: boolean;
}

/** `Date` is cut to whole seconds, so it is trusted over this process's clock only when they differ by more. */
const SKEW_MS = 2000;
const EPOCH_SECONDS_FROM = 1e9;
const EPOCH_MS_FROM = 1e12;

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const AMOUNT = /(\d{1,9}(?:\.\d{1,12})?) ?(ms|millisecond|s|sec|second|m|min|minute|h|hour)s?(?![a-z])/gi;
/** Such as `6m0s`, `250ms` and `30 seconds`. */
export const DURATION = `(?:${AMOUNT.source} ?){1,4}`;
const ONLY_DURATION = new RegExp(`^${DURATION}$`, 'i');

function durationMs(text: string): number {
  let total = 0;
  for (const [, amount, unit = ''] of text.toLowerCase().matchAll(AMOUNT)) {
    total += Number(amount) * UNIT_MS[/^(ms|milli)/.test(unit) ? 'ms' : (unit[0] as 's' | 'm' | 'h')];
  }
  return total;
}

/** NaN if it is no date. */
function dateMs(text: string): number {
  if (/^\d{4}-/.test(text)) {
    const iso = text.replace(/ (at )?/, 'T').replace(/ |UTC|GMT/gi, '');
    return DateTime.fromISO(iso, { zone: 'utc' }).toMillis();
  }
  return DateTime.fromHTTP(text).toMillis() || DateTime.fromRFC2822(text.replace(/UTC$/, 'GMT')).toMillis();
}

/** Replies of the same second have the same `Date`, and reading one costs as much as all the rest of a verdict. */
let lastDate = { text: '', ms: NaN };

/** The present on the destination's clock, from which its stated moments count. */
export function destinationNow(dateHeader: string | undefined, localNowMs: number): number {
  if (!dateHeader) return localNowMs;
  if (dateHeader !== lastDate.text) lastDate = { text: dateHeader, ms: dateMs(dateHeader) };
  return Math.abs(lastDate.ms - localNowMs) > SKEW_MS ? lastDate.ms : localNowMs;
}

/**
 * Reads seconds, a duration, a Unix time or a date. `name` is that of the header or the key, which may say that the
 * number is in milliseconds. Undefined unless the time is still ahead.
 */
export function readWait(name: string, text: string, nowMs: number): Wait | undefined {
  let forMs: number;
  let isInMs = /([-_]ms|[a-z]Ms|[Mm]illis(econds)?)$/.test(name);
  if (/^\d+(\.\d*)?$|^\.\d+$/.test(text)) {
    const number = Number(text);
    isInMs ||= number >= EPOCH_MS_FROM;
    forMs = number * (isInMs ? 1 : 1000) - (number >= EPOCH_SECONDS_FROM ? nowMs : 0);
  } else {
    forMs = ONLY_DURATION.test(text) ? durationMs(text) : dateMs(text) - nowMs;
  }
  // Rounding first takes off the error of a binary fraction, which would add a millisecond.
  forMs = Math.ceil(Math.round(forMs * 1000) / 1000);
  return forMs > 0 ? { forMs, isWholeSeconds: !isInMs && !/\.\d|ms|milli/i.test(text) } : undefined;
}
