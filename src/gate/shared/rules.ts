/** Turns a shared limit's settings into the numbers that the gate works with. */
import { MARGIN_MS } from '../calendar/margin';
import { DAY_MS, MINUTE_MS, WallClock } from '../calendar/wall-clock';
import { MAX_CALLS_PER_SECOND, windowMsOf, type Rule, type SharedLimitSettings } from './settings';

/** The unit of a rule that names none. */
export const CALLS = '';
const LONGEST_PACED_MS = 60 * MINUTE_MS;
const DEFAULT_GAP_MS = 100;
const SHORTEST_PERIOD_MS = 1000;

export interface CompiledRule {
  /** Rules with one id count the same thing, and share a log. */
  id: string;
  unit: string;
  max: number;
  windowMs: number;
  /** The window with its margin. */
  paddedMs: number;
  timezone?: string;
}

/** For each unit but calls: the dearest call that can ever go, and where a reply states the true cost. */
export type Units = Record<string, { max: number; readFrom?: string }>;

export interface CompiledLimit {
  rules: CompiledRule[];
  /** Changes when the rules do. */
  rulesRev: string;
  units: Units;
  /** The even pace: the time for one of each unit. Calls always have one. */
  msEach: Record<string, number>;
  /** Present if no rule paces calls. It stands in for their default pace where another unit paces the call. */
  leastGapMs?: number;
  /** The window in which the pace is learnt. */
  periodMs: number;
  isPerKey: boolean;
  learns: boolean;
  maxInFlight?: number;
}

export const ruleId = (rule: Rule) => JSON.stringify([rule.of ?? CALLS, rule.timezone ?? windowMsOf(rule.per)]);

export function compile(settings: SharedLimitSettings): CompiledLimit {
  const byId = new Map<string, CompiledRule>();
  const units = new Map<string, Units[string]>();
  for (const rule of settings.rules) {
    const { of: unit = CALLS, timezone } = rule;
    const [id, windowMs] = [ruleId(rule), windowMsOf(rule.per)];
    const max = Math.min(rule.max, byId.get(id)?.max ?? Infinity);
    byId.set(id, { id, unit, max, windowMs, paddedMs: windowMs + MARGIN_MS, timezone });
    const known = units.get(unit);
    if (unit === CALLS) continue;
    units.set(unit, { max: Math.min(max, known?.max ?? Infinity), readFrom: rule.read_from ?? known?.readFrom });
  }
  const rules = [...byId.values()].sort((a, b) => a.windowMs - b.windowMs || a.id.localeCompare(b.id));
  const pacers = rules.filter(
    (rule) => rule.windowMs <= LONGEST_PACED_MS && rules.find(({ unit }) => unit === rule.unit) === rule,
  );
  return {
    rules,
    rulesRev: rules.map(({ id, max }) => id + max).join(),
    units: Object.fromEntries(units),
    msEach: { [CALLS]: DEFAULT_GAP_MS, ...Object.fromEntries(pacers.map((r) => [r.unit, r.paddedMs / r.max])) },
    leastGapMs: pacers.some(({ unit }) => unit === CALLS) ? undefined : 1000 / MAX_CALLS_PER_SECOND,
    periodMs: Math.max(pacers[0]?.windowMs ?? 0, SHORTEST_PERIOD_MS),
    isPerKey: settings.per_key ?? false,
    learns: settings.learn ?? true,
    maxInFlight: settings.max_in_flight,
  };
}

const YEARS_AHEAD = 30;
const DAYS_PER_STEP = 21;

/** A zone's first midnight after each change of its clocks, from before `now` on. See `today` in window-log.lua. */
export function midnightsOf(timezone: string, now: number): number[] {
  const clock = new WallClock(timezone);
  const isEven = (date: number, days: number) =>
    clock.instant(date + days, 0) - clock.instant(date, 0) === days * DAY_MS;
  const firstDate = Math.floor(now / DAY_MS) - 2;
  const midnights = [clock.instant(firstDate, 0)];
  for (let from = firstDate; from < firstDate + YEARS_AHEAD * 366; from += DAYS_PER_STEP) {
    if (isEven(from, DAYS_PER_STEP)) continue;
    for (let date = from; date < from + DAYS_PER_STEP; date++) {
      if (!isEven(date, 1)) midnights.push(clock.instant(date + 1, 0));
    }
  }
  return midnights;
}
