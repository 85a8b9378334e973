import fc from 'fast-check';
import { checkLimitName, readSettings } from '../../src/gate/shared/settings';
import type { Problem } from '../../src/plugin/errors';
import { codesOf } from '../support/problems';

const RULE = { max: 100, per: '10s' };
const withRule = (keys: object) => ({ rules: [{ ...RULE, ...keys }] });
const withPlans = (max_by_key: unknown) => withRule({ per_key: true, max_by_key });
const plansOf = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, 5]));
const IS_418 = { variable: '{{reply.status}}', operator: 'is', values: ['418'] };
const withReplyRule = (condition: object, then = 'slow_down') => ({
  rules: [RULE],
  reply_rules: [{ if: [{ ...IS_418, ...condition }], then }],
});

function problemsOf(settings: unknown): Problem[] {
  try {
    readSettings(settings);
    return [];
  } catch (error: any) {
    return error.errors;
  }
}

test('ordinary spellings are stored in one form', () => {
  const sent = {
    rules: [
      { max: ' 100 ', per: '10 Seconds', of: 'calls' },
      { max: 250000, per: 'Day', timezone: 'america/new_york' },
      { max: '90000', per: 'minute', of: 'tokens', read_from: '.usage.total_tokens', timezone: null },
    ],
    max_in_flight: '20',
    learn: 'false',
    upstream: '',
  };
  expect(readSettings(sent)).toEqual({
    rules: [
      { max: 100, per: '10s' },
      { max: 250000, per: 'day', timezone: 'America/New_York' },
      { max: 90000, per: 'minute', of: 'tokens', read_from: 'usage.total_tokens' },
    ],
    max_in_flight: 20,
    learn: false,
  });
});

