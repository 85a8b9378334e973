import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { connect, createServer as createTcpServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { RequestBodies } from '../../src/api/proxy/request-bodies';
import { beatMsOf } from '../../src/gate/turn/turn-loop';
import { TIMINGS } from '../../src/timing/timings';
import { expectAtMost } from '../support/arrivals';
import { onCleanup } from '../support/cleanup';
import { startDestination, type Script } from '../support/destination';
import { spawnProgram } from '../support/process';
import { freshNamespace, freshStore, redisClient, startRedis, watchScripts } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { errorOf, perSecond, startLimitProxy } from './support';

/** Sends the path as it is, which `fetch` would not. */
function send(
  base: string,
  path = '',
  options: { method?: string; headers?: OutgoingHttpHeaders; body?: string } = {},
) {
  return new Promise<IncomingMessage>((resolve, reject) => {
    request(base, { ...options, path: new URL(base).pathname + path, agent: false }, resolve)
      .on('error', reject)
      .end(options.body);
  }).then(async (reply) => ({ status: reply.statusCode, headers: reply.headers, body: await text(reply) }));
}

const ownAnswer = (status: number, code: string) => ({ status, headers: { 'rowgate-error': code } });

async function setUp(script?: Script, settings: any = perSecond(200), store = freshStore()) {
  const destination = await startDestination(script);
  return { destination, ...(await startLimitProxy({ ...settings, upstream: `${destination.url}/v1/` }, store)) };
}

/** For an upstream that does what `startDestination` cannot. */
async function setUpWith(upstream: Server) {
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  upstream.on('connection', (socket) => onCleanup(() => socket.destroy()));
  onCleanup(() => upstream.close());
  return startLimitProxy(perSecond(200, { upstream: `http://127.0.0.1:${(upstream.address() as AddressInfo).port}` }));
}

/** Writes the head of a POST, and leaves its body to the test. */
function startUpload(proxyUrl: string, bytes: number) {
  const { port, pathname } = new URL(proxyUrl);
  const socket = connect(Number(port), '127.0.0.1');
  onCleanup(() => socket.destroy());
  socket.write(`POST ${pathname} HTTP/1.1\r\nHost: rowgate\r\nContent-Length: ${bytes}\r\n\r\n`);
  return socket;
}

test('the method, path, headers and bytes pass as they are, but for those meant for the proxy', async () => {
  const { destination, proxyUrl } = await setUp();
  const headers = {
    authorization: 'Bearer theirs',
    'rowgate-lane': 'a',
    'rowgate-priority': 'high',
    referer: `${proxyUrl}/page`,
    connection: 'close, x-hop',
    'x-hop': '1',
    'transfer-encoding': 'chunked',
  };
  const paths = ["/a%2Fb/%zz/?q='x'&up=../..", '', '?q=1', '//host/x'];
  for (const path of paths) await send(proxyUrl, path, { method: 'DELETE', headers, body: '{not json' });
  expect(destination.calls.map(({ url }) => url)).toEqual([`/v1${paths[0]}`, '/v1/', '/v1/?q=1', '/v1//host/x']);
  expect(destination.calls[0]).toMatchObject({ method: 'DELETE', body: '{not json' });
  expect(destination.calls[0].headers).toEqual({
    authorization: 'Bearer theirs',
    host: new URL(destination.url).host,
    connection: 'keep-alive',
    'content-length': '9',
  });
});

test.each([2, 1_000_000])('headers beyond ASCII keep their bytes, before a body of %i', async (length) => {
  const value = Buffer.from('attachment; filename="é 表.pdf"').toString('latin1');
  const lines = `Content-Disposition: ${value}\r\nX-Name: ${value}\r\n`;
  const head = `HTTP/1.1 200 OK\r\nContent-Length: ${length}\r\n${lines}\r\n`;
  let seen = '';
  const upstream = createTcpServer((socket) =>
    socket.once('data', (bytes) => {
      seen = bytes.toString('latin1');
      socket.write(head + 'x'.repeat(length), 'latin1');
    }),
  );
  const { proxyUrl } = await setUpWith(upstream);
  const headers = { 'Content-Disposition': value, 'X-Name': value };
  const reply = await fetch(proxyUrl, { method: 'POST', headers, body: 'hi' });
  expect(seen).toContain(lines);
  expect(Object.keys(headers).map((name) => reply.headers.get(name))).toEqual([value, value]);
  expect(await reply.text()).toHaveLength(length);
});

test('no path leaves the upstream', async () => {
  const { destination, proxyUrl } = await setUp();
  for (const path of ['/..', '/a/../../b', '/%2e%2E/b', '/..%2fb', '/a\\..\\b', '/..;/b', '/%252e%252e/b', '/..?q']) {
    expect(await send(proxyUrl, path)).toMatchObject(ownAnswer(400, 'invalid_path'));
  }
  expect(destination.calls).toEqual([]);
});

test('a redirect is passed back, and no reply can run a script or pose as the proxy', async () => {
  const headers = { location: '/next', 'rowgate-error': 'closed', 'content-security-policy': 'script-src *' };
  const { destination, proxyUrl } = await setUp(() => ({ status: 302, headers, body: '<script></script>' }));
  const reply = await send(proxyUrl);
  expect(reply).toMatchObject({ status: 302, headers: { location: '/next' }, body: '<script></script>' });
  expect(reply.headers['content-security-policy']).toBe("script-src *, sandbox; default-src 'none'");
  expect([reply.headers['rowgate-error'], destination.calls.length]).toEqual([undefined, 1]);
});

test('addresses under the upstream are pointed at the proxy, and no others', async () => {
  const { destination, proxyUrl } = await setUp();
  const { url } = destination;
  const elsewhere = [
    `${url}/v10/a`,
    '/login',
    'https://other.test/v1/a',
    `//me:pw@${new URL(url).host}/v1/a`,
    'http://[',
  ];
  for (const [sent, seen] of [
    [`${url}/v1/items?page=2#top`, `${proxyUrl}/items?page=2#top`],
    ['/v1/caf\xc3\xa9', `${proxyUrl}/caf%C3%A9`],
    ['next', `${proxyUrl}/items/next`],
    ['?page=3', `${proxyUrl}/items/1?page=3`],
    ...elsewhere.map((address) => [address, address]),
  ]) {
    const headersFor = (to: string) => ({
      location: to,
      'content-location': to,
      link: `<${to}>; rel="next"; title="<${url}/v1/a>", <${to}>; rel=last`,
    });
    destination.replyWith(() => ({ status: 302, headers: headersFor(sent), body: Buffer.from('moved') }));
    expect((await send(proxyUrl, '/items/1')).headers).toMatchObject(headersFor(seen));
  }
});

test('Octokit pages through the proxy, so that every page is paced and counted', async () => {
  const rules = [
    { max: 20, per: 'second' },
    { max: 5000, per: 'day' },
  ];
  const { destination, proxyUrl, limit } = await setUp(undefined, { rules });
  destination.replyWith(({ url }) => {
    const page = Number(/page=(\d+)/.exec(url)?.[1] ?? 1);
    const link = `<${destination.url}/v1/repositories/7/issues?page=${page + 1}>; rel="next"`;
    return { headers: page < 25 ? { link } : {}, body: [{ number: page }] };
  });
  const program = `
    import { Octokit } from '@octokit/core';
    import { paginateRest } from '@octokit/plugin-paginate-rest';
    const octokit = new (Octokit.plugin(paginateRest))({ baseUrl: process.env.API_URL });
    console.log((await octokit.paginate('GET /repos/acme/app/issues')).map((issue) => issue.number).join());`;
  const options = { cwd: __dirname, env: { API_URL: proxyUrl } };
  const { stdout } = await spawnProgram(process.execPath, ['--input-type=module', '-e', program], options).exited;
  expect(stdout.trim()).toBe(Array.from({ length: 25 }, (_, index) => index + 1).join());
  expect((await limit.status()).used![1]).toBe(25);
  expectAtMost(destination.calls, 21);
});

test('the upstream is asked only for encodings that can be read', async () => {
  const { destination, proxyUrl } = await setUp();
  for (const accepted of ['gzip, deflate, br', 'zstd, br;q=0.9, *;q=0.1', 'zstd', 'gzip, *;q=0']) {
    await send(proxyUrl, '', { headers: { 'accept-encoding': accepted } });
  }
  const asked = destination.calls.map(({ headers }) => headers['accept-encoding']);
  expect(asked).toEqual(['gzip, deflate, br', 'br;q=0.9', 'identity', 'gzip, *;q=0']);
});

test('silence ends an upload, the wait for a reply, and a reply, and frees their places', async () => {
  useTimings({ proxySilenceMs: 400 });
  const { proxyUrl, limit } = await setUpWith(
    createServer(({ url }, reply) => void (url === '/half' && reply.writeHead(200).write('half'))),
  );
  const uploadOf = (bytes: number) => once(startUpload(proxyUrl, bytes), 'data').then(String);
  const [kept, streamed, unanswered, half] = await Promise.all([
    uploadOf(100),
    uploadOf(20_000_000),
    send(proxyUrl),
    errorOf(send(proxyUrl, '/half')),
  ]);
  expect(kept).toMatch(/^HTTP\/1.1 408 [^]*upload_stalled/);
  expect(streamed).toMatch(/^HTTP\/1.1 502 [^]*upstream_unanswered/);
  expect(unanswered).toMatchObject(ownAnswer(502, 'upstream_unanswered'));
  expect(half.code).toBe('ECONNRESET');
  await limit.untilStatus({ in_flight: 0 });
});

test('the token opens the proxy alone, is never logged, and dies with its upstream, for a waiting request too', async () => {
  const { destination, proxyUrl, api, url, limit, logs } = await setUp();
  const token = proxyUrl.split('/').at(-1)!;
  for (const wrong of [`${proxyUrl}x`, `${url}/proxy/other/${token}`, `${url}/proxy/api`]) {
    expect(await send(wrong)).toMatchObject(ownAnswer(404, 'not_found'));
  }
  expect((await send(`${url}/api/v1/workflows`, '', { headers: { authorization: `Bearer ${token}` } })).status).toBe(
    401,
  );

  await limit.pause();
  const waiting = send(proxyUrl);
  await limit.untilStatus({ waiting: 1 });
  const { proxy_url } = await api.put('/shared-limits/api', perSecond(200, { upstream: destination.url }));
  await limit.resume();
  for (const reply of [await waiting, await send(proxyUrl)]) expect(reply).toMatchObject(ownAnswer(404, 'not_found'));
  expect([(await send(proxy_url)).status, destination.calls.length]).toEqual([200, 1]);
  await destination.stop();
  expect((await send(proxy_url)).status).toBe(502);
  for (const secret of [token, proxy_url.split('/').at(-1)]) expect(JSON.stringify(logs)).not.toContain(secret);
  expect(await api.put('/shared-limits/api', perSecond(200))).not.toHaveProperty('proxy_url');
});

test("a reply's headers cannot change how a browser treats the rest of the server", async () => {
  const headers = { 'clear-site-data': '"*"', 'service-worker-allowed': '/', 'strict-transport-security': 'max-age=9' };
  const { proxyUrl } = await setUp(() => ({ headers }));
  expect(Object.keys((await send(proxyUrl)).headers).filter((name) => name in headers)).toEqual([]);
});

test('nothing of a request or its reply is stored or logged, not even for a long hold', async () => {
  const redis = await startRedis(['--rdbcompression', 'no']);
  const refusal = { status: 429, headers: { 'retry-after': '600', 'x-key': 'secret' }, body: { error: 'secret' } };
  const { proxyUrl, logs } = await setUp(() => refusal, undefined, { connection: redis.url, namespace: 'kept' });
  const sent = { method: 'POST', headers: { authorization: 'Bearer secret' }, body: 'secret' };
  expect(await send(proxyUrl, '/secret?key=secret', sent)).toMatchObject(ownAnswer(429, 'wait_too_long'));
  await until(() => logs.some(({ event }) => event === 'long_hold'), 'the warning');
  await redisClient(redis.url).save();

  const kept = readFileSync(join(redis.dir, 'dump.rdb'), 'latin1');
  expect(kept).toContain('HTTP 429');
  expect(kept + JSON.stringify(logs)).not.toContain('secret');
});

test('headers state the key, the cost and the longest wait', async () => {
  const { proxyUrl } = await setUp(undefined, { rules: [{ max: 100, per: 'hour', of: 'tokens' }], per_key: true });
  const sendWith = (cost: string, more = {}) => send(proxyUrl, '', { headers: { 'rowgate-cost': cost, ...more } });
  expect((await sendWith('tokens=100')).status).toBe(200);
  const late = await sendWith('tokens=100');
  expect(late).toMatchObject(ownAnswer(429, 'wait_too_long'));
  expect(Number(late.headers['retry-after']) / 3600).toBeCloseTo(1, 1);
  expect((await sendWith('tokens=100', { 'rowgate-lane': 'other' })).status).toBe(200);
  expect(await sendWith('')).toMatchObject(ownAnswer(400, 'missing_cost'));
  expect(await sendWith('tokens=101')).toMatchObject(ownAnswer(400, 'cost_too_high'));
  for (const bad of [{ 'rowgate-cost': 'tokens' }, { 'rowgate-max-wait': 'soon' }, { 'rowgate-priority': 'top' }]) {
    expect(await sendWith('tokens=1', bad)).toMatchObject(ownAnswer(400, 'invalid_value'));
  }
});

test.each([{}, { 'transfer-encoding': 'chunked' }])(
  'only a body of up to 10 MiB is sent again (%j)',
  async (headers) => {
    const refusal = { status: 429, headers: { 'retry-after-ms': '5' } };
    const { destination, proxyUrl } = await setUp((_, index) => (index < 2 ? refusal : {}));
    const most = 10 * 1024 * 1024;
    const sendBytes = (bytes: number) => send(proxyUrl, '', { method: 'POST', headers, body: 'x'.repeat(bytes) });
    expect([(await sendBytes(most + 200_000)).status, (await sendBytes(most)).status]).toEqual([429, 200]);
    expect(destination.calls.map(({ body }) => body.length)).toEqual([most + 200_000, most, most]);
  },
);

test('a caller that reads nothing until it has sent all gets a reply that came early', async () => {
  const { proxyUrl } = await setUpWith(createServer((_, reply) => reply.writeHead(401).end()));
  const body = Buffer.alloc(64 * 1024 * 1024);
  const socket = startUpload(proxyUrl, body.length);
  socket.write(body);
  await until(() => socket.writableLength === 0, 'the body to be taken');
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 401/);
});

