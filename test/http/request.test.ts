import { startDestination } from '../support/destination';
import { callStep, limiterStep, startTestServer } from '../support/server';
import { callWith, FASTEST, pairs } from './support';

test.each(['GET', 'POST', 'PATCH', 'PUT', 'DELETE'])('%s goes out with its path, query and headers', async (method) => {
  const { url, calls } = await startDestination();
  const inputs = {
    method,
    endpoint: `${url}/companies/{{input.company_name}}?v=2`,
    query_params: [...pairs({ tag: 'a', 'full name': 'Ms {{input.name}}' }), ...pairs({ tag: 7 })],
    headers: pairs({ 'X-Name': '{{input.name}}', 'user-agent': 'mine' }),
  };
  const cells = await callWith(inputs, [{ 'Company Name': 'A&B Ltd', name: 'Ada' }]);

  expect(cells).toEqual([{ status: 'complete', outputs: { ok: true }, attempts: 1 }]);
  expect(calls).toMatchObject([
    {
      method,
      url: '/companies/A%26B%20Ltd?v=2&tag=a&full%20name=Ms%20Ada&tag=7',
      headers: { 'x-name': 'Ada', 'user-agent': 'mine' },
      body: '',
    },
  ]);
  expect(calls[0].headers['content-type']).toBeUndefined();
});

test('a JSON body resolves references at any depth, and a lone reference keeps its type', async () => {
  const { url, calls } = await startDestination();
  const columns = ['zip', { name: 'age', type: 'number' }, { name: 'user', type: 'json' }];
  const body = pairs({
    zip: '{{input.zip}}',
    age: '{{input.age}}',
    label: 'aged {{input.age}}',
    nested: { list: ['{{input.user.admin}}', { user: '{{input.user}}' }, '{{input.user.tags.1}}'] },
    typed: [1.5, false, null],
    missing: '{{input.user.nowhere}}',
  });
  const user = { admin: false, tags: ['a', 'é😀'] };
  await callWith({ endpoint: url, body }, [{ zip: '01234', age: 0, user }], columns);

  expect(calls[0].headers['content-type']).toBe('application/json');
  expect(calls[0].json).toEqual({
    zip: '01234',
    age: 0,
    label: 'aged 0',
    nested: { list: [false, { user }, 'é😀'] },
    typed: [1.5, false, null],
  });
});

test('a form body is URL-encoded, repeats names, and sends an object as JSON text', async () => {
  const { url, calls } = await startDestination();
  const body = [...pairs({ To: '{{input.phone}}', meta: { to: '{{input.phone}}' }, n: 1 }), ...pairs({ n: 2 })];
  await callWith({ endpoint: url, body, body_format: 'form' }, [{ phone: '+1 555&x=1' }]);

  expect(calls[0].headers['content-type']).toBe('application/x-www-form-urlencoded');
  expect([...new URLSearchParams(calls[0].body)]).toEqual([
    ['To', '+1 555&x=1'],
    ['meta', '{"to":"+1 555&x=1"}'],
    ['n', '1'],
    ['n', '2'],
  ]);
});

test.each([
  ['json', true, '{"zero":0,"inner":{"list":[""]},"row":{"kept":""}}'],
  ['json', false, '{"blank":"","zero":0,"inner":{"blank":"","list":[""]},"row":{"kept":""}}'],
  ['form', true, 'zero=0&inner={"list":[""]}&row={"kept":""}'],
])('a %s body with omit_empty %s', async (body_format, omit_empty, expected) => {
  const { url, calls } = await startDestination();
  const blank = '{{input.blank}}';
  const body = pairs({ blank, zero: 0, inner: { blank, list: [blank] }, row: '{{input.data}}' });
  const columns = ['blank', { name: 'data', type: 'json' }];
  await callWith({ endpoint: url, body, body_format, omit_empty }, [{ data: { kept: '' } }], columns);

  expect(decodeURIComponent(calls[0].body)).toBe(expected);
});

test('headers that would change how the body is framed are ignored', async () => {
  const { url, calls } = await startDestination();
  const headers = pairs({
    'Content-Length': '1',
    'Transfer-Encoding': 'chunked',
    Expect: '100-continue',
    Trailer: 'a',
  });
  const [cell] = await callWith({ endpoint: url, headers, body: pairs({ name: 'Zoë' }) });

  expect(cell.status).toBe('complete');
  expect(calls).toMatchObject([{ json: { name: 'Zoë' }, headers: { 'content-length': '15' } }]);
});

test.each([
  ['ada:{{input.password}}', 'ada:p@ss/w:rd'],
  ['ada:100%', 'ada:100%'],
])('the login %s in the endpoint becomes Basic authentication', async (login, expected) => {
  const { port, calls } = await startDestination();
  await callWith({ endpoint: `http://${login}@127.0.0.1:${port}/` }, [{ password: 'p@ss/w:rd' }]);

  expect(calls.map((call) => call.headers.authorization)).toEqual([`Basic ${btoa(expected)}`]);
});

test("a later call reads an earlier call's outputs and the limiter's", async () => {
  const [{ api }, { url, calls }] = await Promise.all([
    startTestServer(),
    startDestination(() => ({ body: { id: 7, owner: { name: 'a/b' }, '@odata.count': 3 } })),
  ]);
  const body = pairs({
    id: '{{http_api_call_1.id}}',
    count: '{{http_api_call_1.@odata.count}}',
    at: '{{rate_limiter_1.released_at}}',
  });
  const second = callStep(`${url}/{{http_api_call_1.owner.name}}`, { body });
  const sheet = await api.build({ columns: ['n'], steps: [limiterStep(FASTEST), callStep(url), second] });
  await sheet.addRows([{ n: '1' }]);

  const [{ cells }] = await sheet.finished();
  expect(calls[1]).toMatchObject({
    url: '/a%2Fb',
    json: { id: 7, count: 3, at: cells.rate_limiter_1.outputs?.released_at },
  });
});

test.each([
  ['method', 'HEAD'],
  ['endpoint', 'api.example.com/contacts'],
  ['endpoint', 'ftp://example.com/'],
  ['headers', pairs({ 'Bad Name': 'x' })],
  ['headers', { Authorization: 'x' }],
  ['body', [{ name: 'a' }]],
  ['body_format', 'xml'],
])('Configure Action refuses %s = %j and names the field', async (field, value) => {
  const { api } = await startTestServer();
  const sheet = await api.build({ steps: [{ action_id: 'http_api_call' }] });

  const answer = await sheet.steps[0].request('PATCH', '', { inputs: { [field]: value } });
  expect(answer.status).toBe(400);
  expect(answer.body.errors).toMatchObject([{ field, code: 'invalid_value' }]);
});
