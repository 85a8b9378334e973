import { Context } from '../../src/engine/context';
import { RowgateError } from '../../src/plugin/errors';
import { startJob } from '../run/job';
import type { Api } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { codesOf, expectFailure, when } from '../support/problems';
import { callStep, limiterStep, startTestServer } from '../support/server';

const CRM = { rules: [{ max: 50, per: 'second' }] };
const PACE = limiterStep({ requests: '25', per: 'second' });
const URL = 'https://api.example.com/contacts';

const download = (api: Api, id: string) => api.request('GET', `/workflows/${id}/file`).then(({ body }) => body);

/** It has a gap in its ids, a renamed step, typed columns, a unique one, and a step that reads an earlier one. */
async function buildLeads(api: Api, url: string) {
  await api.put('/shared-limits/crm', CRM);
  await api.put('/shared-limits/other', CRM);
  const body = [
    { name: 'n', value: '{{input.n}}' },
    { name: 'found', value: '{{http_api_call_2.ok}}' },
  ];
  const sheet = await api.build({
    name: 'Leads',
    columns: [
      { name: 'Email', type: 'email', unique: true },
      { name: 'N', type: 'number' },
    ],
    steps: [
      limiterStep({ shared_limit: 'crm' }),
      callStep(url),
      callStep(`${url}/find`),
      { ...callStep(`${url}/add`, { body }), run_if: { conditions: when('.n', 'is', '1') } },
    ],
  });
  await sheet.step('http_api_call_1').delete();
  await sheet.step('http_api_call_3').patch('/name', { name: 'Add' });
  await sheet.step('http_api_call_3').patch('', { note: 'New leads only', continue_workflow_if_action_fails: true });
  await api.patch(`/workflows/${sheet.id}`, { keep_finished_days: 7 });
  return sheet;
}

const SENT = ['/find {"n":1}', '/add {"n":1,"found":true}'];
const linesOf = (calls: { url: string; body: string }[]) => calls.map(({ url, body }) => `${url} ${body}`);

test('a download makes the same workflow on another server, and that one sends the same calls', async () => {
  const [here, there, destination] = await Promise.all([startTestServer(), startTestServer(), startDestination()]);
  const original = await buildLeads(here.api, destination.url);
  const { data: file, warnings } = await download(here.api, original.id);
  expect([Object.keys(file.shared_limits), warnings]).toEqual([['crm'], undefined]);

  const made = await there.api.request('POST', '/workflows', file);
  expect(made.body.warnings).toBeUndefined();
  const copy = there.api.sheet(made.body.data.workflow_id);
  for (const path of ['/inputs', '/actions/graph']) expect(await copy.get(path)).toEqual(await original.get(path));
  expect(await there.api.get(`/workflows/${copy.id}`)).toMatchObject({ name: 'Leads', keep_finished_days: 7 });
  expect((await there.api.get('/shared-limits/crm')).settings).toEqual(CRM);

  const row = { Email: 'ada@example.com', N: '1' };
  await copy.addRows([row]);
  await copy.addRows([row]);
  await copy.finished();
  expect(linesOf(destination.calls)).toEqual(SENT);
  expect(await copy.post('/actions/add', { action_id: 'http_api_call' })).toMatchObject({
    action_instance_id: 'http_api_call_4',
  });
});

test("rowgate run takes the API's reply as it is, keeps to its types, and holds a run to its steps' ids", async () => {
  const [{ api }, job] = await Promise.all([startTestServer(), startJob('email,n\nada@example.com,1\nben,x\n')]);
  const reply = await download(api, (await buildLeads(api, job.destination.url)).id);
  job.write('workflow.json', JSON.stringify(reply));
  expect(await job.run()).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Line 3: "email" must be an email address.*\n.*Line 3: "n" must be a number/),
  });

  job.write('rows.csv', 'email,n\nada@example.com,1\n');
  expect(await job.run()).toMatchObject({ code: 0, stdout: expect.stringContaining('http_api_call_3') });
  expect(linesOf(job.destination.calls)).toEqual(SENT);

  job.write('workflow.json', JSON.stringify(reply).replaceAll('http_api_call_2', 'http_api_call_9'));
  job.write('rows.csv', 'email,n\nben@example.com,2\n');
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining('began with the steps') });
});

test('rowgate run says so when its file changes a shared limit', async () => {
  const job = await startJob(1);
  const write = (name: string, max: number) => {
    const shared_limits = { crm: { rules: [{ max, per: 'second' }] } };
    job.write('workflow.json', JSON.stringify({ name, steps: [job.call()], shared_limits }));
  };
  write('First', 5);
  expect((await job.run()).stderr).not.toContain('Notice');
  write('Second', 9);
  expect((await job.run()).stderr).toMatch(/changes the rules setting of the shared limit crm from .*5.* to .*9/);
});