test.each([
  [[], 'settings must be an object'],
  [{}, 'rules must be a list of 1 to 8'],
  [{ rules: [] }, 'rules must be a list of 1 to 8'],
  [{ rules: Array(9).fill(RULE) }, 'rules must be a list of 1 to 8'],
  [{ rules: Array(100_000).fill({}) }, 'rules must be a list of 1 to 8'],
  [{ rules: [RULE, 5] }, 'rules[1] must be an object'],
  [withRule({ max: 0 }), 'rules[0].max must be a whole number'],
  [withRule({ max: 1.5 }), 'rules[0].max must be a whole number'],
  [withRule({ max: undefined }), 'rules[0].max must be a whole number'],
  [withRule({ per: 'week' }), 'rules[0].per must be second'],
  [withRule({ per: 'constructor' }), 'rules[0].per must be second'],
  [withRule({ per: '99ms' }), 'rules[0].per must be second'],
  [withRule({ per: '745h' }), 'rules[0].per must be second'],
  [withRule({ timezone: 'UTC' }), 'rules[0].per must be "day"'],
  [withRule({ per: 'day', timezone: 'BST' }), 'rules[0].timezone must be an IANA'],
  [withRule({ read_from: 'usage' }), 'rules[0].of must be set'],
  [withRule({ burst: 1 }), '"burst" is not a key of rules[0]'],
  [withRule({ max: 20_001 }), 'at most 20000 per 10s'],
  [{ rules: ['a', 'b'].map((read_from) => ({ ...RULE, of: 'tokens', read_from })) }, 'rules[1].read_from must be "a"'],
  [{ rules: [RULE], per_key: 'yes' }, 'per_key must be true or false'],
  [{ rules: [RULE], max_in_flight: 0 }, 'max_in_flight must be a whole number'],
  [{ rules: [RULE], upstream: 'ftp://example.com' }, 'upstream must be'],
  [{ rules: [RULE], upstream: 'https://[' }, 'upstream must be'],
  [withRule({ max_by_key: { acme: 5 } }), 'rules[0].per_key must be true in a rule that has max_by_key'],
  [{ ...withRule({ per_key: false }), per_key: true }, 'rules[0].per_key must be true or unset'],
  [withPlans([5]), 'rules[0].max_by_key must be an object'],
  [withPlans(plansOf(1001)), 'at most 1000 keys'],
  [withPlans({ '': 5 }), 'keys of 1 to 512'],
  [withPlans({ '\ud800': 5 }), 'whole characters'],
  [withPlans({ 'a/b': 0 }), 'rules[0].max_by_key["a/b"] must be a whole number'],
  [withPlans({ per: null }), 'rules[0].max_by_key["per"] must be a whole number'],
  [withPlans({ acme: 20_001 }), 'rules[0].max_by_key["acme"] must be at most 20000 per 10s'],
  [
    {
      rules: [
        { ...RULE, per_key: true },
        { max: 1e6, per: 'minute' },
      ],
    },
    'rules[1].max must be at most 120000',
  ],
  [withRule({ of: 'tokens', read_from: [] }), 'rules[0].read_from must be a path'],
  [withRule({ of: 'tokens', read_from: ['a', '.a'] }), 'different ones'],
  [withRule({ of: 'tokens', read_from: ['a', '{{b}}'] }), 'rules[0].read_from must be a path'],
  [{ rules: [RULE], reply_rules: 'none' }, 'reply_rules must be array'],
  [withReplyRule({}, 'skip'), 'reply_rules[0].then must be one of complete'],
  [withReplyRule({ operator: 'resembles' }), 'reply_rules[0].if[0].conditions[0].operator must be one of'],
  [withReplyRule({ values: ['4xx'] }), 'one status each'],
  [withReplyRule({ variable: '{{input.id}}' }), 'of the reply alone'],
  [withReplyRule({ variable: '{{reply.text}}', values: ['{{secret.KEY}}'] }), 'of the reply alone'],
  [withReplyRule({ values: Array(5000).fill('418') }), 'at most 16384 characters'],
])('case %# has one problem', (settings, words) => {
  expect(problemsOf(settings).map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
});

test.each([
  [[{ max: 200, per: '100ms' }]],
  [[{ max: 1, per: '31d' }]],
  [[{ max: 1e9, per: 'day' }]],
  [[{ max: 1e9, per: 'second', of: 'tokens' }]],
  [[{ max: 1e9, per: 'minute' }, RULE]],
])('%j is within the limits', (rules) => {
  expect(problemsOf({ rules })).toEqual([]);
});

test('rules for each key, lists of paths and reply rules are stored in one form', () => {
  const plans = JSON.parse('{"__proto__": " 15 ", "constructor": 7}');
  const settings = readSettings({
    ...withReplyRule({ values: [418] }, 'Pause'),
    rules: [
      { ...RULE, of: 'Requests', per_key: 'true', max_by_key: plans },
      { ...RULE, of: 'tokens', read_from: ['.in', ' out'], per_key: true, max_by_key: plansOf(1000) },
      { max: 9, per: 'day', of: 'tokens', read_from: ['out', 'in'] },
    ],
  });
  expect(JSON.stringify(settings.rules[0])).toBe(
    '{"max":100,"per":"10s","per_key":true,"max_by_key":{"__proto__":15,"constructor":7}}',
  );
  expect(settings.rules[1].read_from).toEqual(['in', 'out']);
  expect(settings.reply_rules).toEqual([{ if: [{ conditions: [IS_418] }], then: 'pause' }]);
});

test('every problem is told at once, and a password is not repeated', () => {
  const problems = problemsOf({
    rules: [
      { max: 'many', per: '1ms' },
      { max: 2001, per: 'second' },
    ],
    upstream: 'https://me:hunter2@example.com',
    lern: true,
  });
  expect(codesOf(problems)).toEqual([
    'lern:unknown_field',
    'rules:invalid_value',
    'rules:invalid_value',
    'rules:rate_too_high',
    'upstream:invalid_value',
  ]);
  expect(JSON.stringify(problems)).not.toContain('hunter2');
});

test('anything is either refused with its problems, or stored in a form that can be sent back', () => {
  const spelling = fc.constantFrom<unknown>(
    1,
    '7',
    'day',
    '1 min',
    'utc',
    'tokens',
    '..a',
    '.a',
    '. a',
    true,
    null,
    '',
  );
  const value = fc.oneof({ arbitrary: spelling, weight: 5 }, fc.jsonValue());
  const changes = (...keys: string[]) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 2 });
  const ruleChanges = changes('max', 'per', 'of', 'read_from', 'timezone');
  let accepted = 0;
  fc.assert(
    fc.property(ruleChanges, changes('rules', 'per_key', 'max_in_flight', 'upstream'), (rule, others) => {
      const sent = { ...withRule({ of: 'tokens', ...rule }), ...others };
      if (problemsOf(sent).length > 0) return;
      accepted++;
      expect(readSettings(readSettings(sent))).toEqual(readSettings(sent));
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(accepted).toBeGreaterThan(100);
});

test('a name is one that a URL can carry', () => {
  for (const name of ['a', 'Crm-2_eu.v1', '...', 'x'.repeat(100)]) expect(checkLimitName(name)).toEqual([]);
  for (const name of ['', '.', '..', 'a b', 'a:b', 'é', 'a\n', 'x'.repeat(101), 7]) {
    expect(codesOf(checkLimitName(name))).toEqual(['name:invalid_value']);
  }
});
