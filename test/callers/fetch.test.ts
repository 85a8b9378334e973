import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { runInThisContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import OpenAI from 'openai';
import type { SharedLimitInput } from '../../src';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { when } from '../support/problems';
import { redisClient } from '../support/redis';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { COSTLY_REPLIES, COUNTING_TOKENS, errorOf, IN_AND_OUT, openLimit, perSecond, startLimitProxy } from './support';

const REFUSAL = { status: 429, headers: { 'retry-after-ms': '5' } };
const FAST = perSecond(200, { learn: false });

/** Sends the head of an event stream and one event, and leaves the rest to the test. */
async function startStream(headers = {}, first = () => 'data: first\n\n') {
  const replies: ServerResponse[] = [];
  const server = createServer((_, reply) => {
    reply.writeHead(200, { 'content-type': 'text/event-stream', ...headers }).write(first());
    replies.push(reply);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, replies };
}

/** Node keeps it on the true global object, which is not the one that a test sees. */
const standardDispatcher = () => runInThisContext('globalThis')[Symbol.for('undici.globalDispatcher.1')];

const WAYS = {
  async fetch(settings: SharedLimitInput, upstream: string) {
    const limit = openLimit(settings);
    const { fetch } = limit;
    return { limit, send: (init?: RequestInit) => fetch(`${upstream}/x`, init) };
  },
  async proxy(settings: SharedLimitInput, upstream: string) {
    const { limit, proxyUrl } = await startLimitProxy({ ...settings, upstream });
    return { limit, send: (init?: RequestInit) => fetch(`${proxyUrl}/x`, init) };
  },
};

describe.each(Object.entries(WAYS))('%s', (_, open) => {
  test('a refusal is not seen, in the status or in the body, and the same bytes are sent again', async () => {
    const inBody = { headers: REFUSAL.headers, body: { ok: false, error: 'ratelimited' } };
    const destination = await startDestination((_, index) => [REFUSAL, inBody, { status: 201, body: 'made' }][index]);
    const { send } = await open(FAST, destination.url);
    const reply = await send({ method: 'POST', body: 'héllo', headers: { authorization: 'Bearer k' } });
    expect([reply.status, await reply.text()]).toEqual([201, 'made']);
    const seen = destination.calls.map(({ body, headers }) => [body, headers.authorization, headers['content-length']]);
    expect(seen).toEqual(Array(3).fill(['héllo', 'Bearer k', '6']));
  });

  test('a reply rule turns a page into a refusal, and is not asked about a body that is too long', async () => {
    const pages = ['<p>Easy there</p>', 'Welcome', 'x'.repeat(100_000)];
    const destination = await startDestination((_, index) => ({ headers: REFUSAL.headers, body: pages[index] }));
    const reply_rules = [{ if: when('{{reply.text}}', 'does not contain', 'welcome'), then: 'slow_down' as const }];
    const { send } = await open({ ...FAST, reply_rules }, destination.url);
    expect([await (await send()).text(), await (await send()).text()]).toEqual(pages.slice(1));
    expect(destination.calls).toHaveLength(3);
  });

  test.each(COSTLY_REPLIES)('the paths of read_from are added, each by its last value, in %s', async (type, body) => {
    const destination = await startDestination(() => ({ headers: { 'content-type': type }, body }));
    const { limit, send } = await open({ rules: [...FAST.rules, IN_AND_OUT] }, destination.url);
    expect(await (await send()).text()).toBe(body);
    expect((await limit.untilStatus({ in_flight: 0 })).used![1]).toBe(130);
  });

  test('a refusal in XML, or as the first event of a stream that stays open, is not seen', async () => {
    const headers = { ...REFUSAL.headers, 'content-type': 'text/xml' };
    const inXml = { status: 400, headers, body: '<Error><Code>Throttling</Code></Error>' };
    const destination = await startDestination((_, index) => [inXml][index]);
    expect((await (await open(FAST, destination.url)).send()).status).toBe(200);

    const firsts = ['data: {"error":{"code":429}}\n\n', 'data: hello\n\n'];
    const stream = await startStream(REFUSAL.headers, () => firsts.shift()!);
    const reader = (await (await open(FAST, stream.url)).send()).body!.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('data: hello\n\n');
    await reader.cancel();
  });

  test.each([
    ['a fault', { status: 500, body: { error: 'oops' } }, 1],
    ['no credit', { status: 429, body: { error: { code: 'insufficient_quota' } } }, 1],
    ['the twentieth refusal', { ...REFUSAL, body: { error: 'key sk-secret is too fast' } }, 20],
  ])('%s comes back untouched, and none of it is stored', async (_, scripted, calls) => {
    const destination = await startDestination(() => scripted);
    const { send, limit } = await open(FAST, destination.url);
    const reply = await send();
    expect([reply.status, await reply.json(), destination.calls.length]).toEqual([
      scripted.status,
      scripted.body,
      calls,
    ]);
    await limit.untilStatus({ in_flight: 0 });
    const redis = redisClient();
    const [account] = await redis.keys(`*${limit.store.namespace}*:account:*`);
    expect(await redis.get(account)).not.toContain('secret');
  });

  test('costs are read from short, long and compressed JSON', async () => {
    const long = { data: Array(30_000).fill(0.12345), usage: { total_tokens: 20 } };
    const packed = (body: object) => ({
      headers: { 'content-type': 'application/json', 'content-encoding': 'gzip' },
      body: gzipSync(JSON.stringify(body)),
    });
    const bodies = [{ usage: { total_tokens: 1 } }, long, { ...long, usage: { total_tokens: 300 } }];
    const destination = await startDestination((_, index) => (index < 2 ? { body: bodies[index] } : packed(bodies[2])));
    const { send, limit } = await open(COUNTING_TOKENS, destination.url);
    for (const body of bodies) expect(await (await send()).json()).toEqual(body);
    expect((await limit.untilStatus({ in_flight: 0 })).used![1]).toBe(321);
  });

  test('a stream passes as it arrives, is in flight until it ends, and its last cost counts', async () => {
    const stream = await startStream({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '60' });
    const { send, limit } = await open(COUNTING_TOKENS, stream.url);
    const reader = (await send()).body!.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('data: first\n\n');
    await until(async () => (await limit.status()).held_until, 'the hold that the head asks for');
    expect((await limit.status()).in_flight).toBe(1);
    stream.replies[0].write('data: {"usage":{"total_tokens":5}}\n\ndata: {"usage":{"tot');
    stream.replies[0].end('al_tokens":42}}\n\ndata: {"usage":null}\n\ndata: [DONE]\n\n');
    while (!(await reader.read()).done);
    expect((await limit.untilStatus({ in_flight: 0 })).used![1]).toBe(42);
  });

  test('a reply that is cancelled, aborted, cut off or left unread frees its place', async () => {
    useTimings({ unreadReplyMs: 300 });
    const stream = await startStream();
    const { send } = await open({ ...FAST, max_in_flight: 1 }, stream.url);
    await (await send()).body!.cancel();
    const controller = new AbortController();
    const aborted = await send({ signal: controller.signal });
    controller.abort();
    expect((await errorOf(aborted.text())).name).toBe('AbortError');
    const cut = await send();
    stream.replies[2].destroy();
    expect(await errorOf(cut.text())).not.toBe('resolved');
    const unread = await send();
    stream.replies[3].write(Buffer.alloc(32 * 1024 * 1024));
    await (await send()).body!.cancel();
    stream.replies[3].end();
    expect((await unread.arrayBuffer()).byteLength).toBeGreaterThan(32 * 1024 * 1024);
  });

  test('the head of a stream passes if its first event is late', async () => {
    const stream = await startStream({}, () => '');
    const { send } = await open(FAST, stream.url);
    const reply = await send();
    stream.replies[0].end('late');
    expect(await reply.text()).toBe('late');
  });

  test('a caller that gives up while it waits uses no slot', async () => {
    const destination = await startDestination();
    const { send, limit } = await open(FAST, destination.url);
    await limit.pause();
    const controller = new AbortController();
    const waiting = errorOf(send({ signal: controller.signal }));
    await limit.untilStatus({ waiting: 1 });
    controller.abort();
    expect((await waiting).name).toBe('AbortError');
    await limit.untilStatus({ waiting: 0 });
    await limit.resume();
    await send();
    expect(destination.calls).toHaveLength(1);
  });
});

test('fetch takes a Request, gives a standard Response, and sends a streamed body once', async () => {
  const moved = { status: 307, headers: { location: '/there' } };
  const destination = await startDestination((_, index) => [REFUSAL, moved, { body: 'hi' }, REFUSAL][index]);
  const limit = openLimit(FAST);
  const reply = await limit.fetch(new Request(destination.url, { method: 'PUT', body: 'one' }));
  const copy = reply.clone();
  expect(reply).toBeInstanceOf(Response);
  expect([copy.url, copy.redirected, copy.statusText]).toEqual([`${destination.url}/there`, true, 'OK']);
  expect([await reply.text(), await copy.text()]).toEqual(['hi', 'hi']);

  const init = { method: 'POST', body: new Blob(['two']).stream(), duplex: 'half' as const };
  expect((await limit.fetch(destination.url, init)).status).toBe(429);
  expect(destination.calls.map(({ body }) => body)).toEqual(['one', 'one', 'one', 'two']);
  expect((await limit.fetch(destination.url, { method: 'HEAD' })).body).toBeNull();
  expect((await errorOf(limit.fetch('no URL'))).name).toBe('TypeError');
  await limit.pause();
  expect((await errorOf(limit.fetchWith({ maxWaitMs: 0 })(destination.url))).code).toBe('wait_too_long');
  expect((await limit.status()).in_flight).toBe(0);
});

test('fetch takes a Request in place of init, as the standard one does', async () => {
  const destination = await startDestination();
  const init = new Request('http://elsewhere.test', { method: 'PUT', body: 'one', headers: { authorization: 'k' } });
  await openLimit(FAST).fetch(destination.url, init);
  expect(destination.calls).toMatchObject([{ method: 'PUT', body: 'one', headers: { authorization: 'k' } }]);
});

test("OpenAI's streamed Responses are counted at usage.total_tokens", async () => {
  const response = { id: 'resp_1', object: 'response', output: [], usage: null };
  const events = [
    { type: 'response.created', response },
    { type: 'response.output_text.delta', delta: 'Hello' },
    { type: 'response.completed', response: { ...response, usage: { total_tokens: 4321 } } },
  ];
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  const destination = await startDestination(() => ({ headers: { 'content-type': 'text/event-stream' }, body }));
  const limit = openLimit(COUNTING_TOKENS);
  const openai = new OpenAI({ fetch: limit.fetch, baseURL: destination.url, apiKey: 'test' });
  const seen: unknown[] = [];
  for await (const event of await openai.responses.create({ model: 'gpt-4o', input: 'Hi', stream: true }))
    seen.push(event);
  expect(seen).toEqual(events);
  expect((await limit.untilStatus({ in_flight: 0 })).used![1]).toBe(4321);
});

test("fetch works over another package's global fetch, and when it is made the global one itself", async () => {
  const standard = globalThis.fetch;
  onCleanup(() => void (globalThis.fetch = standard));
  // Like node-fetch, this knows no Request but its own, and gives a stream of Node's.
  globalThis.fetch = (async (url: string, init: RequestInit) => {
    const { status, headers, body } = await standard(String(url), init);
    return { status, headers, body: Readable.fromWeb(body as never) };
  }) as never;
  const destination = await startDestination((_, index) => [REFUSAL, { body: 'made' }][index]);
  globalThis.fetch = openLimit(FAST).fetch;
  const reply = await fetch(destination.url, { method: 'POST', body: new URLSearchParams({ a: '1' }) });
  expect(await reply.text()).toBe('made');
  const headers = { 'content-type': expect.stringContaining('urlencoded'), 'content-length': '3' };
  expect(destination.calls).toMatchObject(Array(2).fill({ method: 'POST', body: 'a=1', headers }));
});

test("every attempt goes through a Request's own dispatcher", async () => {
  const destination = await startDestination((_, index) => [REFUSAL][index]);
  const dispatch = jest.fn((...args: unknown[]) => standardDispatcher().dispatch(...args));
  const request = new Request(destination.url, { method: 'POST', body: 'one', dispatcher: { dispatch } as never });
  expect((await openLimit(FAST).fetch(request)).status).toBe(200);
  expect([dispatch.mock.calls.length, destination.calls.map(({ body }) => body)]).toEqual([2, ['one', 'one']]);
});

test('a quiet stream frees its place if nobody reads it, and keeps it while somebody waits for more', async () => {
  useTimings({ unreadReplyMs: 100 });
  const stream = await startStream();
  const limit = openLimit(FAST);
  const awaited = (await limit.fetch(stream.url)).text();
  const unread = await limit.fetch(stream.url);
  await limit.untilStatus({ in_flight: 1 });
  stream.replies[1].end();
  expect(await unread.text()).toBe('data: first\n\n');
  expect((await limit.status()).in_flight).toBe(1);
  stream.replies[0].end();
  await awaited;
});

test('a short reply frees its place though nobody reads it', async () => {
  const destination = await startDestination(() => ({ body: 'plain text' }));
  const limit = openLimit(FAST);
  const reply = await limit.fetch(destination.url);
  await limit.untilStatus({ in_flight: 0 });
  expect(await reply.text()).toBe('plain text');
});

test.each([
  ['POST', 429, 2],
  ['PATCH', 429, 2],
  ['GET', 200, 4],
])('after a redirect and a refusal, a %s ends with a %i after %i requests', async (method, status, requests) => {
  const redirect = { status: 303, headers: { location: '/done' } };
  const destination = await startDestination((_, index) => [redirect, REFUSAL, redirect][index]);
  const reply = await openLimit(FAST).fetch(destination.url, { method });
  expect([reply.status, destination.calls.length]).toEqual([status, requests]);
});
