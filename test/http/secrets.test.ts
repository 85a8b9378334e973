import { Secrets } from '../../actions/http_api_call/secrets';
import { Store } from '../../src/store/store';
import { startDestination, type Script } from '../support/destination';
import { freshStore, redisClient } from '../support/redis';
import { callStep, limiterStep, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { callWith, FASTEST, pairs, setSecret } from './support';

/** No escaping changes the letters at its ends, so any spelling of it can be found by them. */
const SECRET = `Kq7Zx +/="'&<é\\Wv9Yj`;
const TRACE = /Kq7Zx|Wv9Yj/i;
const token = '{{secret.TOKEN}}';

const everywhere = (url: string) =>
  callStep(`${url}/${token}?a=${token}`, {
    query_params: pairs({ b: token }),
    headers: pairs({ Authorization: `Bearer ${token}` }),
    body: pairs({ token }),
  });

test.each([200, 400])('a secret that a %i reply echoes reaches neither Redis, the API nor the log', async (status) => {
  setSecret('TOKEN', SECRET);
  const redis = redisClient();
  const monitor = await redis.monitor();
  const commands: string[] = [];
  monitor.on('monitor', (_, args) => commands.push(args.join(' ')));
  try {
    const { url, calls } = await startDestination(({ url, headers, body }) => ({
      status,
      body: { [SECRET]: [SECRET], url, auth: headers.authorization, body },
    }));
    const { api, logs } = await startTestServer(new Store(freshStore(), 'workflows'));
    const sheet = await api.build({ columns: ['n'], steps: [limiterStep(FASTEST), everywhere(url)] });
    await sheet.addRows([{ n: '1' }]);
    const rows = await sheet.finished();
    const shown = [rows, logs, await sheet.get('/actions/graph'), await sheet.steps[1].get('/outputs')];
    await until(() => commands.some((command) => command.includes('[secret]')), 'the cell to be seen on its way');

    expect(calls[0].json).toEqual({ token: SECRET });
    expect(JSON.stringify(rows)).toContain('Bearer [secret]');
    expect(JSON.stringify(shown)).not.toMatch(TRACE);
    expect(commands.filter((command) => TRACE.test(command))).toEqual([]);
  } finally {
    monitor.disconnect();
  }
});

const escaped = (escape: (code: number) => string) => SECRET.replace(/\W/g, (sign) => escape(sign.charCodeAt(0)));

test.each([
  ['a form', new URLSearchParams({ a: SECRET }).toString().slice(2)],
  ['lower-case percent escapes', encodeURIComponent(SECRET).replace(/%../g, (hex) => hex.toLowerCase())],
  ['\\u escapes', escaped((code) => `\\u${code.toString(16).padStart(4, '0')}`)],
  ['JSON with escaped slashes', JSON.stringify(SECRET).slice(1, -1).replace('/', '\\/')],
  ['a URL inside a URL', encodeURIComponent(encodeURIComponent(SECRET))],
  ['a form inside a URL', encodeURIComponent(new URLSearchParams({ a: SECRET }).toString().slice(2))],
  ['base64', Buffer.from(SECRET).toString('base64')],
  ['base64 for URLs', Buffer.from(SECRET).toString('base64url')],
  ['HTML', SECRET.replace('&', '&amp;').replace('<', '&lt;').replace('"', '&quot;').replace("'", '&#39;')],
])('a secret is hidden when an error spells it as in %s', async (_, spelling) => {
  setSecret('TOKEN', SECRET);
  const { url } = await startDestination(() => ({ status: 400, body: `bad key ${spelling}!` }));
  const [cell] = await callWith({ endpoint: url, body: pairs({ token }) });

  expect(cell.error).toMatch(/bad key \[secret\]!$/);
});

test.each(['', 'a', 'ab'])('a long secret is hidden inside the base64 of a text that starts with "%s"', (start) => {
  const secrets = new Secrets();
  const secret = Array.from({ length: 200 }, (_, index) => `Kq7Zx-${index}_>?~Wv9Yj`).join('.');
  secrets.add(secret);
  const hidden = secrets.hideIn(Buffer.from(`${start}${secret}, and on`).toString('base64'));
  expect(hidden).toMatch(/^.{0,3}\[secret\].{9,14}$/);
});

test("a later step's reply does not bring back an earlier step's secret", async () => {
  setSecret('TOKEN', SECRET);
  setSecret('OF_ANOTHER_WORKFLOW', 'east');
  const [{ api }, { url }] = await Promise.all([
    startTestServer(),
    startDestination(() => ({ body: { key: SECRET, region: 'east' } })),
  ]);
  const sheet = await api.build({ columns: ['n'], steps: [everywhere(url), callStep(url)] });
  await sheet.addRows([{ n: '1' }]);

  expect((await sheet.finished())[0].cells.http_api_call_2.outputs).toEqual({ key: '[secret]', region: 'east' });
});

type Case = [string, (url: string) => string, (url: string) => object, Script];

test.each<Case>([
  [
    'the path of a secret URL',
    (url) => `${url}/hooks/Kq7Zx0123456789`,
    () => ({ endpoint: token }),
    (call) => ({ status: 404, body: `echo ${call.url}` }),
  ],
  [
    'the token of a whole Authorization header',
    () => 'Bearer Kq7Zx0123456789',
    (endpoint) => ({ endpoint, headers: pairs({ Authorization: token }) }),
    (call) => ({ status: 401, body: `echo ${call.headers.authorization?.slice('Bearer '.length)}` }),
  ],
  [
    'a login as Basic authentication spells it',
    () => SECRET,
    (url) => ({ endpoint: url.replace('//', `//ada:${token}@`) }),
    (call) => ({ status: 401, body: `echo ${call.headers.authorization?.slice('Basic '.length)}` }),
  ],
])('%s is hidden too', async (_, secret, inputs, script) => {
  const { url } = await startDestination(script);
  setSecret('TOKEN', secret(url));
  const [cell] = await callWith(inputs(url));

  expect(cell.error).toMatch(/echo \[secret\]$/);
});

test('a secret of digits is hidden in a number, and one at the end of the quoted start is not cut in half', async () => {
  setSecret('TOKEN', '90817263');
  const { url, replyWith } = await startDestination(() => ({ body: { pin: 90817263, other: 5 } }));
  const inputs = { endpoint: url, body: pairs({ token }) };
  expect((await callWith(inputs))[0].outputs).toEqual({ pin: '[secret]', other: 5 });

  replyWith(() => ({ status: 400, body: `${'x'.repeat(296)}90817263` }));
  expect((await callWith(inputs))[0].error).toMatch(/x\[sec$/);
});

test('an unset secret fails the cell by name, and is read afresh when the row is run again', async () => {
  const [{ api }, { url, calls }] = await Promise.all([startTestServer(), startDestination()]);
  const step = callStep(url, { headers: pairs({ Authorization: token }) });
  const sheet = await api.build({ columns: ['n'], steps: [step] });
  await sheet.addRows([{ n: '1' }]);
  expect((await sheet.finished())[0].cells.http_api_call_1.error).toContain('ROWGATE_SECRET_TOKEN');
  expect(calls).toEqual([]);

  setSecret('TOKEN', 'set-later\n');
  await sheet.post('/run-failed');
  expect((await sheet.finished())[0].row_status).toBe('complete');
  expect(calls.map((call) => call.headers.authorization)).toEqual(['set-later']);
});

test.each([
  ['https://ada:{{secret.TOKEN}}@api.example.com/{{input.n}}', 'https://ada:{{secret.TOKEN}}@api.example.com/a%20b'],
  ['{{secret.BASE}}/v1/{{secret.TOKEN}}', '{{secret.BASE}}/v1/{{secret.TOKEN}}'],
  ['{{secret.BASE}}', '{{secret.BASE}}'],
  ['https://{{secret.HOST}}:{{secret.PORT}}/a', 'https://{{secret.HOST}}:{{secret.PORT}}/a'],
])('a preview of %s shows secrets as references, set or not', async (endpoint, url) => {
  setSecret('TOKEN', SECRET);
  const { api } = await startTestServer();
  const inputs = {
    headers: pairs({ 'X-Key': token }),
    body: pairs({ token, base: '{{secret.BASE}}', n: '{{input.n}}' }),
  };
  const sheet = await api.build({ columns: ['n'], steps: [callStep(endpoint, inputs)] });
  const [row_id] = await sheet.addRows([{ n: 'a b' }], 'none');

  expect(await sheet.steps[0].post('/preview', { row_id })).toEqual({
    method: 'POST',
    url,
    headers: {
      'User-Agent': 'rowgate',
      Accept: expect.any(String),
      'Content-Type': 'application/json',
      'Idempotency-Key': expect.any(String),
      'X-Key': token,
      ...(endpoint.includes('ada:') && { Authorization: 'Basic <ada:{{secret.TOKEN}} in Base64>' }),
    },
    body: '{"token":"{{secret.TOKEN}}","base":"{{secret.BASE}}","n":"a b"}',
  });
});

test('the values inside a secret that is sent as JSON are hidden too', async () => {
  setSecret('LOGIN', '{"kind": "user", "keys": [{"password": "correct horse battery"}]}');
  const { url, calls } = await startDestination(({ json }) => ({ body: json }));
  const [cell] = await callWith({ endpoint: url, body: pairs({ login: '{{secret.LOGIN | json}}' }) });

  expect(calls[0].json.login.keys).toEqual([{ password: 'correct horse battery' }]);
  expect(cell.outputs).toEqual({ login: { kind: 'user', keys: [{ password: '[secret]' }] } });
});

test('a secret of 40,000 characters is hidden, and does not fail the call', async () => {
  setSecret('BUNDLE', Array.from({ length: 5000 }, (_, index) => `k${index}`.padEnd(8, 'z')).join(''));
  const { url } = await startDestination(({ json }) => ({ body: json }));
  const [cell] = await callWith({ endpoint: url, body: pairs({ bundle: '{{secret.BUNDLE}}' }) });

  expect(cell).toMatchObject({ status: 'complete', outputs: { bundle: expect.stringMatching(/^(\[secret\])+$/) } });
});
