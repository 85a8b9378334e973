import { refuseUnlessAllowed } from '../../actions/http_api_call/refuse-host';
import { cleanHours } from '../../src/gate/calendar/sending-period';
import { meets } from '../../src/plugin/conditions';
import { lookupIn } from '../../src/plugin/references';
import { atOnce } from '../../src/plugin/stepwise';
import { Store } from '../../src/store/store';
import type { Step } from '../../src/engine/model';
import { contextOn } from '../engine/support';
import { pairs, setSecret } from '../http/support';
import type { Api, StepSpec } from '../support/api';
import { startDestination, type Script } from '../support/destination';
import { expectFailure, when } from '../support/problems';
import { freshStore } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';

const limiter = (inputs = {}) => limiterStep({ requests: '25', per: 'second', ...inputs });
const filter = (path_conditions: unknown) => ({ action_id: 'filter', inputs: { path_conditions } });

const options = freshStore();
let api: Api;
let store: Store;
beforeAll(async () => void ({ api } = await startTestServer((store = new Store(options, 'workflows')))));

/** Stores inputs past Configure Action and what follows it, as an earlier release or a process that then died might. */
function storeInputs(sheetId: string, stepId: string, inputs: Step['inputs']) {
  return contextOn(store).edit(sheetId, (chain) => ({
    result: Object.assign(chain.step(stepId).inputs, inputs),
  }));
}

async function chainOf(steps: (url: string) => StepSpec[], script?: Script) {
  const destination = await startDestination(script);
  const sheet = await api.build({ columns: [N_COLUMN, 'Email'], steps: steps(destination.url) });
  const gate = sheet.step('rate_limiter_1');
  return {
    sheet,
    gate,
    destination,
    bodies: () => destination.calls.map(({ json }) => json),
    sent: () => destination.calls.map(({ json }) => json.n),
    async park(count: number) {
      await gate.post('/pause');
      await sheet.addRows(numberedRows(count));
      await until(async () => (await gate.get('/limiter')).waiting === count, 'the rows to wait');
    },
    waitingForSetUp: (stepId: string, count: number) =>
      until(async () => {
        const rows = await sheet.rows();
        return rows.filter((row) => row.cells[stepId]?.waiting_for === 'not_configured').length === count;
      }, 'the rows to wait for the step'),
  };
}

describe('a step with a reference to nothing', () => {
  const typo = '{{input.emial}}';
  const rule = { if: when('{{reply.status}}', 'is', typo), then: 'fail' };
  const places: [string, string, object][] = [
    ['a body', 'http_api_call_1', { inputs: { body: pairs({ n: '{{input.n}}', to: typo }) } }],
    ['a reply rule', 'http_api_call_1', { inputs: { reply_rules: [rule] } }],
    ['a run_if', 'http_api_call_1', { run_if: { conditions: when(typo, 'is not empty') } }],
    ['a filter', 'filter_1', { inputs: { path_conditions: when(typo, 'is empty') } }],
    ['a key', 'rate_limiter_1', { inputs: { key: typo } }],
  ];

  test.each(places)('in %s fails the rows that are started, and sends none', async (_, stepId, body) => {
    const { sheet, sent } = await chainOf((url) => [filter([]), limiter(), callStep(url)]);
    const { warnings } = (await sheet.step(stepId).request('PATCH', '', body)).body;
    expect(warnings).toMatchObject([{ message: expect.stringContaining('Did you mean {{input.email}}?') }]);
    await sheet.addRows(numberedRows(1));

    expect((await sheet.finished())[0].cells[stepId].error).toMatch(/^unresolved_reference: .*emial/);
    expect(sent()).toEqual([]);
  });

  test('keeps the running rows when its column is deleted, until the column is back', async () => {
    const { sheet, gate, park, sent, waitingForSetUp } = await chainOf((url) => [limiter(), callStep(url)]);
    await park(3);
    await sheet.delete('/inputs/n');
    await gate.post('/resume');
    await waitingForSetUp('rate_limiter_1', 3);
    expect(sent()).toEqual([]);

    await sheet.post('/inputs', [N_COLUMN]);
    await sheet.finished();
    expect(sent()).toEqual([0, 1, 2]);
  });

  test('suggests the column for {{Email}}', async () => {
    const { sheet } = await chainOf((url) => [callStep(url, { body: pairs({ to: '{{Email}}' }) })]);
    expect((await sheet.steps[0].get()).problems[0].message).toMatch(/^Body .* Did you mean \{\{input.email\}\}\?$/);
  });
});

