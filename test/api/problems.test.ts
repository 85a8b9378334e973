import { alwaysHolds } from '../../src/plugin/always-holds';
import type { Api, Sheet, StepSpec } from '../support/api';
import { when } from '../support/problems';
import { callStep, limiterStep, startTestServer } from '../support/server';

let api: Api;
beforeEach(async () => void ({ api } = await startTestServer()));

const limiter = (inputs: object = {}) => limiterStep({ requests: '30', ...inputs });
const throttle = (inputs: object = {}) => ({ action_id: 'throttle', inputs: { limit: '1', window: '1s', ...inputs } });
const filter = { action_id: 'filter', inputs: { path_conditions: when('.n', 'is', '1') } };
const delay = { action_id: 'delay_step', inputs: { time: '1' } };
const call = callStep('https://crm.test/{{input.n}}');
const otherCall = callStep('https://mail.test');
const member = limiter({ shared_limit: 'crm' });
const daily = limiter({ daily_limit: '50' });
const run_if = { conditions: when('.n', 'is', '1') };

async function problemsOf(sheet: Sheet): Promise<string[]> {
  const nodes: any[] = await sheet.get('/actions/graph');
  return nodes.flatMap((node) => node.problems.map(({ code }: any) => `${node.action_instance_id} ${code}`));
}

test('each problem shows on its step, and a sound chain has none', async () => {
  await api.put('/shared-limits/crm', { rules: [{ max: 5, per: 'second' }] });
  const everyRow = [...when('.n', 'is empty'), { ...when('.n', 'is not empty')[0], combinator: 'OR' }];
  const cases: [StepSpec[], ...string[]][] = [
    [[filter, throttle({ key: '.n' }), daily, delay, call, limiter({ key: 'all' }), otherCall]],
    [[limiter(), filter]],
    [[{ action_id: 'rate_limiter' }, { action_id: 'filter' }, { action_id: 'http_api_call' }]],
    [[call, limiter()], 'rate_limiter_1 protects_nothing'],
    [[call, throttle(), filter, delay], 'throttle_1 protects_nothing', 'filter_1 protects_nothing'],
    [[limiter(), call, call], 'http_api_call_2 pace_not_kept'],
    [[limiter(), call, delay, call], 'http_api_call_2 pace_not_kept'],
    [[member, call, call, callStep('https://{{input.n}}.test')]],
    [[member, call, otherCall, call], 'http_api_call_2 pace_not_kept'],
    [[limiter(), delay, limiter(), call], 'rate_limiter_2 pace_not_kept'],
    [[daily, filter, call]],
    [[daily, { ...call, run_if }]],
    [[daily, { ...delay, run_if }, call]],
    [[limiter(), filter, { ...call, run_if }]],
    [[throttle({ key: 'N' }), limiter({ key: 'n' })], 'throttle_1 constant_key', 'rate_limiter_1 constant_key'],
    [[limiter({ exclude: everyRow })], 'rate_limiter_1 matches_every_row'],
    [[throttle({ exclude: everyRow })], 'throttle_1 matches_every_row'],
    [[call, limiter(), call], 'http_api_call_1 pace_not_kept'],
    [[otherCall, limiter(), call]],
    [[limiter(), call, limiter(), call]],
    [[limiter({ exclude: [] }), callStep('https://crm.test/{{secret.NOT_SET}}')], 'http_api_call_1 unset_secret'],
    [[{ ...delay, run_if: { conditions: when('vip', 'is', '1') } }], 'delay_step_1 unresolved_reference'],
  ];
  for (const [index, [steps, ...expected]] of cases.entries()) {
    expect([index, ...(await problemsOf(await api.build({ columns: ['n'], steps })))]).toEqual([index, ...expected]);
  }
});

