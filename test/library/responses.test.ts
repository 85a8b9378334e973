import type { GivenUpRow } from '../../src/index';
import { COSTLY_REPLIES, IN_AND_OUT, LONG_COSTLY_REPLY, openLimit } from '../callers/support';
import { startDestination, type Script } from '../support/destination';
import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { range } from '../support/server';
import { until } from '../support/wait';

const REFUSAL = { status: 429, headers: { 'retry-after-ms': '5' } };
const JSON_HEAD = { headers: { 'content-type': 'application/json' } };

async function limiterWith(onRelease: () => unknown, more = {}) {
  const givenUp: GivenUpRow[] = [];
  const onGiveUp = (row: GivenUpRow) => givenUp.push(row);
  const recording = await recordingLimiter({ ...FASTEST, max_in_flight: '1' }, { onRelease, onGiveUp, ...more });
  await recording.limiter.submit('crm', rowsNamed('a'));
  return {
    ...recording,
    attempts: () => recording.calls.map(({ attempt }) => attempt),
    errors: () => givenUp.map(({ error }) => error as any),
    paused: () => until(() => recording.limiter.status('crm').then((status) => status.paused && status), 'a pause'),
  };
}

async function posting(script: Script) {
  const { url } = await startDestination(script);
  return limiterWith(() => fetch(url, { method: 'POST' }));
}

test('a refusal spends no attempt, a fault spends one, and a success finishes the row', async () => {
  const inBody = { headers: REFUSAL.headers, body: { ok: false, error: 'ratelimited' } };
  const { idle, attempts, errors } = await posting((_, index) => [REFUSAL, inBody, { status: 503 }][index]);
  await idle();
  expect([attempts(), errors()]).toEqual([[1, 1, 1, 2], []]);
});

test.each([
  [{ status: 422, body: 'no address' }, 'call_failed', 1],
  [{ status: 200, body: '{"error":"no address"}' }, 'call_failed', 1],
  [{ status: 503, body: 'no address' }, 'call_failed', 3],
  [{ status: 502, body: 'no address' }, 'outcome_unknown', 1],
])('%j gives the row up with %s after %i calls', async (reply, code, calls) => {
  const { idle, attempts, errors } = await posting(() => reply);
  const { held_until } = await idle();
  const [error] = errors();
  expect([error.code, attempts().length, held_until !== null]).toEqual([code, calls, code === 'outcome_unknown']);
  expect(error.message).toContain(`HTTP ${reply.status}: no address`);
  expect(await error.response.text()).toBe(reply.body);
});

test('a refusal that follows a redirect is not sent again', async () => {
  const { idle, attempts, errors } = await posting(({ url }) =>
    url === '/' ? { status: 303, headers: { location: '/done' } } : REFUSAL,
  );
  await idle();
  expect([attempts(), errors()[0].code]).toEqual([[1], 'outcome_unknown']);
});

test('no credit pauses the limiter and keeps the row, and none of the reply is stored', async () => {
  const { paused } = await posting(() => ({
    status: 429,
    body: { error: { code: 'insufficient_quota', message: 'sk-1' } },
  }));
  expect(await paused()).toMatchObject({ waiting: 1, paused_reason: 'HTTP 429: credit or a quota is used up' });
});

test('ten failures under a 200 pause the limiter', async () => {
  const { limiter, paused, errors } = await limiterWith(() => Response.json({ error: 'no quota' }));
  await limiter.submit('crm', rowsNamed(...range(11).map(String)));
  expect(await paused()).toMatchObject({ waiting: 2, paused_reason: expect.stringContaining('reported a failure') });
  expect(errors()).toHaveLength(10);
});

test('a body that the handler has read is left out', async () => {
  const { idle, attempts, errors } = await limiterWith(async () => {
    const response = Response.json({ ok: false });
    await response.text();
    return response;
  });
  await idle();
  expect([attempts(), errors()]).toEqual([[1], []]);
});

test('a success whose body never ends is not sent again', async () => {
  const { idle, attempts, errors } = await limiterWith(() => new Response(new ReadableStream(), JSON_HEAD), {
    releaseTimeoutMs: 100,
  });
  await idle();
  expect([attempts(), errors()]).toEqual([[1], []]);
});

async function costOf(onRelease: () => unknown, more = {}) {
  const limit = openLimit({ rules: [IN_AND_OUT] });
  const member = await recordingLimiter({ shared_limit: 'api' }, { ...limit.store, onRelease, ...more });
  await member.limiter.submit('crm', rowsNamed('a'));
  await member.idle();
  expect(member.calls).toHaveLength(1);
  return (await limit.status()).used![0];
}

test.each([...COSTLY_REPLIES, LONG_COSTLY_REPLY])(
  'a Response in %s is read to its end for its cost',
  async (type, body) => {
    const { url } = await startDestination(() => ({ headers: { 'content-type': type }, body }));
    expect(await costOf(() => fetch(url))).toBe(130);
  },
);

test('a stream that never ends costs what it has stated, and is not sent again', async () => {
  const event = Buffer.from('data: {"message":{"usage":{"input":100}}}\n\n');
  const body = new ReadableStream({ start: (stream) => stream.enqueue(event) });
  const response = new Response(body, { headers: { 'content-type': 'text/event-stream' } });
  expect(await costOf(() => response, { releaseTimeoutMs: 100 })).toBe(100);
});
