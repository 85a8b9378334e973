/** What a forecast needs of a shared limit: one lane that has its whole allowance, with nothing yet used. */
import type { Cost } from '../../../plugin/action';
import { refusal, show, type Problem } from '../../../plugin/errors';
import { own, toNumber, type Values } from '../../../plugin/values';
import { Calendar } from '../../calendar/calendar';
import { HORIZON_MS, type LaneHistory, type OnRun, type Rows } from '../../calendar/projection';
import { costError } from '../../shared/cost';
import { compile, type CompiledLimit } from '../../shared/rules';
import { readSettings } from '../../shared/settings';
import { Backlog } from './backlog';
import { Budget } from './budget';
import { Projection } from './play';

export interface SharedRules {
  limit: CompiledLimit;
  cost: Cost;
}

/** Reads the limit that checked inputs name. A cost that is not a plain number is not known, which earns a warning. */
export function readSharedRules(inputs: Values, limits: Values, warnings: Problem[]): SharedRules {
  const limit = compile(readSettings(own(limits, inputs.shared_limit as string)));
  const stated = (inputs.cost ?? []) as { name: string; value: string }[];
  const costs = Object.entries(limit.units).flatMap(([unit, { max }]): [string, number][] => {
    const amount = toNumber(stated.find(({ name }) => name === unit)?.value ?? '');
    if (amount === undefined) {
      const message = `The forecast leaves out the rules that count ${show(unit)}, as cost gives no plain number for it.`;
      warnings.push({ field: 'cost', code: 'not_applied', message });
      return [];
    }
    if (amount <= max) return [[unit, amount]];
    const { message } = costError({ code: 'cost_too_high', unit, max, amount });
    throw refusal([{ field: 'cost', code: 'invalid_value', message }]);
  });
  return { limit, cost: Object.fromEntries(costs) };
}

/** Gives a function that does what `playForward` does, under the shared limit as well. */
export function sharedPlayer(calendar: Calendar, lane: LaneHistory, { limit, cost }: SharedRules, startsAt: number) {
  const backlog = new Backlog({ calendar, cost, history: lane, priority: 0, callsPerRow: 1, holdUntil: 0 });
  const projection = new Projection(new Budget(limit), [backlog], startsAt);
  return ({ count, from, horizon }: Rows, onRun: OnRun): boolean => {
    for (const run of projection.runsOf(backlog.fill([{ calls: count, lanes: 1 }]), from, horizon)) {
      onRun(calendar.spanAt(run.firstAt), run.firstAt, run.count);
    }
    return backlog.isEmpty;
  };
}

/** The time between the first two rows of a member that has no rate or calendar of its own. */
export function sharedGapMs(shared: SharedRules): number {
  const lane = { last: -Infinity, date: NaN, used: 0 };
  const play = sharedPlayer(new Calendar({ per: 'minute' }), lane, shared, 0);
  play({ count: 2, from: 0, horizon: HORIZON_MS }, () => {});
  return Math.round(lane.last);
}