test('a reference that a move or a removal leaves pointing at nothing shows with its cause, until it is mended', async () => {
  const sheet = await api.build({
    columns: ['n'],
    steps: [call, callStep('https://crm.test/{{http_api_call_1.id}}', { body: [] })],
  });
  const [first, second] = sheet.steps;
  const because = (cause: string) => [{ code: 'unresolved_reference', message: expect.stringContaining(cause) }];

  expect((await second.patch('/move', { after: 'input' })).problems).toEqual(because('does not come before'));
  expect((await second.patch('/move', { after: first.id })).problems).toEqual([]);
  await sheet.delete('/inputs/n');
  expect((await first.get()).problems).toEqual(
    ['Endpoint', 'Body'].flatMap((label) => because(`${label} refers to "{{input.n}}"`)),
  );
  await first.delete();
  expect((await second.get()).problems).toEqual(because('no such step'));
});

test('a step is named by a title that it keeps when it is moved, and by its new name once it is renamed', async () => {
  const sheet = await api.build({ columns: ['n'], steps: [call, call, limiter()] });
  const [first, second, last] = sheet.steps;
  const message = async () => (await last.get()).problems[0].message;

  expect(await message()).toContain('Move it above "HTTP API Call 2".');
  await second.patch('/move', { after: 'input' });
  expect(await message()).toContain('Move it above "HTTP API Call".');
  expect(await first.patch('/name', { name: ' Send ' })).toMatchObject({
    action_instance_id: 'http_api_call_1',
    display_name: 'Send',
  });
  expect(await message()).toContain('Move it above "Send".');
});

test('a renamed workflow goes by its new name among the members of a shared limit too', async () => {
  await api.put('/shared-limits/crm', { rules: [{ max: 5, per: 'second' }] });
  const { id } = await api.build({ name: 'Old', steps: [member] });

  expect(await api.patch(`/workflows/${id}`, { name: ' New ' })).toMatchObject({ name: 'New' });
  expect(await api.patch(`/workflows/${id}`, {})).toMatchObject({ name: 'New' });
  expect((await api.get('/shared-limits/crm')).status.members).toMatchObject([
    { name: 'New: Rate Limiter', waiting: 0 },
  ]);
});

test('conditions hold for every row only if no row can miss them', () => {
  const read = (text: string): any =>
    text.split(' | ').map((group) => ({
      combinator: group.startsWith('or: ') ? 'OR' : 'AND',
      conditions: group.split(', ').map((part) => {
        const [, or, variable, operator, value] = /^(?:or: )?(or )?(\S+) ([a-z ]+)(?: =(.*))?$/.exec(part)!;
        return { combinator: or ? 'OR' : 'AND', variable, operator, values: value?.split('/') };
      }),
    }));
  const always = [
    '.a is =1, or .b is empty, or .b is not empty',
    '.a is empty, or {{input.a}} is not empty',
    '.a is not =x, or .a is not =y',
    '.a contains =x | or: .a does not contain =x',
  ];
  const notAlways = [
    '.a is empty, or .a is not empty, .b is =1',
    '.a is empty, or .a is not empty | .b is =1',
    '.a is empty, or .b is not empty',
    '.a is not =x, .a is not =y',
    '.a is not =x/y, or .a is not =Y',
    '.a is not =1, or .a is not =1.0',
    '.a is not =x, or .a is not ={{input.b}}',
    '.a does not contain =x, or .a does not contain =y',
  ];
  expect([...always, ...notAlways].filter((text) => alwaysHolds(read(text)))).toEqual(always);
});

test('a reference to a part of a reply that pick_outputs does not keep points at nothing', async () => {
  const reads = (path: string) => callStep(`https://crm.test/{{http_api_call_1.${path}}}`);
  const sheet = await api.build({ columns: ['n'], steps: [call, reads('user.id'), reads('a.b'), reads('username')] });
  expect(await problemsOf(sheet)).toEqual([]);

  await sheet.steps[0].configure({ pick_outputs: ['user', 'a.b'].map((name) => ({ name, value: 'data' })) });
  expect(await problemsOf(sheet)).toEqual(['http_api_call_4 unresolved_reference']);
});