test('a caller that hangs up half way through its body uses no slot, and is not logged', async () => {
  const { destination, proxyUrl, logs } = await setUp();
  await once(startUpload(proxyUrl, 100).end('half').resume(), 'close');
  expect([(await send(proxyUrl)).status, destination.calls.length]).toEqual([200, 1]);
  expect(JSON.stringify(logs)).not.toContain('proxied');
});

test('bodies are kept up to 256 MiB in all', async () => {
  const [bodies, bytes] = [new RequestBodies(), Buffer.alloc(8 * 1024 * 1024)];
  const keep = async () => {
    const { isWhole, release } = await bodies.keep(
      Object.assign(Readable.from([bytes]), { headers: { 'transfer-encoding': 'chunked' } }) as any,
      TIMINGS.proxySilenceMs,
    );
    if (!isWhole) release();
    return isWhole && release;
  };
  const kept: any[] = [];
  while (kept.length < 33) kept.push(await keep());
  expect(kept.indexOf(false)).toBe(32);
  kept[0]();
  expect(await keep()).not.toBe(false);
});

/** Writes the requests at once, on one connection. */
function sendBurst(proxyUrl: string, count: number) {
  const { port, pathname } = new URL(proxyUrl);
  const socket = connect(Number(port), '127.0.0.1');
  onCleanup(() => socket.destroy());
  socket.write(`GET ${pathname} HTTP/1.1\r\nHost: rowgate\r\n\r\n`.repeat(count));
  return socket;
}

