import { randomUUID } from 'node:crypto';
import { startDestination } from '../support/destination';
import { expectFailure } from '../support/problems';
import { callStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

async function send(url: string, body: unknown, headers: Record<string, string> = {}) {
  const isRaw = typeof body === 'string' || body instanceof FormData || body instanceof URLSearchParams;
  const response = await fetch(url, { method: 'POST', headers, body: isRaw ? body : JSON.stringify(body) });
  return { status: response.status, headers: response.headers, body: (await response.json()) as any };
}

async function withIntake(columns: any[] = [N_COLUMN], steps: any[] = []) {
  const server = await startTestServer();
  const sheet = await server.api.build({ columns, steps });
  const workflow = `/workflows/${sheet.id}`;
  const { intake_url: address } = await server.api.put(`${workflow}/intake`);
  const post = (body: unknown, headers?: Record<string, string>) => send(address, body, headers);
  const inputs = async () => (await sheet.rows()).map((row) => row.inputs);
  return { ...server, sheet, workflow, address, post, inputs };
}

test('an object, a list and both kinds of form are added and run, with no API key', async () => {
  const destination = await startDestination();
  const { post, sheet } = await withIntake([N_COLUMN], [callStep(destination.url)]);
  const multipart = new FormData();
  multipart.set('N', '5');
  multipart.set('cv', new Blob([new Uint8Array([255, 254])]), 'cv.pdf');

  const answers = [
    await post({ n: 0, utm_source: 'ad' }, { 'content-type': 'application/json' }),
    await post([
      { n: 1, a: 1 },
      { n: 2, a: 1, b: 'x'.repeat(300_000) },
    ]),
    await post(' {"n": 3}', FORM),
    await post(new URLSearchParams('n=4&__proto__=x')),
    await post(multipart),
  ];

  expect(answers.map(({ body }) => body.data)).toEqual([
    { rows_received: 1, ignored: ['utm_source'] },
    { rows_received: 2, ignored: ['a', 'b'] },
    { rows_received: 1, ignored: [] },
    { rows_received: 1, ignored: ['__proto__'] },
    { rows_received: 1, ignored: ['cv'] },
  ]);
  await sheet.finished();
  expect(destination.calls.map(({ json }) => json.n).sort()).toEqual(range(6));
});

test("a form's text arrives as typed, and a repeated field as a list", async () => {
  const { post, inputs } = await withIntake(['Full name', { name: 'topics', type: 'json' }]);
  await post('full+name=Zo%C3%AB+%26+co&topics%5B%5D=a&topics%5B%5D=b', FORM);
  expect(await inputs()).toEqual([{ 'Full name': 'Zoë & co', topics: ['a', 'b'] }]);
});

test.each<[string, unknown, string, Record<string, string>?]>([
  ['one bad row', [{ n: 1 }, { n: 'many' }], 'Row 2: n must be a number; got "many"'],
  ['a row with no input', [{ n: 1 }, { m: 2 }], 'Row 2: None of its fields is an input; got ["m"]'],
  ['a row that is no object', [{ n: 1 }, 7], 'Row 2: row must be an object'],
  ['a long id', '{"n": 12345678901234567890123}', 'quoted'],
  ['101 rows', numberedRows(101), 'at most 100'],
  ['no body', '', 'a JSON object, a list of them, or a form'],
  ['broken JSON', '{"n": ', 'not valid JSON', FORM],
  ['a form in Latin-1', 'n=1&name=Zo%EB', 'UTF-8', FORM],
  ['a form of too many fields', 'n=1&'.repeat(2001), 'more than 2000 fields', FORM],
  ['a broken form', 'n=1', 'cannot be read', { 'content-type': 'multipart/form-data; boundary=x' }],
])('%s is a 400 that adds nothing', async (_, body, message, headers = {}) => {
  const { post, inputs } = await withIntake();
  expectFailure(await post(body, headers), 400, message);
  expect(await inputs()).toEqual([]);
});

test('100 rows are taken, and more than 1 MiB is a 413', async () => {
  const { post, inputs } = await withIntake();
  expectFailure(await post({ n: 1, pad: 'x'.repeat(1024 * 1024) }), 413);
  await post(numberedRows(100));
  expect(await inputs()).toEqual(numberedRows(100));
});

test('a duplicate gets the answer of a new row', async () => {
  const { post, inputs } = await withIntake([{ ...N_COLUMN, unique: true }]);
  const [first, second] = [await post({ n: 1 }), await post({ n: 1 })];
  expect([second.status, second.body]).toEqual([200, first.body]);
  expect(await inputs()).toEqual([{ n: 1 }]);
});

test("an Idempotency-Key adds once, though the inputs change, and is apart from the API's keys", async () => {
  const { post, sheet, inputs } = await withIntake();
  const key = { 'idempotency-key': 'k' };
  await sheet.request('POST', '/rows', { rows: [{ n: 0 }] }, key);
  expectFailure(await post({ n: 'many' }, key), 400);
  const twins = await Promise.all(range(3).map(() => post({ n: 1, m: 2 }, key)));
  await sheet.post('/inputs', [{ name: 'm', type: 'email' }]);

  expect([...twins, await post({ n: 1, m: 2 }, key)].map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  expectFailure(await post({ n: 2 }, key), 409, 'another body');
  expect((await inputs()).map(({ n }) => n)).toEqual([0, 1]);
});

test('an address works until it is replaced or ended, and its token opens nothing else', async () => {
  const { url, api, workflow, sheet, address, post, logs } = await withIntake();
  const token = address.split('/').at(-1);
  const other = await api.build({ columns: [N_COLUMN], steps: [] });
  expect(token).toMatch(/^[\w-]{32}$/);
  expect((await api.get(workflow)).intake_url).toBe(address);
  expect((await api.get(`/workflows/${other.id}`)).intake_url).toBeNull();
  expect((await api.request('GET', workflow, undefined, { authorization: `Bearer ${token}` })).status).toBe(401);
  expect((await fetch(address)).status).toBe(404);
  const refused = [
    await send(`${url}/intake/${other.id}/${token}`, { n: 1 }),
    await send(`${url}/intake/${randomUUID()}/${token}`, { n: 1 }),
  ];

  const { intake_url: next } = await api.put(`${workflow}/intake`);
  refused.push(await post({ n: 1 }));
  expect((await send(next, { n: 2 })).status).toBe(200);
  await api.delete(`${workflow}/intake`);
  refused.push(await send(next, { n: 3 }));

  for (const answer of refused) expect([answer.status, answer.body]).toEqual([404, refused[0].body]);
  expect((await api.get(workflow)).intake_url).toBeNull();
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual([{ n: 2 }]);
  expect(JSON.stringify(logs)).not.toContain(token);
});

test('a row that arrives while a step is being added waits for it', async () => {
  const destination = await startDestination();
  const { post, sheet } = await withIntake([N_COLUMN], [{ action_id: 'http_api_call' }]);
  await post({ n: 1 });
  await until(async () => (await sheet.rows())[0].cells.http_api_call_1.waiting_for === 'not_configured', 'the wait');
  await sheet.steps[0].configure(callStep(destination.url).inputs);
  expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
});

test('the 101st request of a second is a 429, and wrong tokens use up none of the 100', async () => {
  const { post, address, inputs } = await withIntake();
  let now = performance.now();
  const stillClock = jest.spyOn(performance, 'now').mockImplementation(() => now);
  try {
    for (const n of range(3)) expectFailure(await send(`${address}x`, { n }), 404);
    const answers = await Promise.all(range(103).map((n) => post({ n })));
    const refused = answers.filter(({ status }) => status !== 200);
    expect(refused.map(({ status, headers }) => [status, headers.get('retry-after')])).toEqual(
      Array(3).fill([429, '1']),
    );
    now += 1001;
    expect((await post({ n: 0 })).status).toBe(200);
  } finally {
    stillClock.mockRestore();
  }
  expect(await inputs()).toHaveLength(101);
});

test('a page on another site may post JSON and read the answer, and OpenAPI describes the address', async () => {
  const { url, address, post } = await withIntake();
  const preflight = await fetch(address, { method: 'OPTIONS' });
  expect([preflight.status, preflight.headers.get('access-control-allow-headers')]).toEqual([
    204,
    'Content-Type, Idempotency-Key',
  ]);
  for (const { headers } of [preflight, await post({ n: 1 }), await post({ n: 'many' })]) {
    expect(headers.get('access-control-allow-origin')).toBe('*');
  }
  const { paths }: any = await (await fetch(`${url}/openapi.json`)).json();
  const { security, requestBody } = paths['/intake/{workflow_id}/{token}'].post;
  expect([security, Object.keys(requestBody.content).length]).toEqual([undefined, 3]);
});
