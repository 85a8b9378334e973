/** Numbers and times as a person reads them. */
import { DateTime } from 'luxon';
import type { GateStatus } from '../../gate/gate';
import { show } from '../../plugin/errors';
import { oneLine } from '../printable';

const KEYS_SHOWN = 5;

export const count = (value: number): string => value.toLocaleString('en-US');

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** The two largest units: `1h 7m`, `45s`. */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number,
  ];
  if (days > 0) return `${count(days)}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export function rate(perSecond: number): string {
  if (perSecond >= 100) return `${count(Math.round(perSecond))}/s`;
  if (perSecond >= 1) return `${perSecond.toFixed(1)}/s`;
  return perSecond * 60 >= 1 ? `${(perSecond * 60).toFixed(1)}/min` : `${(perSecond * 3600).toFixed(1)}/h`;
}

/** In `zone` or else the machine's, with the date and zone unless it is today. */
export function localTime(iso: string, zone?: string): string {
  const time = DateTime.fromISO(iso, { locale: 'en-US', zone });
  return time.toFormat(time.hasSame(DateTime.now(), 'day') ? 'HH:mm:ss' : 'ccc yyyy-MM-dd HH:mm ZZZZ');
}

/** What a limiter has paused: `itself`, or `the rows of the key "acme"`. */
export function pausedPart({ paused_lanes: lanes, paused_keys = [] }: GateStatus): string {
  if (lanes === 0) return 'itself';
  const named = paused_keys.slice(0, KEYS_SHOWN).map((key) => oneLine(show(key)));
  if (named.length === 0) return `the rows of ${plural(lanes, 'key')}`;
  const more = lanes > named.length ? ` and ${count(lanes - named.length)} more` : '';
  return `the rows of the ${lanes === 1 ? 'key' : 'keys'} ${named.join(', ')}${more}`;
}