test('past 10,000 waiting requests the answer is a 429, until their caller hangs up', async () => {
  const { destination, proxyUrl, limit } = await setUp();
  await limit.pause();
  const socket = sendBurst(proxyUrl, 10_000);
  await limit.untilStatus({ waiting: 10_000 });
  expect(await send(proxyUrl)).toMatchObject(ownAnswer(429, 'too_many_waiting'));
  socket.destroy();
  await limit.untilStatus({ waiting: 0 });
  await limit.resume();
  expect([(await send(proxyUrl)).status, destination.calls.length]).toEqual([200, 1]);
});

test('a burst of requests costs Redis a few scripts, not one each', async () => {
  const redis = await startRedis();
  const { proxyUrl, limit } = await setUp(undefined, undefined, { connection: redis.url, namespace: 'burst' });
  await limit.pause();
  const turnsSoFar = await watchScripts(redis.url, 'caller.turn');
  sendBurst(proxyUrl, 3000);
  await limit.untilStatus({ waiting: 3000 });

  const turns = await turnsSoFar();
  // While calls wait there is also a turn at every heartbeat, so a slow machine has more of those.
  const heartbeats = Math.floor((turns.at(-1)!.atMs - turns[0].atMs) / beatMsOf(TIMINGS.leaseMs));
  expect(turns.length - heartbeats).toBeLessThanOrEqual(10);
});

