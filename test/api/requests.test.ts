import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Store } from '../../src/store/store';
import type { Sheet } from '../support/api';
import { expectFailure } from '../support/problems';
import { freshNamespace, startRedis } from '../support/redis';
import { API_KEY, limiterStep, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

let server: Awaited<ReturnType<typeof startTestServer>>;
let sheet: Sheet;
beforeAll(async () => {
  server = await startTestServer();
  const steps = [limiterStep({ requests: '1' }), { action_id: 'filter' }];
  sheet = await server.api.build({ columns: [{ name: 'n', type: 'json' }], steps });
});

/** Sends these very bytes, with no Content-Type unless `headers` has one. */
async function raw(method: string, path: string, body?: string | Buffer, headers: Record<string, string> = {}) {
  const response = await fetch(`${server.url}/api/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${API_KEY}`, ...headers },
    body: body === undefined ? undefined : Buffer.from(body),
  });
  return { status: response.status, headers: response.headers, body: JSON.parse(await response.text()) };
}

const nested = (levels: number) => '['.repeat(levels) + ']'.repeat(levels);
const rowCount = async () => (await sheet.get('/summary')).total_count;

test.each(['', 'Bearer', 'Bearer wrong', `Bearer ${API_KEY}x`, `Basic ${API_KEY}`, API_KEY])(
  'the Authorization %j is a 401, before the path or the body is looked at',
  async (authorization) => {
    for (const path of ['/workflows', '/nowhere']) {
      const answer = await raw('POST', path, '{', { authorization });
      expectFailure(answer, 401, 'Authorization: Bearer');
      expect(answer.body.error).toBe('Unauthorized');
      expect(answer.headers.get('www-authenticate')).toBe('Bearer');
    }
  },
);

test('a success has a status and data alone, with or without a trailing slash', async () => {
  const { body } = await raw('GET', `${sheet.path}/inputs`);
  expect(body).toStrictEqual({ status: 200, data: [{ name: 'n', type: 'json', reference: '{{input.n}}' }] });
  expect((await raw('GET', `${sheet.path}/inputs/`, undefined, { authorization: `bearer ${API_KEY}` })).body).toEqual(
    body,
  );
});

test.each([undefined, 'application/json; charset=utf-8', 'application/x-www-form-urlencoded', 'text/plain'])(
  'with the Content-Type %s, a body is read as JSON and may be empty',
  async (type) => {
    const headers: Record<string, string> = type ? { 'content-type': type } : {};
    const { body } = await raw('POST', '/workflows', '\ufeff{"name": "Zoë"}\r\n', headers);
    expect(body.data.name).toBe('Zoë');
    expect((await raw('POST', `${sheet.path}/stop`, undefined, headers)).status).toBe(200);
    expect((await raw('DELETE', `/workflows/${body.data.workflow_id}`, undefined, headers)).status).toBe(200);
  },
);

test.each(['{', '{"rows": [{"n": 1},]}', "{'rows': []}", 'rows=1', Buffer.from('{"rows": [{"n": "é"}]}', 'latin1')])(
  'malformed JSON %# is a 400',
  async (body) => {
    expect(expectFailure(await raw('POST', `${sheet.path}/rows`, body), 400, 'JSON')).toEqual(['body:invalid_json']);
  },
);

test('a wrong path or id is a 404 that names it', async () => {
  const other = randomUUID();
  const cases = [
    ['GET', '/nowhere', '/nowhere'],
    ['PUT', '/workflows', 'PUT'],
    ['GET', `/workflows/${other}`, other],
    ['DELETE', '/workflows/__proto__', '__proto__'],
    ['GET', '/workflows/a%00%22%F0%9F%98%80', '😀'],
    ['GET', `/workflows/${sheet.id}/sheets/${other}/inputs`, other],
    ['GET', `${sheet.path}/actions/constructor`, 'constructor'],
    ['PATCH', `${sheet.path}/actions/rate_limiter_2`, 'rate_limiter_2'],
    ['POST', `${sheet.path}/actions/filter_1/pause`, 'not a limiter'],
    ['DELETE', `${sheet.path}/inputs/nope`, 'nope'],
  ];
  for (const [method, path, words] of cases) expectFailure(await raw(method, path), 404, words);
  expectFailure(await raw('GET', '/workflows/%zz'), 400);
});

