/** What a change of a shared limit's settings does to the calls that it has counted, and to the rows that wait. */
import type { Cost } from '../../plugin/action';
import { RowgateError, show, type Problem } from '../../plugin/errors';
import { ruleId, unitsOf } from './rules';
import { isForEachKey, type SharedLimitSettings } from './settings';

/** A limiter with rows that wait. */
export interface WaitingMember {
  name: string;
  /** The units in which its rows state a cost. */
  units: string[];
}

/** A step states its costs in its inputs. In the library each row states its own, and a sample of them must do. */
export function unitsStatedBy({ inputs, costs }: { inputs?: string; costs: Cost[] }): string[] {
  if (inputs !== undefined) {
    const { cost = [] } = JSON.parse(inputs) as { cost?: { name: string; value: string }[] };
    return cost.map(({ name }) => name);
  }
  return Object.keys(costs[0] ?? {}).filter((unit) => costs.every((cost) => Object.hasOwn(cost, unit)));
}

const unitsToState = ({ rules }: SharedLimitSettings) =>
  Object.entries(unitsOf(rules)).flatMap(([unit, { readFrom }]) => (readFrom ? [] : unit));

/** The units in which every call must state a cost after the change, and did not have to before it. */
export function newUnitsToState(before: SharedLimitSettings, after: SharedLimitSettings): string[] {
  const known = unitsToState(before);
  return unitsToState(after).filter((unit) => !known.includes(unit));
}

/** Every row of such a member would fail with `missing_cost` at once. */
export function refuseIfUnstated(units: string[], members: WaitingMember[]): void {
  for (const unit of units) {
    const names = members.filter((member) => !member.units.includes(unit)).map(({ name }) => name);
    if (names.length === 0) continue;
    throw new RowgateError(
      'conflict',
      `The rows that wait at ${listOfNames(names)} state no cost in ${show(unit)}, and would fail. ` +
        'Give the rule a read_from, give those limiters a cost, or let their rows finish first.',
    );
  }
}

const NAMES_IN_MESSAGE = 20;

export function listOfNames(names: string[]): string {
  const others = names.length > NAMES_IN_MESSAGE ? ` and ${names.length - NAMES_IN_MESSAGE} more` : '';
  const first = names.toSorted().slice(0, NAMES_IN_MESSAGE);
  return first.map((name) => JSON.stringify(name)).join(', ') + others;
}

/** A warning for each new rule that takes the place of one of its unit with the other `per_key`. */
export function newCounts(before: SharedLimitSettings, after: SharedLimitSettings): Problem[] {
  const [old, current] = [before, after].map((settings) =>
    settings.rules.map((rule) => {
      const isForKey = isForEachKey(settings, rule);
      return { unit: rule.of, isForKey, id: `${ruleId(rule)} ${isForKey}` };
    }),
  );
  const gone = old!.filter((rule) => !current!.some(({ id }) => id === rule.id));
  return current!.flatMap(({ id, unit, isForKey }, index) => {
    const isNew = !old!.some((rule) => rule.id === id);
    if (!isNew || !gone.some((rule) => rule.unit === unit && rule.isForKey !== isForKey)) return [];
    const message =
      `rules[${index}] is now for ${isForKey ? 'each key' : 'all keys together'}, so it is a new rule with a new ` +
      'count. What was used before does not count towards it.';
    return [{ field: 'rules', code: 'new_count', message }];
  });
}