describe('with Redis away', () => {
  async function setUpOnOwnRedis() {
    const redis = await startRedis();
    const proxy = await setUp(undefined, undefined, { connection: redis.url, namespace: freshNamespace() });
    await send(proxy.proxyUrl);
    return { redis, ...proxy };
  }
  const SOON = { headers: { 'rowgate-max-wait': '0.3' } };
  const TOO_LONG = { ...ownAnswer(429, 'wait_too_long'), body: expect.stringContaining('Redis') };

  test('nothing is sent, the answer at the deadline says why, and a token that may be new is not called wrong', async () => {
    const { redis, destination, proxyUrl } = await setUpOnOwnRedis();
    await redis.kill();
    const replies = [await send(proxyUrl, '', SOON), await send(`${proxyUrl}x`)];
    await redis.start();
    expect(replies).toMatchObject([TOO_LONG, ownAnswer(503, 'store_unavailable')]);
    expect(destination.calls).toHaveLength(1);
  });

  test('the deadline does not wait for a silent connection to time out', async () => {
    useTimings({ redisTimeoutMs: 600_000 });
    const { redis, proxyUrl } = await setUpOnOwnRedis();
    redis.signal('SIGSTOP');
    onCleanup(() => redis.signal('SIGCONT'));
    expect(await send(proxyUrl, '', SOON)).toMatchObject(TOO_LONG);
  });
});