test.each([
  ['http_api_call_1', { headers: pairs({ a: '{{input.n' }) }, { headers: null }],
  ['filter_1', { path_conditions: when('.n', 'contains', '') }, { path_conditions: [] }],
  ['rate_limiter_1', { exclude: when('.n', 'starts with', ' ') }, { exclude: null }],
])('a stored %s that would now be refused shows it, and keeps its rows until it is mended', async (id, bad, good) => {
  const built = await chainOf((url) => [filter([]), limiter(), callStep(url)]);
  const { sheet, gate, sent } = built;
  await built.park(2);
  await storeInputs(sheet.id, id, bad);
  await gate.post('/resume');
  await built.waitingForSetUp(id === 'filter_1' ? id : gate.id, 2);
  expect(await sheet.step(id).get()).toMatchObject({ inputs: bad, problems: [{ code: 'invalid_value' }] });
  expect(sent()).toEqual([]);

  await sheet.step(id).configure(good);
  await sheet.finished();
  expect(sent()).toEqual([0, 1]);
});

describe('a filter before a limiter', () => {
  const not1 = when('.n', 'is not', '1');

  test.each(['changed', 'added', 'moved'])(
    'that is %s stops waiting rows at once, and they use no slot',
    async (how) => {
      const { sheet, gate, park, sent } = await chainOf((url) => [
        ...(how === 'changed' ? [filter([])] : []),
        limiter(),
        callStep(url),
        ...(how === 'moved' ? [filter(not1)] : []),
      ]);
      await park(3);
      if (how === 'added') await sheet.post('/actions/add', { action_id: 'filter', after: 'input' });
      if (how === 'moved') await sheet.step('filter_1').patch('/move', { after: 'input' });
      else await sheet.step('filter_1').configure({ path_conditions: not1 });
      expect((await gate.get('/limiter')).waiting).toBe(2);
      await gate.post('/resume');

      expect((await sheet.finished())[1].cells.filter_1.status).toBe('condition_not_met');
      expect(sent()).toEqual([0, 2]);
      expect((await gate.get('/limiter')).released).toBe(2);
    },
  );

  test('stops at its release a row that the edit did not reach', async () => {
    const { sheet, gate, park, sent } = await chainOf((url) => [filter([]), limiter(), callStep(url)]);
    await park(3);
    await storeInputs(sheet.id, 'filter_1', { path_conditions: not1 });
    await gate.post('/resume');

    expect((await sheet.finished())[1].cells.filter_1.status).toBe('condition_not_met');
    expect(sent()).toEqual([0, 2]);
  });
});

test('what cannot be meant is refused, with the right spelling', async () => {
  const { sheet } = await chainOf((url) => [callStep(url)]);
  const onStatus = (value: string) => ({ reply_rules: [{ if: when('{{reply.status}}', 'is', value), then: 'fail' }] });
  const refused: [object, string][] = [
    [{ endpoint: 'https://crm.test/{{input.n' }, 'is not closed'],
    [{ body: pairs({ a: ['Hi {{input.n}'] }) }, 'write {{{{'],
    [{ headers: pairs({ a: '{{a {{input.n}} }}' }) }, 'is not closed'],
    [{ body: pairs({ a: '{{input.n | int}}' }) }, 'text, number, boolean, json'],
    [onStatus('4xx'), '"is between"'],
    [onStatus('404, 410'), 'as two values'],
    [{ reply_rules: [{ if: when('{{reply.text}}', 'ends with', ' '), then: 'fail' }] }, 'not blank'],
    [{ allowed_hosts: ['https://crm.test'] }, 'with no https://'],
  ];
  for (const [inputs, words] of refused)
    expectFailure(await sheet.steps[0].request('PATCH', '', { inputs }), 400, words);
});

