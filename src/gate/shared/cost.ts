/** What a call costs in a shared limit's units: as its member states it, and as its reply does. */
import type { Cost } from '../../plugin/action';
import { invalidValue, RowgateError, show, type Problem } from '../../plugin/errors';
import { resolveText, type Lookup } from '../../plugin/references';
import { checkName, isRecord, own, toNumber } from '../../plugin/values';
import type { Units } from './rules';
import { MAX_RULES } from './settings';

/** A number keeps this many digits on its way through Lua's JSON. */
const DIGITS = 14;

/** Why a call can never have a slot. */
export interface CostProblem {
  code: 'missing_cost' | 'cost_too_high';
  unit: string;
  max: number;
  amount?: number;
}

/** As `problemWith` in slots.lua, for a call that waits too far back in its process for the store to see it. */
export function costProblem(units: Units, cost: Cost = {}): CostProblem | undefined {
  for (const [unit, { max, readFrom }] of Object.entries(units)) {
    const amount = own(cost, unit);
    if (amount === undefined && !readFrom) return { code: 'missing_cost', unit, max };
    if (amount !== undefined && amount > max) return { code: 'cost_too_high', unit, max, amount };
  }
  return undefined;
}

export function costError({ code, unit, max, amount }: CostProblem): RowgateError {
  const message =
    code === 'missing_cost'
      ? `The shared limit counts ${show(unit)}, but this call states no cost in it and the rule has no read_from.`
      : `This call costs ${amount} ${show(unit)}, and the shared limit never allows more than ${max}.`;
  return new RowgateError(code, message);
}

export function checkCost(cost: unknown): Problem[] {
  if (cost === undefined || cost === null) return [];
  const isAmount = (amount: unknown) => typeof amount === 'number' && amount >= 0 && amount < Infinity;
  const entries = isRecord(cost) ? Object.entries(cost) : undefined;
  const isValid =
    entries &&
    entries.length <= MAX_RULES &&
    entries.every(([unit, amount]) => checkName('cost', unit).length === 0 && isAmount(amount));
  return isValid ? [] : [invalidValue('cost', 'an object of units and numbers from 0 up, such as {tokens: 500}', cost)];
}

/** A row's value of the `cost` input. A unit whose value is empty is not stated. */
export function resolveCost(input: { name: string; value: string }[], lookup: Lookup): Cost | undefined {
  const entries = input.flatMap(({ name, value }): [string, number][] => {
    const text = resolveText(value, lookup).trim();
    if (text === '') return [];
    const amount = toNumber(text) ?? -1;
    if (amount >= 0) return [[name, Number(amount.toPrecision(DIGITS))]];
    throw new RowgateError('invalid_value', `The cost in ${show(name)} must be a number from 0 up; got ${show(text)}.`);
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
