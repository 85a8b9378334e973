import pino from 'pino';
import { schemas } from '../../src';
import { Context } from '../../src/engine/context';
import { Store } from '../../src/store/store';
import { ACTIONS } from '../../src/registry';
import type { Api, Sheet } from '../support/api';
import { startDestination } from '../support/destination';
import { codesOf, expectFailure } from '../support/problems';
import { freshNamespace, freshStore, redisClient, startRedis } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const ISO = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z$/);
const UUID = expect.stringMatching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);

let api: Api;
beforeAll(async () => void ({ api } = await startTestServer()));

const order = async (sheet: Sheet) => (await sheet.get('/actions/graph')).map((node: any) => node.action_instance_id);

test('a workflow is created, listed, run and deleted', async () => {
  const made = await api.post('/workflows', { name: ' Leads ' });
  const { workflow_id: id } = made;
  expect(made).toEqual({ workflow_id: UUID, name: 'Leads', created_at: ISO, updated_at: ISO, last_run_at: null });
  expect(await api.get('/workflows')).toContainEqual(made);

  await api.sheet(id).addRows([{}], 'none');
  const sheets = [{ sheet_id: id, name: 'Leads', is_main_sheet: true }];
  expect(await api.get(`/workflows/${id}`)).toEqual({ ...made, keep_finished_days: null, intake_url: null, sheets });
  await api.sheet(id).post('/run-all');
  expect(await api.delete(`/workflows/${id}`)).toEqual({
    ...made,
    last_run_at: ISO,
    keep_finished_days: null,
    intake_url: null,
    sheets,
  });
  expectFailure(await api.request('GET', `/workflows/${id}`), 404);
  expect(JSON.stringify(await api.get('/workflows'))).not.toContain(id);
});

test('inputs get references, and two that would share one are refused', async () => {
  const sheet = await api.build({ columns: ['Company Name', 'E-mail / Work', '電話'], steps: [] });
  const references = async () => (await sheet.get('/inputs')).map((input: any) => input.reference);
  expect(await references()).toEqual(['{{input.company_name}}', '{{input.e_mail_work}}', '{{input.電話}}']);

  const clashing = ['fine', 'company-name', '???'].map((name) => ({ name, type: 'string' }));
  expect(expectFailure(await sheet.request('POST', '/inputs', clashing), 400, 'Company Name')).toHaveLength(2);
  await sheet.delete(`/inputs/${encodeURIComponent('E-mail / Work')}`);
  await sheet.post('/inputs', [{ name: 'Company Name', type: 'url', description: 'Site' }]);
  expect(await sheet.get('/inputs')).toEqual([
    { name: 'Company Name', type: 'url', description: 'Site', reference: '{{input.company_name}}' },
    { name: '電話', type: 'string', reference: '{{input.電話}}' },
  ]);

  const many = range(499).map((n) => ({ name: `c${n}`, type: 'string' }));
  expectFailure(await sheet.request('POST', '/inputs', many), 400, 'at most 500');
});

test('steps are added, moved and deleted, and an id is never used twice', async () => {
  const sheet = await api.build({ columns: ['a'], steps: [{ action_id: 'filter' }] });
  const outputs = [{ name: 'released_at', type: 'string', reference: '{{rate_limiter_1.released_at}}' }];
  const names = { action_instance_id: 'rate_limiter_1', action_id: 'rate_limiter', display_name: 'Pace' };
  const requests = { name: 'requests', type: 'number', required: true, description: expect.any(String) };
  expect(await sheet.post('/actions/add', { action_id: 'rate_limiter', after: 'input', name: 'Pace' })).toEqual({
    ...names,
    inputs: expect.arrayContaining([requests]),
    outputs,
  });
  expect(await sheet.get('/actions/graph')).toEqual([
    expect.objectContaining({ action_instance_id: 'input', next: ['rate_limiter_1'] }),
    {
      ...names,
      revision: expect.any(String),
      inputs: { per: 'minute' },
      missing_inputs: ['requests'],
      outputs,
      next: ['filter_1'],
      problems: [],
    },
    expect.objectContaining({ display_name: 'Filter', next: [] }),
  ]);

  const limiter = sheet.step('rate_limiter_1');
  expect(await limiter.get('/outputs')).toEqual({ outputs });
  expect(await limiter.patch('/move', { after: 'filter_1' })).toMatchObject({ next: [] });
  expectFailure(await limiter.request('PATCH', '/move', { after: limiter.id }), 400, 'after');
  expect(await order(sheet)).toEqual(['input', 'filter_1', 'rate_limiter_1']);
  await sheet.step('filter_1').delete();
  await sheet.post('/actions/add', { action_id: 'filter' });
  expect(await order(sheet)).toEqual(['input', 'rate_limiter_1', 'filter_2']);
});

test('steps added at the same time all get in, up to 100', async () => {
  const sheet = await api.build({ steps: range(92).map(() => ({ action_id: 'filter' })) });
  const answers = await Promise.all(
    range(10).map(() => sheet.request('POST', '/actions/add', { action_id: 'filter' })),
  );

  expect(answers.filter(({ status }) => status === 409)).toHaveLength(2);
  expect(await order(sheet)).toEqual(['input', ...range(100, 1).map((n) => `filter_${n}`)]);
});