test('{{{{ sends two braces, and | text sends any value as text', async () => {
  const body = { a: 'Hi {{{{name}} {{{input.n}}}', b: '{{input.n | text}}', c: '{{input.email | text}}' };
  const { sheet, bodies } = await chainOf((url) => [callStep(url, { body: pairs(body) })]);
  await sheet.addRows([{ n: 7 }]);
  await sheet.finished();
  expect(bodies()).toEqual([{ a: 'Hi {{name}} {7}', b: '7', c: '' }]);
});

test.each([
  [{ body: { id: 1 } }, undefined],
  [{ body: { id: 1, response_body: 'its own' } }, undefined],
  [{ status: 201, body: { id: 1 }, headers: { location: '/1' } }, '/1'],
  [{ status: 201, body: { id: 1, location: 'Paris' }, headers: { location: '/1' } }, 'Paris'],
])('response_body is the whole of the reply %j', async (reply, location) => {
  const body = pairs({ all: '{{http_api_call_1.response_body}}', id: '{{http_api_call_1.response_body.id}}' });
  const { sheet, bodies } = await chainOf(
    (url) => [callStep(url), callStep(url, { body })],
    () => reply,
  );
  await sheet.addRows(numberedRows(1));
  expect((await sheet.finished())[0].cells.http_api_call_1.outputs!.location).toBe(location);
  expect(bodies()[1]).toEqual({ all: reply.body, id: 1 });
});

test('a reply rule reads errors[0].code', async () => {
  const reply_rules = [{ if: when('{{reply.body.errors[0].code}}', 'is', 'exists'), then: 'complete' }];
  const reply = { status: 422, body: { errors: [{ code: 'exists' }] } };
  const { sheet } = await chainOf(
    (url) => [callStep(url, { reply_rules })],
    () => reply,
  );
  await sheet.addRows(numberedRows(1));
  expect((await sheet.finished())[0].row_status).toBe('complete');
});

test('conditions ignore outer spaces, and a blank reference is found in no text', () => {
  const lookup = lookupIn({ input: { status: ' Unsubscribed\t', blank: ' ' } });
  const holds = (operator: string, value: string) => atOnce(meets(when('.status', operator, value) as never, lookup));
  expect([holds('is', 'unsubscribed '), holds('starts with', 'un'), holds('ends with', ' bed')]).not.toContain(false);
  expect([holds('is not', 'unsubscribed'), holds('contains', '{{input.blank}}')]).not.toContain(true);
});

test.each([
  ['9:00-5:00', undefined],
  ['22:00-6:00', undefined],
  ['9:00-5am', undefined],
  ['22:00-06:00', '22:00-06:00'],
  ['22:00-6am', '22:00-06:00'],
  ['10pm-6am', '22:00-06:00'],
  ['6:00-9:00', '06:00-09:00'],
])('the sending hours %s are read as %s', (typed, clean) => expect(cleanHours(typed)).toBe(clean));

