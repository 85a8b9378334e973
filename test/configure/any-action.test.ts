import { actions, configureAction } from '../../src';
import { ACTIONS } from '../../src/registry';
import type { Api, StepSpec } from '../support/api';
import { codesOf, expectFailure, when } from '../support/problems';
import { callStep, limiterStep, startTestServer } from '../support/server';

let api: Api;
beforeAll(async () => void ({ api } = await startTestServer()));

const ENDPOINT = 'http://127.0.0.1/never-called';

/** Sends a body to a new step that stands after `earlier`. */
async function send(action_id: string, body: unknown, earlier: StepSpec[] = []) {
  const { steps } = await api.build({ columns: ['Company Name', 'vip'], steps: [...earlier, { action_id }] });
  return steps.at(-1)!.request('PATCH', '', body);
}

describe.each(ACTIONS.map((action) => [action.id, action] as const))('%s', (id, action) => {
  const names = Object.keys(action.inputs);
  const allSetTo = (value: unknown) => ({ inputs: Object.fromEntries(names.map((name) => [name, value])) });

  test('drops a raw number for any input, and says to quote it', async () => {
    const { body } = await send(id, allSetTo(7));

    expect(codesOf(body.warnings)).toEqual(names.map((name) => `${name}:unknown_field`).sort());
    for (const { message } of body.warnings) expect(message).toContain('Quote it: "7"');
    expect(body.data.inputs).toEqual(id === 'rate_limiter' ? { per: 'minute' } : {});
  });

  test.each([null, ''])('refuses %j for its required inputs alone', async (nothing) => {
    const required = names.filter((name) => action.inputs[name].required);
    const errors = expectFailure(await send(id, allSetTo(nothing)), 400);
    expect(errors).toEqual(required.map((name) => `${name}:invalid_value`).sort());
  });

  test.each([[[[]]], [{ a: 1 }], [[null]], [[{ conditions: [null] }]]])('refuses %j for every input', async (junk) => {
    const errors = expectFailure(await send(id, allSetTo(junk)), 400);
    // Any object or list is a body, so body_json is refused only when it clashes with body. An item is any JSON.
    const isChecked = (name: string) => !/^(body_json|batch_item)/.test(name);
    expect([...new Set(errors)].filter(isChecked)).toEqual(
      names
        .filter(isChecked)
        .map((name) => `${name}:invalid_value`)
        .sort(),
    );
  });
});

test.each([
  ['request', 'Did you mean "requests"?'],
  ['Requests', 'Did you mean "requests"?'],
  ['time_zone', 'Did you mean "timezone"?'],
  ['burst', 'Its inputs are requests, per,'],
])('the warning for the unknown input %s says: %s', (name, hint) => {
  const { warnings } = configureAction(actions.rate_limiter, {}, { inputs: { [name]: '5' } });
  expect(warnings).toEqual([{ field: name, code: 'unknown_field', message: expect.stringContaining(hint) }]);
});

test('configureAction leaves what it is given alone', () => {
  const [stored, body] = [{ requests: '5' }, { inputs: { per: ' Hour', exclude: when(' .a ', 'IS', 1) } }];
  const copies = structuredClone([stored, body]);

  const { inputs } = configureAction(actions.rate_limiter, stored, body);
  expect(inputs).toEqual({ requests: '5', per: 'hour', exclude: when('.a', 'is', '1') });
  expect([stored, body]).toEqual(copies);
});

test.each([
  [[], ['body:invalid_value'], 'an object'],
  [null, ['body:invalid_value'], 'an object'],
  [{ inputs: 'x'.repeat(200) }, ['inputs:invalid_value'], 'an object of input names'],
  [{ inputs: [{ name: 'time', value: '1' }] }, ['inputs:invalid_value'], 'an object of input names'],
  [{ time: '5' }, ['time:unknown_field'], 'Put it inside "inputs"'],
  [{ run_if: when('.vip', 'is empty') }, ['run_if:invalid_value'], 'run_if must be object'],
  [{ note: 'x'.repeat(10_001) }, ['note:invalid_value'], '10000'],
  [{ inputs: { time: 'x'.repeat(262_144) } }, ['body:invalid_value'], 'at most 262144 bytes'],
  [
    { inputs: { time: 'soon' }, continue_workflow_if_action_fails: 'yes', retries: 3 },
    ['continue_workflow_if_action_fails:invalid_value', 'retries:unknown_field', 'time:invalid_value'],
    '"soon"',
  ],
])('malformed body %#', async (body, errors, words) => {
  expect(expectFailure(await send('delay_step', body), 400, words)).toEqual(errors);
});