test.each([
  ['/rows', { rows: 1, run_after_add: 'some', x: 1 }, ['rows', 'run_after_add', 'x:unknown_field']],
  ['/rows', [{ n: 1 }], ['body']],
  ['/rows', null, ['body']],
  ['/rows', undefined, ['rows']],
  ['/rows/list', { page_no: 0, page_size: 201, row_ids: ['1'] }, ['page_no', 'page_size', 'row_ids']],
  ['/rows/list', { page_no: '1', page_size: 1.5 }, ['page_no', 'page_size']],
  ['/rows/list', { status_filters: [{ action_instance_id: 'filter_1', is: ['done'] }] }, ['status_filters']],
  ['/rows/list', { status_filters: [{ action_instance_id: 'filter_9', is: ['failed'] }] }, ['status_filters']],
  ['/rows/delete', {}, ['row_ids']],
  ['/run', {}, ['row_ids']],
  ['/run', { first_10: false }, ['row_ids']],
  ['/run', { first_10: true, row_ids: [] }, ['row_ids']],
  ['/run-all', { rerun: 'false' }, ['rerun']],
  ['/inputs', { inputs: [] }, ['body']],
  ['/inputs', [{ name: ' ', type: 'date' }, { name: 'a' }], ['name', 'type', 'type']],
  ['/actions/add', { action_id: 'constructor', after: 'nothing_1' }, ['action_id', 'after']],
])('POST %s with %j gives every problem at once', async (path, body, fields) => {
  const answer = await sheet.request('POST', path, body);
  expect(expectFailure(answer, 400)).toEqual(fields.map((f) => (f.includes(':') ? f : `${f}:invalid_value`)));
  expect(answer.body.error).toBe('Bad Request');
});

test.each([
  ['1,001 rows', () => JSON.stringify({ rows: numberedRows(1001) }), 'at most 1000'],
  [
    'a row over 256 KiB',
    () => JSON.stringify({ rows: [{ n: 1 }, { n: 'é'.repeat(131_072) }] }),
    'rows[1] is 262152 bytes',
  ],
  ['a row 33 levels deep', () => `{"rows": [{"n": 1}, {"n": ${nested(32)}}]}`, 'rows[1] is nested more than 32'],
  ['a body 200,000 levels deep', () => `{"rows": [{"n": ${nested(200_000)}}]}`, 'nested more than 40'],
  ['a body of two million values', () => `{"rows": [${'{},'.repeat(1e6)}{}]}`, 'more than 600000 values'],
  ['a body with 101 keys', () => JSON.stringify({ rows: [{}], ...range(100) }), 'more than 100 keys'],
])('%s is refused whole', async (_, body, words) => {
  const before = await rowCount();
  const errors = expectFailure(await raw('POST', `${sheet.path}/rows`, body()), 400, words);
  expect(errors).toEqual([expect.stringMatching(/:too_large$/)]);
  expect(await rowCount()).toBe(before);
});

test('rows at the limits are stored whole', async () => {
  const rows = [{ n: 'x'.repeat(262_144 - '{"n":""}'.length) }, { n: JSON.parse(nested(31)) }];
  const row_ids = await sheet.addRows([...rows, ...numberedRows(998)], 'none');
  expect((await sheet.post('/rows/list', { row_ids, page_size: 2 })).rows.map((row: any) => row.inputs)).toEqual(rows);
});

test('1,000 rows of 500 inputs fit in one body, and brackets in text are not nesting', async () => {
  const columns = range(500).map(String);
  const wide = await server.api.build({ columns, steps: [] });
  const row = { ...columns.map(() => ''), 0: '\\', 1: `"${'[{'.repeat(50)}` };

  expect(
    await wide.addRows(
      range(1000).map(() => row),
      'none',
    ),
  ).toHaveLength(1000);
  expect((await wide.post('/rows/list', { page_size: 1 })).rows[0].inputs).toEqual(row);
});

test('an option in the query is refused, not ignored', async () => {
  const answer = await sheet.request('POST', '/run-all?first_10=true');
  expect(expectFailure(answer, 400, 'in the query')).toEqual(['first_10:unknown_field']);
});

test('a body over its size is a 413 that states the size', async () => {
  const before = await rowCount();
  const rows = range(41).map(() => ({ n: 'x'.repeat(256_000) }));
  expectFailure(await sheet.request('POST', '/rows', { rows }), 413, '10485760 bytes');
  expectFailure(await server.api.request('POST', '/forecast', { name: 'x'.repeat(2 ** 20) }), 413, '1048576 bytes');
  expect(await rowCount()).toBe(before);
});

test('a flood of problems gives a short answer', async () => {
  const { body } = await sheet.request('POST', '/rows/delete', { row_ids: range(10_000) });
  const forecast = await server.api.request('POST', '/forecast', { inputs: {}, arrivals: range(10_000) });
  expect([body.errors.length, forecast.body.errors.length]).toEqual([100, 100]);
});

test('/healthz needs no key, and follows Redis, as the API does', async () => {
  const redis = await startRedis();
  const { url, api } = await startTestServer(
    new Store({ connection: redis.url, namespace: freshNamespace() }, 'workflows'),
  );
  const health = async () => (await fetch(`${url}/healthz`)).status;
  expect(await health()).toBe(200);

  await redis.kill();
  expect(await health()).toBe(503);
  expectFailure(await api.request('GET', '/workflows'), 503, 'Redis');

  await redis.start();
  await until(async () => (await health()) === 200, '/healthz to recover');
});

test('a stop does not wait for a connection that has sent nothing', async () => {
  const { url, api, close } = await startTestServer();
  const unused = connect(Number(new URL(url).port), '127.0.0.1');
  await once(unused, 'connect');
  await api.get('/workflows');

  await Promise.all([close(), once(unused, 'close')]);
  expect(unused.bytesRead).toBe(0);
}, 8000);
