import { startJob } from '../run/job';
import { expectFailure, when } from '../support/problems';
import { callStep, limiterStep, range, startTestServer } from '../support/server';

const HOST = 'https://api.example.com';
const RANDOM = 'q7Zx2Lm9Vb4Rt8Kc1Wn5Hd3F';
const UUID = '3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b';

let api: Awaited<ReturnType<typeof startTestServer>>['api'];
beforeAll(async () => ({ api } = await startTestServer()));

async function download(...steps: object[]) {
  const { workflow_id } = await api.post('/workflows', { name: 'My CRM', steps });
  const { body } = await api.request('GET', `/workflows/${workflow_id}/file`);
  // What is downloaded must be a file that can be uploaded, and that has nothing left to replace.
  const again = await api.post('/workflows', body.data);
  expect(await api.get(`/workflows/${again.workflow_id}/file`)).toEqual(body.data);
  return body;
}

const pair = (name: string, value: unknown) => [{ name, value }];
const header = (name: string, value: string) => ({ headers: pair(name, value) });
const json = (body_json: object) => ({ body: [], body_json });
const oauth = (more: object) => ({
  oauth: {
    token_url: `${HOST}/token`,
    client_id: RANDOM,
    client_secret: '{{secret.CLIENT}}',
    client_auth: 'basic',
    ...more,
  },
});
const secret = (name: string) => `{{secret.MY_CRM_${name}}}`;

test.each<[object, object]>([
  [header('Authorization', 'Bearer hunter2'), header('Authorization', `Bearer ${secret('AUTHORIZATION')}`)],
  [header('X-Api-Key', 'correct horse'), header('X-Api-Key', secret('X_API_KEY'))],
  [header('X-Shop', RANDOM), header('X-Shop', secret('X_SHOP'))],
  [header('Cookie', 'a={{input.n}}; sid=plain'), header('Cookie', `a={{input.n}}; sid=${secret('COOKIE')}`)],
  [{ query_params: pair('key', 'abc') }, { query_params: pair('key', secret('KEY')) }],
  [
    { endpoint: `${HOST}/?n={{input.n}}&api_key=a%2Fb` },
    { endpoint: `${HOST}/?n={{input.n}}&api_key=${secret('API_KEY')}` },
  ],
  [{ endpoint: `${HOST}/?code=${RANDOM}` }, { endpoint: `${HOST}/?code=${secret('CODE')}` }],
  [
    { endpoint: 'https://ada:pw@example.com/' },
    { endpoint: `https://${secret('LOGIN')}:${secret('LOGIN_2')}@example.com/` },
  ],
  [{ endpoint: `${HOST}/bot1:${RANDOM}/{{input.n}}` }, { endpoint: `${HOST}/${secret('ENDPOINT')}/{{input.n}}` }],
  [{ endpoint: 'https://hooks.example.com/catch/123/ab3de9x/' }, { endpoint: secret('ENDPOINT') }],
  [{ endpoint: `${HOST}/${UUID}` }, { endpoint: secret('ENDPOINT') }],
  [{ endpoint: `https://${RANDOM}.example.com` }, { endpoint: secret('ENDPOINT') }],
  [{ body: pair('accessToken', 'abc') }, { body: pair('accessToken', secret('ACCESSTOKEN')) }],
  [{ body: pair('password', 'password') }, { body: pair('password', secret('PASSWORD')) }],
  [json({ auth: { user: 'ada' } }), json({ auth: { user: secret('USER') } })],
  [json({ pin: 1234 }), json({ pin: '{{secret.MY_CRM_PIN | number}}' })],
  [json({ data: '{"password": "abc"}' }), json({ data: `{"password": "${secret('PASSWORD')}"}` })],
  [json({ data: '{"password": "a b#c;\\"d"}' }), json({ data: `{"password": "${secret('PASSWORD')}"}` })],
  [json({ query: 'login(password: "abc")' }), json({ query: `login(password: "${secret('PASSWORD')}")` })],
  [json({ xml: `<a by="x" token='abc'/>` }), json({ xml: `<a by="x" token='${secret('TOKEN')}'/>` })],
  [
    json({ xml: `<w:Password Type="${HOST}/text">a b</w:Password>` }),
    json({ xml: `<w:Password Type="${HOST}/text">${secret('PASSWORD')}</w:Password>` }),
  ],
  [json({ reply_to: `${HOST}/?token=abc` }), json({ reply_to: `${HOST}/?token=${secret('TOKEN')}` })],
  [json({ token: 'plainword', again: 'x plainword' }), json({ token: secret('TOKEN'), again: `x ${secret('TOKEN')}` })],
  [json({ token: 'a', b: secret('TOKEN') }), json({ token: secret('TOKEN_2'), b: secret('TOKEN') })],
  [
    { batch_size: '2', batch_item: { secret: 'a' }, ...json(['{{batch.items}}']) },
    { batch_item: { secret: secret('SECRET') } },
  ],
  [oauth({ params: pair('password', 'abc') }), oauth({ params: pair('password', secret('PASSWORD')) })],
  [oauth({ token_url: `${HOST}/token?key=abc` }), oauth({ token_url: `${HOST}/token?key=${secret('KEY')}` })],
])('a download of %j has a secret in place of the token, and says so', async (typed, expected) => {
  const { data, warnings } = await download(callStep(HOST, typed));
  expect(data.steps[0].inputs).toMatchObject(expected);
  expect(warnings[0]).toMatchObject({
    code: 'token_replaced',
    message: expect.stringContaining('ROWGATE_SECRET_MY_CRM_'),
  });
});

