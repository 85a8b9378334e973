/** Turns a shared limit's settings into the numbers that the gate works with. */
import { MARGIN_MS } from '../calendar/margin';
import { DAY_MS, MINUTE_MS, WallClock } from '../calendar/wall-clock';
import { own } from '../../plugin/values';
import { isForEachKey, MAX_CALLS_PER_SECOND, windowMsOf, type Rule, type SharedLimitSettings } from './settings';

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

/** For each unit but calls: the dearest call that any key can ever make, and where a reply states the true cost. */
export type Units = Record<string, { max: number; readFrom?: string[] }>;

/** The rules that one account keeps to. */
export interface RuleSet {
  rules: CompiledRule[];
  /** Changes when the rules do. */
  rulesRev: string;
  /** The even pace: the time for one of each unit. Calls always have one. */
  msEach: Record<string, number>;
  /** Present if no rule paces calls. It stands in for their default pace where another unit paces the call. */
  leastGapMs?: number;
  /** The window in which the pace is learnt. */
  periodMs: number;
}

export interface CompiledLimit {
  /** A limit has one of these, or both. */
  forAll?: RuleSet;
  forKey?: RuleSet;
  units: Units;
  learns: boolean;
  maxInFlight?: number;
  /** The limit's `reply_rules` as JSON. The gate only passes them on. */
  replyRules?: string;
}

export const ruleId = (rule: Rule) => JSON.stringify([rule.of ?? CALLS, rule.timezone ?? windowMsOf(rule.per)]);

const isPaced = ({ per }: Rule) => windowMsOf(per) <= LONGEST_PACED_MS;

/** `hasDefaultPace` is false where other rules of the limit set a pace, so that these need not. */
export function ruleSetOf(typed: Rule[], hasDefaultPace = true): RuleSet {
  const byId = new Map<string, CompiledRule>();
  for (const rule of typed) {
    const { of: unit = CALLS, timezone } = rule;
    const [id, windowMs] = [ruleId(rule), windowMsOf(rule.per)];
    const max = Math.min(rule.max, byId.get(id)?.max ?? Infinity);
    byId.set(id, { id, unit, max, windowMs, paddedMs: windowMs + MARGIN_MS, timezone });
  }
  const rules = [...byId.values()].sort((a, b) => a.windowMs - b.windowMs || a.id.localeCompare(b.id));
  const pacers = rules.filter(
    (rule) => rule.windowMs <= LONGEST_PACED_MS && rules.find(({ unit }) => unit === rule.unit) === rule,
  );
  const leastGapMs = 1000 / MAX_CALLS_PER_SECOND;
  const paces = Object.fromEntries(pacers.map(({ unit, paddedMs, max }) => [unit, paddedMs / max]));
  return {
    rules,
    rulesRev: rules.map(({ id, max }) => id + max).join(),
    msEach: { [CALLS]: hasDefaultPace ? DEFAULT_GAP_MS : leastGapMs, ...paces },
    leastGapMs: CALLS in paces ? undefined : leastGapMs,
    periodMs: Math.max(pacers[0]?.windowMs ?? 0, SHORTEST_PERIOD_MS),
  };
}

export function unitsOf(rules: Rule[]): Units {
  const units = new Map<string, Units[string]>();
  for (const { of: unit, max, max_by_key = {}, read_from } of rules) {
    if (unit === undefined) continue;
    const known = units.get(unit);
    const highest = Math.max(max, ...Object.values(max_by_key));
    const readFrom = read_from === undefined ? known?.readFrom : [read_from].flat();
    units.set(unit, { max: Math.min(highest, known?.max ?? Infinity), readFrom });
  }
  return Object.fromEntries(units);
}

/** Also gives the `plans`: a rule set of its own for each key that `max_by_key` names. */
export function compile(settings: SharedLimitSettings): { limit: CompiledLimit; plans: Record<string, RuleSet> } {
  const forKey = settings.rules.filter((rule) => isForEachKey(settings, rule));
  const forAll = settings.rules.filter((rule) => !isForEachKey(settings, rule));
  const setFor = (key?: string) =>
    ruleSetOf(
      forKey.map((rule) => ({ ...rule, max: (key !== undefined && own(rule.max_by_key ?? {}, key)) || rule.max })),
      forAll.length === 0,
    );
  const keys = new Set(forKey.flatMap(({ max_by_key = {} }) => Object.keys(max_by_key)));
  const limit = {
    forAll: forAll.length > 0 ? ruleSetOf(forAll, !forKey.some(isPaced)) : undefined,
    forKey: forKey.length > 0 ? setFor() : undefined,
    units: unitsOf(settings.rules),
    learns: settings.learn ?? true,
    maxInFlight: settings.max_in_flight,
    replyRules: settings.reply_rules?.length ? JSON.stringify(settings.reply_rules) : undefined,
  };
  return { limit, plans: Object.fromEntries([...keys].map((key) => [key, setFor(key)])) };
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
