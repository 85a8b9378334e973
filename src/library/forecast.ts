import { DateTime } from 'luxon';
import { configure } from '../plugin/configure';
import { invalidValue, refusal, refuseIfAny, RowgateError, show, type Problem } from '../plugin/errors';
import { readLength } from '../plugin/length';
import { isoTime, isRecord, type Values } from '../plugin/values';
import { rateLimiter } from '../../actions/rate_limiter/action';
import { Calendar } from '../gate/calendar/calendar';
import { HORIZON_MS, HORIZON_YEARS, playForward } from '../gate/calendar/projection';
import { dateText } from '../gate/calendar/wall-clock';
import type { PaceInputs } from '../gate/calendar/pace';
import { readSharedRules, sharedGapMs, sharedPlayer, type SharedRules } from './shared-forecast';

export interface ForecastRequest {
  inputs: Values;
  /** `at` is an ISO time. One with no offset is read in the limiter's time zone. */
  arrivals: { at: string; rows: number }[];
  /** Settings by name. It must have the one that `inputs.shared_limit` names. */
  shared_limits?: Record<string, unknown>;
  /** The `batch_size` of the call behind the limiter, if it has one. */
  rows_per_slot?: number;
}

export interface Forecast {
  days: { date: string; arrived: number; released: number; expired: number; carried_over: number }[];
  first_release_at: string | null;
  /** When the last row has gone or expired. */
  drains_at: string | null;
  /** The least time between two rows, or two batches. */
  gap_ms: number;
  /** Present only if an input was dropped, or a rule left out. */
  warnings?: Problem[];
}

const MAX_ARRIVALS = 20_000;
const MAX_ROWS = 1e10;
const MAX_ROWS_PER_SLOT = 1000;

/** When rows that arrive at one idle lane go, by local date, with every date from the first arrival to the end. */
export function forecast(request: ForecastRequest): Forecast {
  const { inputs, arrivals, shared, rowsPerSlot, warnings } = read(request);
  const calendar = new Calendar(inputs);
  const gap_ms = Math.max(calendar.gapMs, shared ? sharedGapMs(shared) : 0);
  const [first] = arrivals;
  if (!first) return { days: [], first_release_at: null, drains_at: null, gap_ms, ...warnings };

  const arrived = new Map<number, number>();
  const released = new Map<number, number>();
  const expired = new Map<number, number>();
  const add = (counts: Map<number, number>, date: number, rows: number) =>
    counts.set(date, (counts.get(date) ?? 0) + rows);
  const lane = { last: -Infinity, date: NaN, used: 0, rowsPerSlot };
  const play = shared ? sharedPlayer(calendar, lane, shared) : playForward.bind(null, calendar, lane);
  const maxWaitMs = readLength(inputs.max_wait ?? '')?.ms ?? Infinity;
  let [firstReleaseAt, lastExpiryAt] = [Infinity, -Infinity];
  let roomInLastSlot = 0;
  for (const { at, rows } of arrivals) {
    const expiresAt = at + maxWaitMs;
    // Rows join the last batch of the earlier ones, if they arrive before it has left.
    const joining = at <= lane.last && lane.last < expiresAt ? Math.min(rows, roomInLastSlot) : 0;
    if (joining > 0) add(released, lane.date, joining);
    lane.used += joining;
    roomInLastSlot -= joining;
    let left = rows - joining;
    const isThrough = play(
      { count: left, from: at, expiresAt, horizon: first.at + HORIZON_MS },
      (span, firstAt, count) => {
        firstReleaseAt = Math.min(firstReleaseAt, firstAt);
        left -= count;
        add(released, span.date, count);
        roomInLastSlot = Math.min(
          Math.ceil(count / rowsPerSlot) * rowsPerSlot - count,
          (span.dailyLimit ?? Infinity) - lane.used,
        );
      },
    );
    if (!isThrough) {
      const message = `arrivals would take more than ${HORIZON_YEARS} years to go through, and a forecast ends there.`;
      throw refusal([{ field: 'arrivals', code: 'forecast_too_long', message }]);
    }
    add(arrived, calendar.spanAt(at).date, rows);
    if (left > 0) add(expired, calendar.spanAt((lastExpiryAt = expiresAt)).date, left);
  }

  const days = [];
  const drainsAt = Math.round(Math.max(lane.last, lastExpiryAt));
  const lastDate = Math.max(...released.keys(), ...expired.keys());
  let carried = 0;
  for (let date = calendar.spanAt(first.at).date; date <= lastDate; date++) {
    const of = (counts: Map<number, number>) => counts.get(date) ?? 0;
    const day = { date: dateText(date), arrived: of(arrived), released: of(released), expired: of(expired) };
    carried += day.arrived - day.released - day.expired;
    days.push({ ...day, carried_over: carried });
  }
  const first_release_at = released.size > 0 ? isoTime(Math.round(firstReleaseAt)) : null;
  return { days, first_release_at, drains_at: isoTime(drainsAt), gap_ms, ...warnings };
}

