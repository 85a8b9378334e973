import { startDestination } from '../support/destination';
import { codesOf, expectFailure } from '../support/problems';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';

const SETTINGS = {
  rules: [
    { max: 100, per: '10s' },
    { max: 250_000, per: 'day', timezone: 'America/New_York' },
    { max: 999_999_999_999, per: 'minute', of: 'tokens', read_from: 'usage.total_tokens' },
  ],
  max_in_flight: 20,
};
const IDLE = {
  waiting: 0,
  in_flight: 0,
  paused: false,
  held_until: null,
  held_reason: null,
  next_slot_at: null,
  learned_share: 1,
  members: [],
};

test('a limit is created, listed, sent back as it is, replaced and deleted', async () => {
  const { api } = await startTestServer();
  expect(await api.get('/shared-limits')).toEqual([]);
  const data = { name: 'crm', settings: SETTINGS, revision: expect.any(String), status: { ...IDLE, used: [0, 0, 0] } };
  expect(await api.put('/shared-limits/crm', SETTINGS)).toEqual(data);
  expect(await api.get('/shared-limits')).toEqual([data]);
  expect(await api.put('/shared-limits/crm', (await api.get('/shared-limits/crm')).settings)).toEqual(data);

  const settings = { rules: [{ max: 5, per: 'second' }], per_key: true };
  expect(await api.put('/shared-limits/crm', settings)).toEqual({ ...data, settings, status: { ...IDLE, used: null } });
  await api.delete('/shared-limits/crm');
  for (const route of ['GET ', 'DELETE ', 'POST /pause', 'POST /resume']) {
    const [method, path] = route.split(' ');
    expectFailure(await api.request(method, `/shared-limits/crm${path}`), 404, 'crm');
  }
});

test('bad settings get every problem, and change nothing', async () => {
  const { api } = await startTestServer();
  await api.put('/shared-limits/crm', SETTINGS);
  const bad = { rules: [{ max: 0, per: 'week' }], learn: 'no' };
  const problems = ['learn:invalid_value', 'rules:invalid_value', 'rules:invalid_value'];
  expect(expectFailure(await api.request('PUT', '/shared-limits/crm', bad), 400)).toEqual(problems);
  expect(expectFailure(await api.request('PUT', '/shared-limits/a%20b', bad), 400)).toContain('name:invalid_value');
  expect((await api.get('/shared-limits')).map((limit: any) => limit.settings)).toEqual([SETTINGS]);
});

test('a pause outlasts new settings', async () => {
  const { api } = await startTestServer();
  await api.put('/shared-limits/crm', SETTINGS);
  expect((await api.post('/shared-limits/crm/pause')).status.paused).toBe(true);
  expect((await api.put('/shared-limits/crm', { rules: [{ max: 1, per: 'hour' }] })).status.paused).toBe(true);
  expect((await api.post('/shared-limits/crm/resume')).status.paused).toBe(false);
});

test('a step may name only a limit that exists, and is told which do', async () => {
  const { api } = await startTestServer();
  const [step] = (await api.build({ steps: [limiterStep({})] })).steps;
  for (const name of ['crm', 'constructor']) await api.put(`/shared-limits/${name}`, SETTINGS);

  const refused = await step.request('PATCH', '', { inputs: { shared_limit: 'CRM', priority: 'top' } });
  expect(expectFailure(refused, 400, '(constructor, crm)')).toEqual([
    'priority:invalid_value',
    'shared_limit:invalid_value',
  ]);
  const cost = [{ name: 'tokens', value: '{{input.size}}' }];
  const { body } = await step.request('PATCH', '', { inputs: { shared_limit: 'crm', cost } });
  expect(body.data.missing_inputs).toEqual([]);
  expect(codesOf(body.warnings)).toEqual(['cost:unresolved_reference']);
});

test('it cannot be deleted while a step names it, and holds that step while it is paused', async () => {
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
  await api.put('/shared-limits/crm', { rules: [{ max: 1000, per: '24h' }] });
  await api.post('/shared-limits/crm/pause');
  const steps = [limiterStep({ shared_limit: 'crm' }), callStep(destination.url)];
  const sheet = await api.build({ name: 'Leads', columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(2));
  const status = async () => (await api.get('/shared-limits/crm')).status;
  await until(async () => (await status()).waiting === 2, 'the rows to wait');
  expect(await status()).toMatchObject({
    used: [0],
    members: [{ name: expect.stringContaining('Leads'), waiting: 2 }],
  });
  expectFailure(await api.request('DELETE', '/shared-limits/crm'), 409, 'Leads');

  await api.post('/shared-limits/crm/resume');
  await sheet.finished();
  expect(await status()).toMatchObject({ used: [2], waiting: 0, in_flight: 0 });
  await sheet.steps[0].configure({ shared_limit: null, requests: '5' });
  await api.delete('/shared-limits/crm');
});

test('a forecast goes by the stored rules, unless it brings its own', async () => {
  const { api } = await startTestServer();
  await api.put('/shared-limits/crm', { rules: [{ max: 1, per: 'second' }] });
  const body = { inputs: { shared_limit: 'crm' }, arrivals: [{ at: '2030-01-07T09:00:00Z', rows: 3 }] };
  expect(await api.post('/forecast', body)).toMatchObject({ drains_at: '2030-01-07T09:00:02.050Z' });
  const shared_limits = { crm: { rules: [{ max: 1, per: 'minute' }] } };
  expect(await api.post('/forecast', { ...body, shared_limits })).toMatchObject({
    drains_at: '2030-01-07T09:02:00.050Z',
  });
  expectFailure(await api.request('POST', '/forecast', { ...body, inputs: { shared_limit: 'other' } }), 400, 'crm');
});