test('options are kept by later bodies, and null unsets them', async () => {
  const options = {
    run_if: { conditions: when('.vip', 'is', 'y') },
    continue_workflow_if_action_fails: true,
    note: 'n',
  };
  const [step] = (await api.build({ columns: ['vip'], steps: [{ action_id: 'delay_step', ...options }] })).steps;

  expect(await step.configure({ time: '0' })).toMatchObject({ inputs: { time: '0' }, ...options });
  const node = await step.patch('', { run_if: null, continue_workflow_if_action_fails: null, note: null });
  expect(Object.keys(node).filter((key) => key in options)).toEqual([]);
});

test('a limiter refuses run_if, and points to exclude and filter', async () => {
  const answer = await send('rate_limiter', { run_if: { conditions: when('.vip', 'is empty') } });
  expect(expectFailure(answer, 400, /exclude.*filter/)).toEqual(['run_if:invalid_value']);
});

test('bodies sent at the same time are all merged', async () => {
  const [step] = (await api.build({ steps: [{ action_id: 'rate_limiter' }] })).steps;
  const inputs = { requests: '5', per: 'hour', daily_limit: '9', max_in_flight: '2', timezone: 'Asia/Tokyo' };

  await Promise.all(Object.entries(inputs).map(([name, value]) => step.configure({ [name]: value })));
  expect((await step.get()).inputs).toEqual(inputs);
});

describe('references', () => {
  const earlier = [limiterStep({}), callStep(ENDPOINT, { body: [] })];

  test.each([
    '{{input.company_name}}',
    '.vip.level',
    '{{rate_limiter_1.released_at}}',
    '{{http_api_call_1.any.depth}}',
  ])('%s resolves', async (variable) => {
    const { body } = await send('throttle', { inputs: { exclude: when(variable, 'is empty') } }, earlier);
    expect(body).toEqual({ status: 200, data: expect.anything() });
  });

  const UNMATCHED = ['{{input.nope}}', '.nope', 'vip', '{{vip}}', '{{rate_limiter_1.nope}}', '{{constructor.name}}'];
  test.each([...UNMATCHED, '{{rate_limiter_2.released_at}}', '{{secret.TOKEN}}'])(
    '%s is stored with a warning, but refused in exclude',
    async (variable) => {
      const conditions = when(variable, 'is not empty');
      const { body } = await send('filter', { inputs: { path_conditions: conditions } }, earlier);
      expect(body.data.inputs.path_conditions).toEqual(conditions);
      expect(codesOf(body.warnings)).toEqual(['path_conditions:unresolved_reference']);

      const guarded = await send('http_api_call', { run_if: { conditions } }, earlier);
      expect(codesOf(guarded.body.warnings)).toEqual(['run_if:unresolved_reference']);

      for (const id of ['rate_limiter', 'throttle']) {
        const answer = await send(id, { inputs: { exclude: conditions } }, earlier);
        expect(expectFailure(answer, 400, variable.replace(/^\./, ''))).toEqual(['exclude:unresolved_reference']);
      }
    },
  );

  test('a later step is no match, in a key either', async () => {
    const { steps } = await api.build({ steps: earlier });
    const { body } = await steps[0].request('PATCH', '', { inputs: { key: 'a-{{http_api_call_1.id}}' } });
    expect(codesOf(body.warnings)).toEqual(['key:unresolved_reference']);
  });
});

test.each([
  [when('.vip', 'resembles', 'a'), /operator must be one of is, equal.*"resembles"/],
  [when('.vip', 'constructor', 'a'), /"constructor"/],
  [when('.vip', 'is'), /at least one/],
  [when('.vip', 'is between', '1'), /exactly 2/],
  [when('.vip', 'greater than', 'ten'), /a number; got "ten"/],
  [when('.vip', 'is after', '31/01/2030'), /a date such as/],
  [[{ conditions: [{ variable: '.vip', operator: 'is', value: 'a' }] }], /has no field "value"/],
  [[{ ...when('.vip', 'is empty')[0], combinator: 'XOR' }], /AND, OR; got "XOR"/],
  [[{ variable: '.vip', operator: 'is empty' }], /needs conditions/],
])('the conditions %j are refused', async (path_conditions, words) => {
  const errors = expectFailure(await send('filter', { inputs: { path_conditions } }), 400, words);
  expect([...new Set(errors)]).toEqual(['path_conditions:invalid_value']);
});
