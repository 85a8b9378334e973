import type { StepSpec } from '../support/api';
import type { Reply } from '../support/destination';
import { callStep, limiterStep, numberedRows } from '../support/server';
import { until } from '../support/wait';
import { FASTEST, frozenChain } from './support';

const HOUR = { 'retry-after': '3600' };
const DAY_MS = 86_400_000;
const allRows = [{ conditions: [{ variable: '.n', operator: 'is not empty' }] }];

const REFUSALS: Reply[] = [
  { status: 429 },
  { status: 503, headers: HOUR },
  { status: 529 },
  { status: 200, body: '{"errors":[{"extensions":{"code":"THROTTLED"}}]}' },
  { status: 403, headers: HOUR },
  { status: 403, headers: { 'x-ratelimit-remaining': '0' } },
];
const FAILURES: Reply[] = [{ status: 500, headers: HOUR }, { status: 502 }, { status: 503 }, { status: 408 }];
const REJECTIONS = [301, 304, 307, 400, 401, 403, 404, 409, 422];

const SETUPS: Record<string, StepSpec[]> = {
  'after a limiter': [limiterStep(FASTEST)],
  'with no limiter': [],
  'for an excluded row': [limiterStep({ requests: '1', per: 'day', exclude: allRows })],
};

/** A limiter pauses after a day of refusals, so its clock moves no further than it must. */
async function toNextSlot({ sheet, status, advance, now }: Awaited<ReturnType<typeof frozenChain>>) {
  const { in_flight, next_release_at } = await status();
  if (in_flight > 0 || !next_release_at) return;
  await advance(Math.max(Date.parse(next_release_at) - now(), 0));
  await sheet.steps[0].configure({});
}

describe.each(Object.keys(SETUPS))('%s', (setup) => {
  /** Runs one row for each reply. A row gets that reply `times` times, and then a 200. */
  async function run(replies: Reply[], times: number, inputs = {}, isDown = false) {
    const chain = await frozenChain(undefined, (url) => [...SETUPS[setup], callStep(url, inputs)]);
    const { sheet, destination } = chain;
    const callsOf = (n: number) => destination.calls.filter((call) => call.json.n === n);
    destination.replyWith(({ json }) => (callsOf(json.n).length <= times ? replies[json.n] : {}));
    if (isDown) await destination.stop();
    await sheet.addRows(numberedRows(replies.length));
    await until(async () => {
      if (setup !== 'after a limiter') await chain.advance(DAY_MS);
      else await toNextSlot(chain);
      return (await sheet.get('/summary')).rows.running === 0;
    }, 'all rows to finish');

    return (await sheet.rows()).map((row, n) => {
      const keys = new Set(callsOf(n).map((call) => call.headers['idempotency-key']));
      return { ...row.cells.http_api_call_1, calls: callsOf(n).length, keys: keys.size };
    });
  }

  test('each way to say "slow down" costs no attempt', async () => {
    const done = { status: 'complete', outputs: { ok: true }, attempts: 1, calls: 4, keys: 1 };
    expect(await run(REFUSALS, 3)).toEqual(REFUSALS.map(() => done));
  });

  test('a row that is always refused fails at its twentieth refusal, and the other rows complete', async () => {
    const error = expect.stringMatching(/20 times.*HTTP 429.*later/);
    const done = { status: 'complete', calls: 1 };
    expect(await run([{ status: 429, body: 'later' }, {}, {}, {}], 99)).toMatchObject([
      { status: 'failed', error, calls: 20, keys: 1 },
      done,
      done,
      done,
    ]);
  });

  test('any other 5xx, or a 408, is tried three times if that is safe', async () => {
    const error = expect.stringMatching(/3 times.*HTTP (5|408)/);
    expect(await run(FAILURES, 99, { safe_to_repeat: true })).toEqual(
      FAILURES.map(() => ({ status: 'failed', error, attempts: 3, calls: 3, keys: 1 })),
    );
  });

  test('a destination that cannot be reached is tried three times, even with a POST', async () => {
    const error = expect.stringContaining('ECONNREFUSED');
    expect(await run([{}], 0, {}, true)).toMatchObject([{ status: 'failed', error, attempts: 3 }]);
  });

  test('a POST is tried again only after a reply which says that nothing was done', async () => {
    const asksForRetry = { status: 500, headers: { 'x-should-retry': 'true' } };
    const retried = [{ status: 503 }, { status: 408 }, { status: 425 }, asksForRetry];
    const unknown = [500, 502, 504, 520, 524, 302].map((status) => ({ status }));
    const error = expect.stringMatching(/^outcome_unknown.*Check at the destination.*safe_to_repeat/);
    expect(await run([...retried, ...unknown], 1)).toMatchObject([
      ...retried.map(() => ({ status: 'complete', calls: 2, keys: 1 })),
      ...unknown.map(() => ({ status: 'failed', error, calls: 1 })),
    ]);
  });

  const safe = [{ method: 'GET' }, { method: 'PUT' }, { method: 'DELETE' }, { method: 'POST', safe_to_repeat: true }];
  test.each(safe)('an unanswered %j is sent again', async (inputs) => {
    expect(await run(['reset'], 2, inputs)).toMatchObject([{ status: 'complete', attempts: 3, calls: 3, keys: 1 }]);
  });

  const unsafe = [{ method: 'POST' }, { method: 'PATCH' }, { method: 'GET', safe_to_repeat: false }];
  test.each(unsafe)('an unanswered %j is not', async (inputs) => {
    const error = expect.stringMatching(/^outcome_unknown/);
    expect(await run(['reset'], 1, inputs)).toMatchObject([{ status: 'failed', error, calls: 1 }]);
  });

  test('any other 4xx, and a redirect, fails at once with the status', async () => {
    const replies = REJECTIONS.map((status) => ({ status, body: 'no thanks', headers: { location: '/elsewhere' } }));
    expect(await run(replies, 1)).toMatchObject(
      REJECTIONS.map((status) => ({
        status: 'failed',
        error: expect.stringMatching(`HTTP ${status}${status === 304 ? '' : '.*no thanks'}`),
        calls: 1,
      })),
    );
  });

  if (setup === 'after a limiter') return;

  test('a refused row waits alone, for the stated time', async () => {
    const { sheet, destination, advance } = await frozenChain(
      (_, index) => (index === 0 ? { status: 429, headers: HOUR } : {}),
      (url) => [...SETUPS[setup], callStep(url)],
    );
    const statuses = async () => (await sheet.rows()).map((row) => row.cells.http_api_call_1.status);
    await sheet.addRows([{ n: 0 }]);
    await until(async () => (await statuses())[0] === 'rate_limited', 'the refusal');

    await advance(3_599_999);
    await sheet.addRows([{ n: 1 }]);
    await until(async () => (await statuses())[1] === 'complete', 'the other row');
    expect(await statuses()).toEqual(['rate_limited', 'complete']);
    if (SETUPS[setup].length > 0) expect(await sheet.steps[0].get('/limiter')).toMatchObject({ held_until: null });

    await advance(1);
    await sheet.finished();
    expect(destination.calls.map((call) => call.json.n)).toEqual([0, 1, 0]);
  });
});
