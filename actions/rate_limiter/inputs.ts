import type { SchemaRule } from '../../src/plugin/action';
import { conditionsKind } from '../../src/plugin/conditions-input';
import { invalidValue, type Problem } from '../../src/plugin/errors';
import { cleaningText, countKind, keyKind, selectKind, type InputDefinition } from '../../src/plugin/inputs';
import {
  asDaytime,
  cleanDays,
  cleanHours,
  cleanTimeZone,
  isTimeZone,
  readHours,
  SHORT_DAY_NAMES,
} from '../../src/gate/calendar/sending-period';
import { cleanSkippedDates, impossibleRange, MAX_SKIPPED_LENGTH } from '../../src/gate/calendar/skipped-dates';
import { lengthKind } from '../../src/plugin/length';
import { MEMBER_INPUTS } from './member-inputs';
import { rowZoneKind, ZONE_RULE } from './row-zone';

const DAY = `(${SHORT_DAY_NAMES.join('|')})`;
const DAYS = `${DAY}(-${DAY})?`;
const TIME = '([01][0-9]|2[0-3]):[0-5][0-9]';
const DATE = '[0-9]{4}-[0-9]{2}-[0-9]{2}';
const DATES = `${DATE}(\\.\\.${DATE})?`;

export const INPUTS: Record<string, InputDefinition> = {
  requests: {
    type: 'number',
    rule: 'a quoted whole number from "1" up',
    schema: { type: 'string', pattern: '^[1-9][0-9]*$' },
    label: 'Requests',
    description: 'How many rows may go in each period. They go evenly, at most 25 a second.',
    required: true,
    unless: 'shared_limit',
    example: '100',
  },
  per: {
    ...selectKind({ second: 'Second', minute: 'Minute', hour: 'Hour', day: 'Day' }),
    label: 'Per',
    description: 'The period that the requests are spread over.',
    required: true,
    default: 'minute',
    changesWith: 'requests',
  },
  key: {
    ...keyKind,
    label: 'Key',
    description: 'Each value gets a lane of its own with the full rate. Rows with no value share one lane.',
    example: '{{input.account}}',
    fixedWhileWaiting: true,
  },
  exclude: {
    ...conditionsKind,
    label: 'Exclude',
    description: 'Rows that match go at once and use no slot.',
    mustResolve: true,
  },
  daily_limit: {
    ...countKind,
    label: 'Daily limit',
    description: 'The most slots for each lane on one local date. The rest wait for the next day.',
    example: '50',
  },
  send_days: {
    type: 'string',
    rule: 'days of the week such as mon-fri or mon,wed,sat',
    schema: { type: 'string', pattern: `^${DAYS}(,${DAYS})*$`, maxLength: 200 },
    clean: cleaningText(cleanDays),
    label: 'Sending days',
    description: 'The days on which a sending period starts. Needs a time zone.',
    example: 'mon-fri',
  },
  send_hours: {
    type: 'string',
    rule: 'a start and an end such as 09:00-17:00, or 22:00-06:00 overnight',
    schema: { type: 'string', pattern: `^${TIME}-(${TIME}|24:00)$` },
    clean: cleaningText(cleanHours),
    check: (field, hours) =>
      readHours(hours as string).lengthMinutes > 0
        ? []
        : [invalidValue(field, 'a period that is not empty (leave it unset to send all day)', hours)],
    label: 'Sending hours',
    description: 'The local hours in which rows go, up to but not including the end. May run past midnight.',
    example: '09:00-17:00',
  },
  skip_dates: {
    type: 'string',
    rule: `dates such as 2027-01-01, 2027-12-24..2027-12-26, in at most ${MAX_SKIPPED_LENGTH} characters`,
    schema: { type: 'string', pattern: `^${DATES}(,${DATES})*$`, maxLength: MAX_SKIPPED_LENGTH },
    clean: cleaningText(cleanSkippedDates),
    check: (field, dates) => {
      const range = impossibleRange(dates as string);
      return range ? [invalidValue(field, 'dates that exist, with the earlier one first in a range', range)] : [];
    },
    label: 'Dates to skip',
    description: 'Dates on which no sending period starts, such as holidays. Needs a time zone.',
    example: '2027-01-01, 2027-12-24..2027-12-26',
  },
  timezone: {
    type: 'string',
    rule: ZONE_RULE,
    schema: { type: 'string', minLength: 1, maxLength: 64 },
    clean: cleaningText(cleanTimeZone),
    check: (field, name) => (isTimeZone(name as string) ? [] : [invalidValue(field, ZONE_RULE, name)]),
    label: 'Time zone',
    description:
      'Where dates and hours are counted. Required with sending days, hours or dates to skip; otherwise UTC.',
    example: 'Europe/London',
  },
  row_timezone: {
    ...rowZoneKind,
    label: "Each row's time zone",
    description:
      "Sending days, hours and dates to skip are read in the row's own zone. A row with none uses Time zone.",
    example: '{{input.timezone}}',
  },
  max_wait: {
    ...lengthKind('30min, 12h or 3d'),
    label: 'Longest wait',
    description: 'A row that has waited this long never goes, and its chain ends.',
    example: '3d',
  },
  max_in_flight: {
    ...countKind,
    label: 'Most in flight',
    description: 'The most rows of each lane whose next step is still running.',
    example: '5',
  },
  ...MEMBER_INPUTS,
};

export const ZONE_IS_NEEDED: SchemaRule = {
  schema: { dependentRequired: { send_days: ['timezone'], send_hours: ['timezone'], skip_dates: ['timezone'] } },
  problem: () => invalidValue('timezone', `${ZONE_RULE} when send_days, send_hours or skip_dates is set`, undefined),
};

export function doubtfulHours({ send_hours }: { send_hours?: string }): Problem[] {
  const suggestion = send_hours && asDaytime(send_hours);
  if (!suggestion) return [];
  const message = `send_hours ${send_hours} runs past midnight, so rows go at night too. Did you mean ${suggestion}?`;
  return [{ field: 'send_hours', code: 'past_midnight', message, suggestion }];
}