function read(request: unknown) {
  if (!isRecord(request)) throw refusal([invalidValue('body', 'an object with inputs and arrivals', request)]);
  const {
    inputs: sent,
    arrivals: sentArrivals,
    shared_limits: limits = {},
    rows_per_slot: size = 1,
    ...others
  } = request;
  const problems: Problem[] = Object.keys(others).map((field) => ({
    field,
    code: 'unknown_field',
    message: `${show(field)} is not a key of this body. Use inputs, arrivals, shared_limits, rows_per_slot.`,
  }));

  const isSize = typeof size === 'number' && Number.isInteger(size) && size >= 1 && size <= MAX_ROWS_PER_SLOT;
  if (!isSize) problems.push(invalidValue('rows_per_slot', `a whole number from 1 to ${MAX_ROWS_PER_SLOT}`, size));
  const batchSize = isSize ? size : 1;

  let inputs = {} as PaceInputs;
  let warnings: Problem[] = [];
  let shared: SharedRules | undefined;
  if (!isRecord(limits)) problems.push(invalidValue('shared_limits', 'an object of names and settings', limits));
  try {
    const configured = configure(
      rateLimiter,
      { inputs: {} },
      { inputs: sent },
      undefined,
      isRecord(limits) ? Object.keys(limits) : undefined,
    );
    inputs = configured.inputs as PaceInputs;
    warnings = configured.warnings;
    if (configured.inputs.shared_limit !== undefined) {
      if (isRecord(limits)) shared = readSharedRules(configured.inputs, limits, batchSize, warnings);
    } else if (inputs.requests === undefined) {
      problems.push(
        invalidValue('requests', rateLimiter.inputs.requests!.rule, isRecord(sent) ? sent.requests : undefined),
      );
    }
  } catch (error) {
    if (!(error instanceof RowgateError)) throw error;
    problems.push(...(error.errors ?? []));
  }
  const arrivals = readArrivals(sentArrivals, inputs.timezone ?? 'UTC', problems);
  refuseIfAny(problems);
  const rowsPerSlot = shared?.rowsPerSlot ?? batchSize;
  return { inputs, arrivals, shared, rowsPerSlot, warnings: warnings.length > 0 ? { warnings } : {} };
}

function readArrivals(sent: unknown, zone: string, problems: Problem[]): { at: number; rows: number }[] {
  const refuse = (place: string, rule: string, value: unknown) => {
    problems.push({ ...invalidValue(place, rule, value), field: 'arrivals' });
    return [];
  };
  if (!Array.isArray(sent) || sent.length > MAX_ARRIVALS) {
    return refuse('arrivals', `a list of at most ${MAX_ARRIVALS} {at, rows}`, sent);
  }
  const arrivals = sent.flatMap((arrival: unknown, index) => {
    const { at, rows, ...others } = isRecord(arrival) ? arrival : {};
    const place = `arrivals[${index}]`;
    const time = typeof at === 'string' && /^\d{4}-/.test(at) ? DateTime.fromISO(at, { zone }) : undefined;
    if (Object.keys(others).length > 0) return refuse(place, 'an object with only at and rows', arrival);
    if (!time?.isValid || time.year < 1970 || time.year > 9000) {
      return refuse(`${place}.at`, 'an ISO time from 1970 on, such as 2030-01-31T09:00:00Z', at);
    }
    if (typeof rows !== 'number' || !Number.isInteger(rows) || rows < 0 || rows > MAX_ROWS) {
      return refuse(`${place}.rows`, `a whole number from 0 to ${MAX_ROWS}`, rows);
    }
    return rows > 0 ? [{ at: time.toMillis(), rows }] : [];
  });
  return arrivals.sort((a, b) => a.at - b.at);
}