test('a file with no inputs gets those that its steps read, and a step with no id gets a free one', async () => {
  const { api } = await startTestServer();
  const steps = [
    limiterStep({ requests: '1', key: '.team', exclude: when('.is_test', 'is', 'yes') }),
    callStep(`${URL}/{{input.address.zip}}`),
    { ...callStep(URL), id: 'http_api_call_1' },
  ];
  const sheet = api.sheet((await api.post('/workflows', { name: 'Old', unique_by: 'N', steps })).workflow_id);

  expect(await sheet.get('/inputs')).toMatchObject([
    { name: 'team', type: 'string' },
    { name: 'is_test' },
    { name: 'address', type: 'json' },
    { name: 'N', unique: true },
  ]);
  expect((await sheet.get('/actions/graph')).map((step: any) => step.action_instance_id)).toEqual([
    'input',
    'rate_limiter_1',
    'http_api_call_2',
    'http_api_call_1',
  ]);
});

test('a workflow that is not finished goes there and back, with warnings', async () => {
  const { api } = await startTestServer();
  const { id } = await api.build({ steps: [{ action_id: 'rate_limiter' }, callStep(URL)] });
  const { data: file } = await download(api, id);
  const { body } = await api.request('POST', '/workflows', file);

  expect(codesOf(body.warnings)).toEqual(['steps:missing', 'steps:unresolved_reference']);
  expect((await download(api, body.data.workflow_id)).data).toEqual(file);
});

test('an upload leaves a shared limit that exists as it is, and says how the file differs', async () => {
  const { api } = await startTestServer();
  await api.put('/shared-limits/crm', { ...CRM, max_in_flight: 3 });
  const before = await api.get('/shared-limits/crm');
  const upload = async (crm: object) =>
    (await api.request('POST', '/workflows', { name: 'Leads', shared_limits: { crm } })).body.warnings;

  expect(await upload(CRM)).toBeUndefined();
  expect(await upload({ rules: [{ max: 900, per: 'second' }] })).toMatchObject([
    { code: 'shared_limit_differs', message: expect.stringMatching(/was not changed.*"max":50.*"max":900/) },
  ]);
  expect(await api.get('/shared-limits/crm')).toEqual(before);
});

test('a file with a fault makes no workflow and no shared limit', async () => {
  const { api } = await startTestServer();
  const second = (step: unknown) => ({ steps: [PACE, step] });
  const faults: [object, RegExp][] = [
    [second(callStep('ftp://example.com')), /^Step 2 \(http_api_call\): endpoint must be/],
    [second(callStep(URL, { timeout: 5 })), /timeout was dropped/],
    [second(callStep(URL, { header: [] })), /Did you mean "headers"/],
    [second({ action_id: 'email' }), /Step 2 .*action_id must be one of/],
    [second('filter'), /Step 2: a step must be an object/],
    [second({ ...PACE, id: 'secret' }), /id must be its action_id and a number/],
    [second(limiterStep({ shared_limit: 'absent' })), /the name of a shared limit \(crm\)/],
    [{ steps: [PACE, PACE].map((step) => ({ ...step, id: 'rate_limiter_1' })) }, /unlike that of every other step/],
    [{ steps: Array(101).fill(PACE) }, /at most 100 steps/],
    [{ inputs: [{ name: 'a', type: 'date' }] }, /Input 1: type must be one of/],
    [{ inputs: ['A b', 'a_B'].map((name) => ({ name, type: 'string' })) }, /both would be/],
    [{ on_duplicate: 'resend' }, /unique_by must be set/],
    [{ name: 'x'.repeat(201) }, /name must be at most 200/],
    [{ shared_limits: { crm: CRM, llm: { rules: [] } } }, /Shared limit "llm": rules must be/],
  ];
  for (const [fault, message] of faults) {
    const file = { name: 'Leads', shared_limits: { crm: CRM }, ...fault };
    expectFailure(await api.request('POST', '/workflows', file), 400, message);
  }
  expect([await api.get('/workflows'), await api.get('/shared-limits')]).toEqual([[], []]);
});

test('if the workflow cannot be stored, the shared limits that were made for it are taken back', async () => {
  const { api } = await startTestServer();
  await api.put('/shared-limits/old', CRM);
  const spy = jest.spyOn(Context.prototype, 'limiterEffects').mockImplementation(() => {
    throw new RowgateError('store_full', 'Redis is full.');
  });
  onCleanup(() => spy.mockRestore());

  expectFailure(await api.request('POST', '/workflows', { name: 'Leads', shared_limits: { crm: CRM, old: CRM } }), 507);
  expect(await api.get('/shared-limits')).toMatchObject([{ name: 'old' }]);
});