test.each<object>([
  header('Authorization', 'Bearer {{secret.TOKEN}}'),
  header('Authorization', 'Token token={{input.token}}'),
  header('Content-Type', 'application/x-www-form-urlencoded; charset=utf-8'),
  header('Idempotency-Key', 'lead-{{input.n}}'),
  header('Api-Version', '2030-01-31'),
  { endpoint: `${HOST}/crm/v3/objects/createContactBatchV2?list_id=${UUID}&key={{secret.KEY}}` },
  { endpoint: 'http://127.0.0.1:4020/getContactsByEmailAddress/{{input.n}}' },
  json({ model: 'large-3-5-turbo-20300131', max_tokens: 100, sort_key: 'name', author: 'Ada', campaign_id: UUID }),
  json({ text: 'Write {{{{ to {{input.n}} at https://example.com/pricing?plan=team. Thanks!', signature: 'Ada' }),
  oauth({ scope: 'https://example.com/auth/contacts.readonly' }),
])('a download of %j has it as it is', async (typed) => {
  const { data, warnings } = await download(callStep(HOST, typed));
  expect(data.steps[0].inputs).toMatchObject(typed);
  expect(warnings).toBeUndefined();
});

test("a download has neither the intake's token nor the proxy's, even where a step or a note has them", async () => {
  const { proxy_url } = await api.put('/shared-limits/crm', {
    rules: [{ max: 1, per: 'second' }],
    upstream: `${HOST}/${RANDOM}`,
  });
  const sheet = await api.build({
    columns: ['n'],
    steps: [limiterStep({ shared_limit: 'crm' }), callStep(`${proxy_url}/{{input.n}}`)],
  });
  const { intake_url } = await api.put(`/workflows/${sheet.id}/intake`);
  await sheet.steps[1].patch('', {
    inputs: { body: pair('reply_to', intake_url) },
    note: `Rows come to ${intake_url}`,
  });
  const text = JSON.stringify((await api.request('GET', `/workflows/${sheet.id}/file`)).body);

  for (const token of [proxy_url.split('/').at(-1), intake_url.split('/').at(-1), RANDOM])
    expect(text).not.toContain(token);
  expect(text).toContain('Rows come to [secret]');
});

test('a condition is never changed, since other rows would be sent, but one that may hold a token is told', async () => {
  const run_if = { conditions: when('.n', 'is', RANDOM) };
  const { data, warnings } = await download({ ...callStep(HOST), run_if });
  expect(data.steps[0].run_if).toMatchObject(run_if);
  expect(warnings).toMatchObject([{ code: 'token_left', message: expect.stringContaining('run_if') }]);
});

test('a workflow with more tokens than anyone could set as secrets is refused', async () => {
  const steps = [callStep(HOST, json({ token: range(201).map(String) }))];
  const { workflow_id } = await api.post('/workflows', { name: 'Many', steps });
  expectFailure(await api.request('GET', `/workflows/${workflow_id}/file`), 409, 'over 200');
});

test('with its secrets set, a download sends the very request that was typed', async () => {
  const job = await startJob('n\n1\n');
  const typed = { ...header('Authorization', 'Basic YTpi'), ...json({ pin: 1234 }) };
  const { data } = await download(callStep(`${job.destination.url}/?key=a%2Fb`, typed));
  job.write('workflow.json', JSON.stringify(data));
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining('ROWGATE_SECRET_MY_CRM_KEY') });

  const secrets = { KEY: 'a/b', AUTHORIZATION: 'YTpi', PIN: '1234' };
  for (const [name, value] of Object.entries(secrets)) job.env[`ROWGATE_SECRET_MY_CRM_${name}`] = value;
  expect((await job.run()).code).toBe(0);
  expect(job.destination.calls).toMatchObject([
    { url: '/?key=a%2Fb', headers: { authorization: 'Basic YTpi' }, body: '{"pin":1234}' },
  ]);
});