test("a call's outputs include the keys of its first reply", async () => {
  const { url } = await startDestination(() => ({ body: { id: 7, tags: [] } }));
  const sheet = await api.build({ columns: [N_COLUMN], steps: [callStep(url)] });
  await sheet.addRows(numberedRows(1));
  await sheet.finished();

  expect((await sheet.steps[0].get('/outputs')).outputs.slice(1)).toEqual([
    { name: 'id', type: 'number', reference: '{{http_api_call_1.id}}' },
    { name: 'tags', type: 'json', reference: '{{http_api_call_1.tags}}' },
  ]);
});

test('the catalogue describes each action', async () => {
  const catalogue = await api.get('/actions');
  expect(Object.fromEntries(catalogue.map((entry: any) => [entry.action_id, entry.schema]))).toEqual(schemas);
  expect(catalogue[0]).toMatchObject({ name: 'Rate Limiter', category: 'Floq Tools', credits: 0 });
  expect(catalogue[0].inputs[1]).toMatchObject({
    name: 'per',
    required: true,
    default: 'minute',
    options: ['Second', 'Minute', 'Hour', 'Day'].map((label) => ({ label, value: label.toLowerCase() })),
  });
});

test('a forecast gives its warnings in the envelope', async () => {
  const inputs = { requests: '2', per: 'day', burst: '1' };
  const { body } = await api.request('POST', '/forecast', { inputs, arrivals: [{ at: '2030-01-01T00:00Z', rows: 3 }] });

  expect(codesOf(body.warnings)).toEqual(['burst:unknown_field']);
  expect(body.data).toEqual({
    days: [
      { date: '2030-01-01', arrived: 3, released: 2, expired: 0, carried_over: 1 },
      { date: '2030-01-02', arrived: 0, released: 1, expired: 0, carried_over: 0 },
    ],
    first_release_at: '2030-01-01T00:00:00.000Z',
    gap_ms: 43_200_000,
    drains_at: '2030-01-02T00:00:00.000Z',
  });
});

test('deleting a workflow, with rows at every stage and more arriving, leaves nothing of it in Redis', async () => {
  const store = new Store(freshStore(), 'workflows');
  const { api } = await startTestServer(store);
  const steps = [
    limiterStep({ requests: '1', per: 'day', key: '.n' }),
    { action_id: 'delay_step', inputs: { time: '999' } },
  ];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows([...numberedRows(3), ...numberedRows(3)]);
  await until(async () => (await sheet.get('/summary')).cells.delay_step_1.running === 3, 'three rows to pause');

  await api.delete(`/workflows/${sheet.id}`);
  // The first write of an add that read the workflow just before it went.
  await new Context(store, ACTIONS, pino()).rows.reserve(sheet.id, 1, 0);

  // What stays belongs to the namespace: its format stamp, its live processes and its two BullMQ queues.
  const redis = redisClient();
  const left = async () => (await redis.keys(`${store.prefix}*`)).map((key) => key.slice(store.prefix.length));
  const ours = (key: string) => !/^(format|workers)$|:(meta|id|events|marker|stalled-check)$/.test(key);
  await until(async () => !(await left()).some(ours), 'the jobs to end').catch(() => {});
  expect((await left()).filter(ours)).toEqual([]);
});

test('everything reads the same after the server and Redis restart, and the backlog goes on', async () => {
  const [redis, destination] = await Promise.all([startRedis(['--appendonly', 'yes']), startDestination()]);
  const options = { connection: redis.url, namespace: freshNamespace() };
  const first = await startTestServer(new Store(options, 'workflows'));
  const steps = [limiterStep({ requests: '1', per: 'day' }), callStep(destination.url)];
  const { id, addRows, get } = await first.api.build({ columns: [N_COLUMN], steps });
  await addRows(numberedRows(3));
  await addRows(numberedRows(1, 3), 'none');
  await until(async () => (await get('/summary')).rows.complete === 1, 'the first row');
  await first.api.sheet(id).step('rate_limiter_1').post('/pause');
  const paths = ['/inputs', '/actions/graph', '/summary', '/actions/rate_limiter_1/limiter'];
  const readAll = (api: Api) =>
    Promise.all([api.get('/workflows'), api.sheet(id).rows(), ...paths.map((path) => api.sheet(id).get(path))]);
  const before = await readAll(first.api);

  await first.close();
  await redis.kill('SIGTERM');
  await redis.start();
  const { api } = await startTestServer(new Store(options, 'workflows'));
  expect(await readAll(api)).toEqual(before);

  const limiter = api.sheet(id).step('rate_limiter_1');
  await limiter.configure({ requests: '25', per: 'second' });
  await limiter.post('/resume');
  await api.sheet(id).finished();
  expect(destination.calls.map(({ json }) => json.n)).toEqual(range(3));
});

test('of saves that name the same revision of a step or a shared limit, one goes through', async () => {
  const [step] = (await api.build({ steps: [limiterStep({ requests: '1' })] })).steps;
  const limitOf = (max: number) => ({ rules: [{ max, per: 'second' }] });
  await api.put('/shared-limits/raced', limitOf(1));
  for (const [read, save] of [
    [() => step.get(), (max, revision) => step.request('PATCH', '', { inputs: { requests: `${max}` }, revision })],
    [
      () => api.get('/shared-limits/raced'),
      (max, revision) => api.request('PUT', '/shared-limits/raced', { ...limitOf(max), revision }),
    ],
  ] as [() => Promise<any>, (max: number, revision?: unknown) => Promise<any>][]) {
    const { revision } = await read();
    const answers = await Promise.all([2, 3, 4].map((max) => save(max, revision)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
    expect(await read()).toEqual(answers.find(({ status }) => status === 200).body.data);
    expectFailure(await save(5, 7), 400, 'revision');
    expect((await save(5)).status).toBe(200);
  }
});
