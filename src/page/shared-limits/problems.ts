/** What is wrong with a limit's rules, in the words of its form. */
import type { Problem } from '../api';
import type { RuleDraft } from './rules';

const RULE_PARTS: Record<string, string> = {
  max: 'The number',
  per: 'The length of time',
  of: 'The unit',
  read_from: 'The place in the reply',
  timezone: 'The time zone',
  max_by_key: 'The keys with another number',
};

export const isOfRule = ({ message }: Problem): boolean => message.startsWith('rules[');

/** The API counts rules from 0, and the form from 1. */
export const inRuleWords = (message: string): string =>
  message.replace(/^rules\[(\d+)\]/, (_, index: string) => `Rule ${Number(index) + 1}`);

export function problemsOfRule(problems: Problem[], index: number): string[] {
  return problems
    .filter(({ message }) => message.startsWith(`rules[${index}]`))
    .map(({ message }) =>
      message
        .replace(/^rules\[\d+\]\.max_by_key\[(.*?)\] must/, 'The number for $1 must')
        .replace(/^rules\[\d+\]\.?(\w*)(\[\d+\])?/, (_, part: string) => RULE_PARTS[part] ?? 'This rule'),
    );
}

/** The server cannot see this: of two numbers for one key, JSON would carry only the last. */
export function repeatedKeys({ plans }: RuleDraft, index: number): Problem[] {
  const keys = plans.map(({ key }) => key.trim());
  return [...new Set(keys.filter((key, at) => keys.indexOf(key) < at))].map((key) => ({
    field: 'rules',
    code: 'invalid_value',
    message: `rules[${index}] names the key "${key}" twice.`,
  }));
}
