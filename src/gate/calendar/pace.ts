/** The rate that a limiter's inputs ask for. */
import { readHours } from './sending-period';
import { DAY_MS, MINUTE_MS } from './wall-clock';

export const UNIT_MS = { second: 1000, minute: MINUTE_MS, hour: 60 * MINUTE_MS, day: DAY_MS };

export type PaceInputs = {
  /** Unset only beside a shared limit. */
  requests?: string;
  per: keyof typeof UNIT_MS;
  daily_limit?: string;
  send_days?: string;
  send_hours?: string;
  skip_dates?: string;
  timezone?: string;
  /** With it, the days, hours and dates are read in each row's own zone. */
  row_timezone?: string;
  max_wait?: string;
  max_in_flight?: string;
};

/** The time over which `requests` rows are spread. */
export function periodMs({ per, send_hours }: Pick<PaceInputs, 'per' | 'send_hours'>): number {
  return per === 'day' && send_hours ? readHours(send_hours).lengthMinutes * MINUTE_MS : UNIT_MS[per];
}
