/** A rule as people say it and as a form holds it, and back. */
import { count } from '../format';
import type { Rule, Settings } from './api';

/** By the ending that a length has in the API. */
export const TIME_UNITS = { ms: 'millisecond', s: 'second', min: 'minute', h: 'hour', d: 'day' };

export const CALLS = 'calls';

export interface PlanDraft {
  key: string;
  max: string;
}

export interface RuleDraft {
  max: string;
  of: string;
  length: string;
  timeUnit: keyof typeof TIME_UNITS;
  /** Where a reply states its cost. There is always a box for one. */
  paths: string[];
  timezone: string;
  per_key: boolean;
  plans: PlanDraft[];
}

export const NEW_RULE: RuleDraft = { ...toDraft({ max: 1, per: 'minute' }), max: '' };

export function toDraft(rule: Rule): RuleDraft {
  const { max, per, of = CALLS, read_from = '', timezone = '', per_key = false, max_by_key = {} } = rule;
  const [, length, word] = /^(\d*)(.*)$/.exec(per)!;
  const [timeUnit] = Object.entries(TIME_UNITS).find((spellings) => spellings.includes(word!))!;
  return {
    max: String(max),
    of,
    length: length || '1',
    timeUnit: timeUnit as RuleDraft['timeUnit'],
    paths: [read_from].flat(),
    timezone,
    per_key,
    plans: Object.entries(max_by_key).map(([key, max]) => ({ key, max: String(max) })),
  };
}

const isOneUnit = ({ length }: RuleDraft) => ['', '1'].includes(length.trim());

export const countsCalls = ({ of }: RuleDraft): boolean => /^(calls?|requests?)?$/i.test(of.trim());

export const isDaily = (draft: RuleDraft): boolean => isOneUnit(draft) && draft.timeUnit === 'd';

/** Providers print their limits as "250,000", and so does this page. */
const ungrouped = (max: string) => (/^\d{1,3}([, ]\d{3})+$/.test(max.trim()) ? max.replace(/\D/g, '') : max);

/** Leaves out what the form hides. The server judges the rest. `hasKeys` says that the rule is for each key. */
export function fromDraft(draft: RuleDraft, hasKeys: boolean): object {
  const { max, of, length, timeUnit, timezone, per_key, plans } = draft;
  const paths = draft.paths.filter((path) => path.trim());
  const max_by_key = Object.fromEntries(plans.map(({ key, max }) => [key.trim(), ungrouped(max)]));
  return {
    max: ungrouped(max),
    per: isOneUnit(draft) ? TIME_UNITS[timeUnit] : `${length.trim()} ${TIME_UNITS[timeUnit]}s`,
    ...(!countsCalls(draft) && { of, read_from: paths.length > 1 ? paths : paths[0] }),
    ...(isDaily(draft) && { timezone }),
    ...(per_key && { per_key }),
    ...(hasKeys && plans.length > 0 && { max_by_key }),
  };
}

/** `per_key` on the limit means on every rule. */
export const rulesOf = ({ rules, per_key }: Settings): Rule[] =>
  per_key ? rules.map((rule) => ({ ...rule, per_key })) : rules;

/** "100 calls per 10 seconds". */
export function describeRule(rule: Rule): string {
  const draft = toDraft(rule);
  const word = TIME_UNITS[draft.timeUnit];
  const unit = rule.of ?? (rule.max === 1 ? 'call' : CALLS);
  const period = isOneUnit(draft) ? word : `${count(Number(draft.length))} ${word}s`;
  return `${count(rule.max)} ${unit} per ${period}${rule.per_key ? ' for each key' : ''}`;
}
