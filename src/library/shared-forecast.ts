/** What a forecast needs of a shared limit: one lane that has its whole allowance, with nothing yet used. */
import type { Cost } from '../plugin/action';
import { refusal, show, type Problem } from '../plugin/errors';
import { own, toNumber, type Values } from '../plugin/values';
import { Calendar } from '../gate/calendar/calendar';
import { HORIZON_MS, type LaneHistory, type OnRun, type Rows } from '../gate/calendar/projection';
import { Estimate } from '../gate/outlook/estimate';
import { costError } from '../gate/shared/cost';
import { compile, ruleSetOf, type RuleSet } from '../gate/shared/rules';
import { readSettings } from '../gate/shared/settings';

export interface SharedRules {
  ruleSet: RuleSet;
  /** A batch is cut to what the limit can pay for at once. */
  rowsPerSlot: number;
  /** Of a full slot. */
  cost: Cost;
}

/** Reads the limit that checked inputs name. A cost that is not a plain number is not known, which earns a warning. */
export function readSharedRules(inputs: Values, limits: Values, batchSize: number, warnings: Problem[]): SharedRules {
  const settings = readSettings(own(limits, inputs.shared_limit as string));
  const { limit } = compile(settings);
  const stated = (inputs.cost ?? []) as { name: string; value: string }[];
  const costs = Object.entries(limit.units).flatMap(([unit, { max }]): [string, number][] => {
    const amount = toNumber(stated.find(({ name }) => name === unit)?.value ?? '');
    if (amount === undefined) {
      const message = `The limit on ${show(unit)} may make it slower. The forecast leaves that out, since it does not know how many a call uses.`;
      warnings.push({ field: 'cost', code: 'not_applied', message });
      return [];
    }
    if (amount <= max) return [[unit, amount]];
    const { message } = costError({ code: 'cost_too_high', unit, max, amount });
    throw refusal([{ field: 'cost', code: 'invalid_value', message }]);
  });
  const fitting = costs.map(([unit, amount]) => (amount > 0 ? Math.floor(limit.units[unit]!.max / amount) : Infinity));
  const rowsPerSlot = Math.min(batchSize, ...fitting);
  const cost = Object.fromEntries(costs.map(([unit, amount]) => [unit, amount * rowsPerSlot]));
  // For one lane, a rule for each key is like any other.
  return { ruleSet: ruleSetOf(settings.rules), rowsPerSlot, cost };
}

/** Gives a function that does what `playForward` does, under the shared limit as well. */
export function sharedPlayer(calendar: Calendar, lane: LaneHistory, { ruleSet, rowsPerSlot, cost }: SharedRules) {
  const pace = { callsPerGap: 1, callsPerDailyRow: 1 / rowsPerSlot };
  const member = { calendar, cost, history: { ...lane }, calls: 0, priority: 0, holdUntil: 0, ...pace };
  const estimate = new Estimate(ruleSet, [member]);
  // The estimate counts in calls, and the lane in rows.
  return ({ count, from, horizon, expiresAt = Infinity }: Rows, onRun: OnRun): boolean => {
    let left = count;
    [member.calls, member.history.used] = [count / rowsPerSlot, lane.used / rowsPerSlot];
    for (const run of estimate.runsOf(member, from, horizon, expiresAt)) {
      const rows = Math.round(run.calls * rowsPerSlot);
      left -= rows;
      Object.assign(lane, member.history, { used: Math.round(member.history.used * rowsPerSlot) });
      onRun(calendar.spanAt(run.firstAt), run.firstAt, rows);
    }
    return left === 0 || expiresAt <= horizon;
  };
}

/** The time between the first two slots of a member that has no rate or calendar of its own. */
export function sharedGapMs(shared: SharedRules): number {
  const lane = { last: -Infinity, date: NaN, used: 0 };
  const play = sharedPlayer(new Calendar({ per: 'minute' }), lane, shared);
  play({ count: 2 * shared.rowsPerSlot, from: 0, horizon: HORIZON_MS }, () => {});
  return Math.round(lane.last);
}
