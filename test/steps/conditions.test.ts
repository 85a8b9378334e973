import fc from 'fast-check';
import { meets, OPERATORS } from '../../src/plugin/conditions';
import { atOnce } from '../../src/plugin/stepwise';
import { lookupIn, resolveText, resolveValue } from '../../src/plugin/references';
import { when } from '../support/problems';
import { startTestServer } from '../support/server';

const CASES: [operator: string, values: unknown[], passing: unknown[], failing: unknown[]][] = [
  ['is', ['Acme', 'Café'], ['acme', ' acme ', 'CAFÉ', 'Cafe\u0301'], ['acme inc', 'ac me', '', null]],
  ['is', ['1.50', '007'], [1.5, 7, '1.50', '007'], ['1.5', '7', 1]],
  ['equal', [true], [true, 'TRUE'], [false, 1]],
  ['is not', ['a', '1.0'], ['c', '', null, 2], ['A', 1]],
  ['is empty', [], ['', '  ', null, undefined, [], {}], ['a', 0, false, [0]]],
  ['is not empty', [], ['a', 0, false], ['', null, undefined]],
  ['contains', ['.*', 'CM'], ['acme', 'a.*b', ['x', 'cm']], ['abc', '']],
  ['does not contain', ['a', 'b'], ['c', ''], ['A', 'cb']],
  ['starts with', ['+44', '12'], ['+4420', 123], ['020 +44', '']],
  ['does not start with', ['te'], ['ate', ''], ['Test']],
  ['ends with', ['.edu'], ['a@b.EDU'], ['a@b.edu.cn', 'xedu']],
  ['does not end with', ['.edu'], ['a@b.com', ''], ['a@b.edu']],
  ['greater than', [9], [10, '10', ' 9.5 ', '1e3'], [9, '-10', '', null, 'many', '0x10', true]],
  ['less than', ['0'], [-1, '-.5'], [0, '', null, 'none']],
  ['greater than or equal to', ['0'], [0, '1'], [-1, '']],
  ['less than or equal to', ['2'], [2, '-3'], ['10', '']],
  ['is between', ['2', '10'], [2, '3', 10], [1.9, 11, '', '2030-01-01']],
  ['is between', ['2030-01-31', '2030-01-01'], ['2030-01-01', '2030-01-31'], ['2030-01-31T00:00:01Z', 5]],
  ['is after', ['2030-01-31'], ['2030-02-01', '2030-01-31 00:01', '2030-01-30T23:00-05:00'], ['2030-01-31', '', 'x']],
  ['is before', ['2030-01-31T12:00Z'], ['2030-01-31', 'Thu, 31 Jan 2030 11:00:00 GMT'], ['2030-02-30', '1/2/2020']],
];

test('every operator has cases', () => {
  expect([...new Set(CASES.map(([operator]) => operator))]).toEqual(Object.keys(OPERATORS));
});

describe('in a filter', () => {
  let server: Awaited<ReturnType<typeof startTestServer>>;
  beforeAll(async () => void (server = await startTestServer()));

  test.each(CASES)('%s %j passes %j and stops %j', async (operator, values, passing, failing) => {
    const sheet = await server.api.build({
      columns: [{ name: 'v', type: 'json' }],
      steps: [{ action_id: 'filter', inputs: { path_conditions: when('.v', operator, ...values) } }],
    });
    await sheet.addRows([...passing, ...failing].map((v) => ({ v })));

    expect((await sheet.finished()).map((row) => [row.inputs.v, row.cells.filter_1.status])).toEqual([
      ...passing.map((v) => [v, 'complete']),
      ...failing.map((v) => [v, 'condition_not_met']),
    ]);
  });
});

test('combinators join left to right, in groups and between them', () => {
  const combinator = fc.constantFrom('AND', 'OR', undefined);
  const items = fc.array(fc.record({ isTrue: fc.boolean(), combinator }), { minLength: 1, maxLength: 4 });
  const groups = fc.array(fc.record({ items, combinator }), { minLength: 1, maxLength: 4 });
  function byHand([first, ...rest]: { isTrue: boolean; combinator?: string }[]) {
    let result = first.isTrue;
    for (const { isTrue, combinator } of rest) result = combinator === 'OR' ? result || isTrue : result && isTrue;
    return result;
  }

  fc.assert(
    fc.property(groups, (drawn) => {
      const conditions: any = drawn.map(({ items, combinator }) => ({
        combinator,
        conditions: items.map((item) => ({ ...item, variable: '.v', operator: 'is', values: [`${item.isTrue}`] })),
      }));
      const expected = byHand(drawn.map(({ items, combinator }) => ({ isTrue: byHand(items), combinator })));
      expect(atOnce(meets(conditions, lookupIn({ input: { v: true } })))).toBe(expected);
    }),
    { seed: 3, numRuns: 300 },
  );
});

describe('references', () => {
  const lookup = lookupIn({
    input: { company_name: 'Acme', n: 0, no: false, trick: '{{input.n}} $&', user: { id: 7, tags: ['a', 'b'] } },
    http_api_call_1: { '@odata.count': 3, Data: { ok: true } },
  });

  test.each([
    ['Hi {{input.company_name}}, {{ input.Company Name }}!', 'Hi Acme, Acme!'],
    ['{{input.n}}/{{input.no}}', '0/false'],
    ['{{input.user}}', '{"id":7,"tags":["a","b"]}'],
    ['{{input.user.id}}-{{input.user.tags.1}}', '7-b'],
    ['{{http_api_call_1.@odata.count}} {{http_api_call_1.Data.ok}}', '3 true'],
    ['{{input.trick}}', '{{input.n}} $&'],
    ['{"a":{{input.n}}} {{{{ {x}', '{"a":0} {{ {x}'],
    ['[{{input.nope}}{{nope.x}}{{input}}{{}}{{input.user.id.x}}{{http_api_call_1.data}}]', '[]'],
    ['[{{input.constructor}}{{input.user.__proto__}}{{input.user.tags.length}}{{constructor.name}}]', '[]'],
    ['.n', '.n'],
  ])('%s gives %s', (template, text) => {
    expect(resolveText(template, lookup)).toBe(text);
  });

  test('one that stands alone keeps its type', () => {
    const templates = ['{{input.n}}', '{{input.user.tags}}', ' {{input.n}}', '{{input.nope}}'];
    expect(templates.map((template) => resolveValue(template, lookup))).toEqual([0, ['a', 'b'], ' 0', '']);
  });

  test('a path is read in a variable, and a reference in a value too', () => {
    const holds = (variable: string, value: string) => atOnce(meets(when(variable, 'is', value) as any, lookup));
    expect(holds('.user.id', '7')).toBe(true);
    expect(holds('.Company Name', '{{input.company_name}}')).toBe(true);
    expect(holds('.user.id', '.user.id')).toBe(false);
  });
});