test('a server that stops turns the waiting requests away, and finishes those under way', async () => {
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const { proxyUrl, limit, close } = await setUp(() => answered, perSecond(200, { max_in_flight: 1 }));
  const underWay = send(proxyUrl);
  await limit.untilStatus({ in_flight: 1 });
  const waiting = send(proxyUrl);
  await limit.untilStatus({ waiting: 1 });
  const closing = close();
  expect(await waiting).toMatchObject(ownAnswer(503, 'closed'));
  answer();
  expect((await underWay).status).toBe(200);
  await closing;
});

test('a stop ends releases at once, while a proxied call outlasts the wait for other requests', async () => {
  useTimings({ requestsAtCloseMs: 10 });
  let beginStop!: () => void;
  const stopBegan = new Promise<void>((resolve) => (beginStop = resolve));
  const slowly = () => stopBegan.then(() => ({ delayMs: 500 }));
  const { api, proxyUrl, destination, close } = await setUp(slowly);
  const other = await startDestination();
  const steps = [limiterStep({ requests: '25', per: 'second', max_in_flight: '1' }), callStep(other.url)];
  await (await api.build({ columns: [N_COLUMN], steps })).addRows(numberedRows(500));
  const underWay = send(proxyUrl, '', { method: 'POST', body: '{}' });
  await Promise.all([destination.received(1), other.received(1)]);

  const [callsBefore, closing] = [other.calls.length, close()];
  beginStop();
  expect(await underWay).toMatchObject({ status: 200, body: '{"ok":true}' });
  expect(await closing).toBe(true);
  expect(other.calls.length - callsBefore).toBeLessThanOrEqual(1);
});

test('a proxied call that never ends is cut off in the end, and the stop says so', async () => {
  useTimings({ proxiedAtCloseMs: 50 });
  const { proxyUrl, destination, logs, close } = await setUp(() => 'hang');
  const underWay = errorOf(send(proxyUrl));
  await destination.received(1);
  expect(await close()).toBe(false);
  expect(await underWay).toMatchObject({ code: 'ECONNRESET' });
  expect(logs).toContainEqual(expect.objectContaining({ calls: 1, msg: expect.stringContaining('cut off') }));
});