describe('a secret and a host from a row', () => {
  const headers = pairs({ Authorization: '{{secret.TOKEN}}' });

  // Nothing is sent here: the check is called by itself.
  test.each([
    ['https://{{input.v}}.shops.test/a', 'mine', [], true],
    ['https://u:p@{{input.v}}-api.example.co.uk:8443', 'eu', [], true],
    ['https://api.example.com:{{input.v}}/', '8443', [], true],
    ['https://{{input.v}}.co.uk', 'example', [], false],
    ['https://{{input.v}}example.com', 'not', [], false],
    ['https://api.example.{{input.v}}', 'org', [], false],
    ['{{input.v}}.example.com', 'https://other.test/', [], false],
    ['{{input.v}}', 'https://earlier.test/page/2', [], true],
    ['{{input.v}}', 'https://earlier.test:8443/', [], false],
    ['{{input.v}}', 'https://A.b.example.com', ['*.example.com'], true],
    ['{{input.v}}', 'https://notexample.com', ['*.example.com', 'example.com'], false],
    ['{{input.v}}', 'https://example.com@other.test', ['example.com'], false],
    ['{{input.v}}', 'https://bücher.test', ['bücher.test'], true],
    ['{{input.v}}', 'https://other.test', ['*'], true],
  ])('%s with %s and %j is allowed: %s', (endpoint, v, allowed_hosts, isAllowed) => {
    const inputs = { method: 'GET' as const, endpoint, headers, allowed_hosts };
    const check = () => refuseUnlessAllowed(inputs, lookupIn({ input: { v } }), ['earlier.test']);
    if (isAllowed) expect(check).not.toThrow();
    else expect(check).toThrow(/^host_not_allowed/);
  });

  test.each<[object, boolean]>([
    [{ body: pairs({ api_key: 'typed-in' }) }, true],
    [{ body: pairs({ login: { user: 'me', password: 'typed-in' } }) }, true],
    [{ body_json: [{ accessToken: '{{http_api_call_1.token}}' }] }, true],
    [{ batch_item: { client_secret: 'typed-in' } }, true],
    [{ endpoint: 'https://me:typed-in@{{input.v}}/' }, true],
    [{ endpoint: 'https://typed-in@{{input.v}}/' }, true],
    [{ endpoint: 'https://{{input.user}}:typed-in@{{input.v}}/' }, true],
    [{ endpoint: 'https://{{input.v}}/?a=1&access_token=typed-in' }, true],
    [{ query_params: pairs({ key: 'typed-in' }) }, true],
    [{ headers: pairs({ 'Ocp-Apim-Subscription-Key': 'typed-in' }) }, true],
    [{ endpoint: 'https://me:{{input.password}}@{{input.v}}/?to=a@b.test&token={{input.token}}' }, false],
    [{ body_json: { password: '{{input.password}}', key: 'a', secretary: 'Ada', is_secret: true, token: '' } }, false],
    [{ headers: pairs({ 'Idempotency-Key': '{{http_api_call_1.id}}' }) }, false],
  ])('%j holds a secret: %s', (more, isSecret) => {
    const inputs = { method: 'POST' as const, endpoint: 'https://{{input.v}}/', ...more };
    const check = () => refuseUnlessAllowed(inputs, lookupIn({ input: { v: 'other.test' } }), []);
    if (isSecret) expect(check).toThrow(/^host_not_allowed/);
    else expect(check).not.toThrow();
  });

  test('fails the cell, unless the host is allowed or typed earlier, or there is no secret', async () => {
    setSecret('TOKEN', 'not-for-everyone');
    async function outcome(inputs: object, before: (url: string) => StepSpec[] = () => []) {
      const { sheet, destination } = await chainOf((url) => [...before(url), callStep('{{input.email}}', inputs)]);
      await sheet.addRows([{ n: 1, Email: destination.url }]);
      const step = sheet.steps.at(-1)!;
      return [(await sheet.finished())[0].cells[step.id].error, (await step.get()).problems];
    }
    expect(await outcome({ headers })).toMatchObject([
      expect.stringMatching(/^host_not_allowed/),
      [{ code: 'host_not_allowed' }],
    ]);
    // The destination is on loopback, so an allowed call gets as far as the rule that a row's host must be public.
    const passed = [expect.stringContaining('public'), []];
    expect(await outcome({ headers, allowed_hosts: ['127.0.0.1'] })).toEqual(passed);
    expect(await outcome({ headers }, (url) => [callStep(url)])).toEqual(passed);
    expect(await outcome({})).toEqual(passed);

    const authorized = (value: string) => outcome({ headers: [{ name: 'Authorization', value }] });
    expect((await authorized('Bearer typed-in'))[0]).toMatch(/^host_not_allowed/);
    expect((await outcome({ query_params: [{ name: 'api_key', value: 'typed-in' }] }))[0]).toMatch(/^host_not_allowed/);
    expect(await authorized('Bearer {{input.n}}')).toEqual(passed);
    expect((await outcome({ endpoint: 'http://me:typed-in@{{input.n}}/' }))[1]).toMatchObject([
      { code: 'host_not_allowed' },
    ]);
    expect(await outcome({ query_params: [{ name: 'author', value: 'Ada' }] })).toEqual(passed);
  });
});
