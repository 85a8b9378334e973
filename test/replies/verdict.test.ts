import fc from 'fast-check';
import { judgeReply, needsBody } from '../../src/http/replies/verdict';

const nowMs = Date.parse('2030-01-07T09:00:00Z');
const judge = (status: number, body?: unknown, headers = {}, method = 'POST') =>
  judgeReply({ method, status, headers, text: typeof body === 'string' ? body : JSON.stringify(body) }, { nowMs });
const STREAM = { 'content-type': 'text/event-stream' };
const error = (fields: object) => ({ error: fields });
const errors = (fields: object) => ({ errors: [fields] });

// prettier-ignore
describe('the verdict', () => {
  test.each<[string, number, unknown, object?]>([
    ['Shopify', 200, errors({ message: 'Throttled', extensions: { code: 'THROTTLED' } })],
    ['GitHub GraphQL', 200, errors({ type: 'RATE_LIMITED', message: 'too many' })],
    ['GitHub GraphQL, with a null for each field', 200, { data: { viewer: null }, ...errors({ type: 'RATE_LIMIT' }) }],
    ['Linear', 400, errors({ extensions: { code: 'RATELIMITED' } })],
    ['Slack', 200, { ok: false, error: 'ratelimited' }],
    ['Google', 403, error({ code: 403, errors: [{ domain: 'usageLimits', reason: 'userRateLimitExceeded' }] })],
    ['Google Maps', 200, { status: 'OVER_QUERY_LIMIT', results: [] }],
    ['Gemini, whose words are those of an empty OpenAI account', 429, error({ status: 'RESOURCE_EXHAUSTED', message: 'You exceeded your current quota, please check your plan and billing details.' })],
    ['Salesforce', 403, [{ errorCode: 'REQUEST_LIMIT_EXCEEDED', message: 'too many' }]],
    ['AWS', 400, { __type: 'com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException' }],
    ['Meta', 400, error({ type: 'OAuthException', code: 17 })],
    ['Marketo', 200, { requestId: 'a1', success: false, ...errors({ code: '606', message: "Max rate limit '100' exceeded with in '20' secs" }) }],
    ['Anthropic', 529, { type: 'error', ...error({ type: 'overloaded_error' }) }],
    ['plain text', 403, 'Rate limit exceeded'],
    ['a 429 that says not to retry', 429, '', { 'x-should-retry': 'false' }],
  ])('is slow_down, with no wait, for %s', (...[, status, body, headers]) => {
    expect(judge(status, body, headers)).toEqual({ name: 'slow_down', feedback: { verdict: 'refused', reason: expect.stringContaining(`HTTP ${status}`) } });
  });

  test.each<[string, number, unknown]>([
    ['OpenAI', 429, error({ type: 'insufficient_quota', code: 'insufficient_quota', message: 'no credit is left' })],
    ['OpenAI, at a cap', 429, error({ code: 'project_spend_limit_exceeded' })],
    ['Anthropic', 400, error({ type: 'invalid_request_error', message: 'Your credit balance is too low.' })],
    ['Anthropic, at a cap', 429, error({ type: 'rate_limit_error', details: { error_code: 'enforced_spend_limit_reached' } })],
    ['Gemini', 429, [error({ message: 'Your project has exceeded its monthly spending cap.' })]],
    ['DeepSeek', 402, error({ message: 'Insufficient Balance' })],
    ['Airtable', 429, errors({ error: 'PUBLIC_API_BILLING_LIMIT_EXCEEDED' })],
    ['SendGrid', 401, errors({ message: 'Maximum credits exceeded' })],
  ])('is pause for %s, whatever the headers say', (_, status, body) => {
    const feedback = { verdict: 'pause', reason: `HTTP ${status}: ${JSON.stringify(body)}` };
    expect(judge(status, body, { 'retry-after': '5', 'x-should-retry': 'true' })).toEqual({ name: 'pause', feedback });
  });

  test.each<[string, string, number, unknown?, object?]>([
    ['fail', 'a request above the whole limit', 429, error({ code: 'rate_limit_exceeded', message: 'Request too large: limit 30000, requested 41000.' })],
    ['fail', 'a declined card', 402, error({ type: 'card_error', code: 'card_declined', decline_code: 'insufficient_funds' })],
    ['fail', "a customer's empty wallet", 400, { message: 'Insufficient balance' }],
    ['fail', 'an ordinary 403', 403, { message: 'not allowed' }],
    ['fail', 'an error that quotes the row', 400, error({ message: 'No such tag: "rate limit exceeded"', value: 'THROTTLED' })],
    ['fail', "another API's error 17", 400, error({ code: 17 })],
    ['fail', 'a 500 that says not to retry', 500, '', { 'stripe-should-retry': 'false' }],
    ['fail', 'a 301', 301],
    ['retry', 'a 409 that says to retry', 409, '', { 'x-should-retry': 'true' }],
    ['retry', 'a 504 that says to retry', 504, '', { 'stripe-should-retry': 'true' }],
    ['retry', 'a 408', 408],
    ['retry', 'a 425', 425],
    ['retry', 'a 503 with no wait', 503],
    ['complete', 'a 303', 303],
    ['complete', 'a 200 that says to retry', 200, {}, { 'x-should-retry': 'true' }],
  ])('is %s for %s', (...[name, , status, body, headers]) => {
    expect(judge(status, body, headers).name).toBe(name);
  });

  test('is complete for a 303 only after a POST', () => {
    expect(judge(303, '', {}, 'GET').name).toBe('fail');
  });

  test.each([302, 500, 502, 504, 520, 521, 522, 523, 524])('is outcome_unknown for a %i, unless the request is safe to repeat', (status) => {
    const nameOf = (method: string, isSafeToRepeat?: boolean) => judgeReply({ method, status, headers: {} }, { isSafeToRepeat }).name;
    const ifSafe = status === 302 ? 'fail' : 'retry';
    const feedback = { verdict: 'unknown', reason: `HTTP ${status}`, failure: `the destination answered HTTP ${status}.` };
    expect(judge(status, '')).toEqual({ name: 'outcome_unknown', feedback });
    expect([nameOf('PATCH'), nameOf('GET', false)]).toEqual(['outcome_unknown', 'outcome_unknown']);
    expect([nameOf('POST', true), ...['GET', 'HEAD', 'PUT', 'DELETE'].map((method) => nameOf(method))]).toEqual(Array(5).fill(ifSafe));
  });

  test.each<[unknown]>([
    [{ id: 7, note: 'THROTTLED: rate limit exceeded', retry_after: 30 }],
    [{ id: 'job_1', status: 'failed', ...error({ code: 'rate_limit_exceeded' }) }],
    [{ data: { shop: { name: 'A' } }, ...errors({ extensions: { code: 'THROTTLED' } }) }],
    [{ status: 'THROTTLED' }],
    [{ message: 'Too many requests' }],
    [{ ok: true, error: 'ratelimited' }],
    [{ error: null, errors: [], code: 'RATE_LIMITED' }],
    [[{ errorCode: 'REQUEST_LIMIT_EXCEEDED' }]],
    ['Rate limit exceeded'],
  ])('is a plain complete for the record %j', (body) => {
    expect(judge(200, body)).toEqual({ name: 'complete', feedback: { verdict: 'ok' } });
  });

  test.each<[string, number, unknown, object?]>([
    ['slow_down', 200, error({ code: '429' })],
    ['outcome_unknown', 200, error({ code: 502, message: 'no provider' })],
    ['retry', 200, error({ status: 503 })],
    ['pause', 200, error({ code: 402, message: 'Insufficient credits' })],
    ['fail', 200, { success: false, id: 7, ...error({ code: 503 }) }],
    ['slow_down', 503, '<Error><Code>SlowDown</Code></Error>'],
    ['slow_down', 503, '<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>'],
    ['fail', 400, '<Error><Code>InvalidArgument</Code><ArgumentValue>Throttling</ArgumentValue></Error>'],
    ['slow_down', 400, { message: 'Rate exceeded' }, { 'x-amzn-ErrorType': 'ThrottlingException:http://example.com/' }],
    ['slow_down', 400, '', { 'x-amzn-ErrorType': 'com.example#ThrottlingException' }],
    ['fail', 400, '', { 'x-amzn-ErrorType': 'ValidationException' }],
    ['slow_down', 200, 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n', STREAM],
    ['pause', 200, 'event: error\ndata: {"code":"insufficient_quota"}\n\n', STREAM],
    ['complete', 200, 'data: {"text":"Hi"}\n\ndata: {"error":{"code":429}}\n\n', STREAM],
    ['retry', 503, '', { 'retry-after': '0' }],
    ['slow_down', 503, '', { 'retry-after': '0.5' }],
  ])('is %s for a %i with %j', (...[name, status, body, headers]) => {
    expect(judge(status, body, headers).name).toBe(name);
  });

  test.each([
    ['fail', 'On tokens per min (TPM): Limit 5,000, Used 0, Requested 9,000.'],
    ['fail', 'You requested 9000 tokens, but your limit per minute is 5000.'],
    ['fail', 'This call needs 9000 tokens, which is above the maximum of 5000.'],
    ['fail', '9000 tokens requested against a 5000-token limit'],
    ['slow_down', 'Limit 5000, Used 4000, Requested 2000.'],
    ['slow_down', 'Limit 5000, Used 1, Requested 5000.'],
    ['slow_down', 'Limit 30k, Requested 9000.'],
    ['slow_down', 'The limit is 60, and you requested 61 times.'],
    ['slow_down', 'You requested 900 tokens. The limit is 60 requests a minute.'],
    ['slow_down', 'Used 9000 of a limit of 5000.'],
    ['pause', 'You have exceeded the MONTHLY quota for Requests on your current plan.'],
    ['pause', 'This key is limited to 1000 calls / month.'],
    ['pause', 'You have used all your requests for this month.'],
    ['pause', "This goes beyond your plan's set usage limit."],
    ['pause', 'Your account has run out of searches.'],
    ['slow_down', 'This key is limited to 10 calls / minute and 1000 calls / month.'],
    ['slow_down', 'You have exceeded the rate limit per second for your plan.'],
    ['slow_down', 'Rate limit hit. See your plan limit.'],
    ['slow_down', 'Too fast. A monthly plan has higher limits.'],
    ['slow_down', 'Your plan limit of 5 concurrent calls is reached.'],
  ])('is %s for a 429 that says "%s"', (name, message) => {
    expect([judge(429, error({ message })).name, judge(429, { error: message }).name]).toEqual([name, name]);
  });

  test.each<[number, unknown, boolean]>([
    [401, '', true],
    [402, { message: 'Payment is required.' }, true],
    [200, error({ code: 402 }), true],
    [402, error({ type: 'card_error', code: 'expired_card' }), false],
    [402, { message: 'The card was declined.' }, false],
    [404, '', false],
    [200, error({ code: 404 }), false],
  ])('of a %i with %j is a fail that counts towards a pause: %s', (status, body, counts) => {
    const { name, feedback } = judge(status, body);
    expect([name, feedback.failure !== undefined]).toEqual(['fail', counts]);
  });
});

// prettier-ignore
describe('the length of a hold', () => {
  test.each<[object, number | undefined]>([
    [{ 'retry-after-ms': '2500', 'retry-after': '9' }, 2500],
    [{ 'retry-after': `${nowMs / 1000 + 42}` }, 42_000],
    [{ 'retry-after': `${nowMs / 1000 - 42}` }, undefined],
    [{ 'retry-after': 'Mon, 07 Jan 2030 09:01:30 +0000' }, 90_000],
    [{ 'retry-after': 'Mon, 07 Jan 2030 10:01:30 +0100' }, 90_000],
    [{ 'retry-after': 'Mon, 07 Jan 2030 09:01:30 UTC' }, 90_000],
    [{ 'ratelimit-remaining': '0', 'ratelimit-reset': '3' }, 3000],
    [{ ratelimit: '"default";r=0;t=3' }, 3000],
    [{ ratelimit: '"day";r=90;t=600, "minute";r=0;t=3' }, 3000],
    [{ ratelimit: 'limit=10, remaining=0, reset=3' }, 3000],
    [{ 'x-ratelimit-remaining-requests': '40', 'x-ratelimit-reset-requests': '6m0s', 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '2.5s' }, 2500],
    [{ 'x-ratelimit-remaining-requests': '0', 'x-ratelimit-reset-requests': '1m2s', 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '20ms' }, 62_000],
    [{ 'anthropic-ratelimit-input-tokens-remaining': '0', 'anthropic-ratelimit-input-tokens-reset': '2030-01-07T09:00:08Z' }, 8000],
    [{ 'x-ratelimit-requests-reset': `${nowMs + 4200}` }, 4200],
    [{ 'x-ratelimit-reset-items': '4' }, 4000],
    [{ 'X-Rate-Limit-Remaining': '0', 'X-Rate-Limit-Reset': `${nowMs / 1000 + 900}` }, 900_000],
    [{ 'x-ratelimit-reset': `${nowMs / 1000 + 9}`, 'x-ratelimit-reset-after': '1.1' }, 1100],
    [{ 'x-ratelimit-remaining': '0, 1400', 'x-ratelimit-reset': '2, 80000' }, 2000],
    [{ 'x-ratelimit-remaining': '4200', 'x-ratelimit-reset': '3000' }, undefined],
    [{ 'x-rate-limit-remaining': '600', 'ratelimit-reset': '50' }, undefined],
  ])('%j gives %s', (headers, holdMs) => {
    expect(judge(429, '', headers).feedback.holdMs).toBe(holdMs);
  });

  test.each<[number, unknown, number]>([
    [429, { ok: false, error_code: 429, parameters: { retry_after: 3 } }, 3000],
    ...['Retry after 2030-01-07T09:00:08.000Z', 'It will reset at 2030-01-07 17:00:08 +0800 CST.', 'Try again on 2030-01-07 at 09:00:08 UTC.', 'Blocked until Mon, 07 Jan 2030 09:00:08 GMT', `Resets at ${nowMs / 1000 + 8}.`].map((message): [number, unknown, number] => [429, { message }, 8000]),
    [429, { retry_after_ms: 250 }, 250],
    [429, error({ details: [{ retryDelay: '37s' }] }), 37_000],
    [429, error({ message: 'Rate limit reached. Please try again in 1m3.5s. See the docs.' }), 63_500],
    [429, { detail: 'Request was throttled. Expected available in 12 seconds.' }, 12_000],
    [200, errors({ extensions: { code: 'COMPLEXITY_BUDGET_EXHAUSTED', retry_in_seconds: 7 } }), 7000],
    [200, { ...errors({ extensions: { code: 'THROTTLED' } }), extensions: { cost: { requestedQueryCost: 300, throttleStatus: { currentlyAvailable: 100, restoreRate: 50 } } } }, 4000],
  ])('a %i with %j gives %i, after Retry-After and before a reset', (status, body, holdMs) => {
    expect(judge(status, body, { 'x-ratelimit-reset': '99' }).feedback.holdMs).toBe(holdMs);
    expect(judge(status, body, { 'retry-after': '5' }).feedback.holdMs).toBe(5000);
  });

  test('a moment with no zone, or in the past, is no wait', () => {
    for (const message of ['Try again at 2030-01-07 17:00:08.', 'Retry after 2030-01-07T08:00:00Z']) {
      expect(judge(429, { message }).feedback.holdMs).toBeUndefined();
    }
  });

  test("a provider's prescribed wait comes last", () => {
    const body = { message: 'a secondary rate limit was hit' };
    expect(judge(403, body, { 'x-ratelimit-remaining': '4200', 'x-ratelimit-reset': '3000' }).feedback.holdMs).toBe(60_000);
    expect(judge(403, body, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '30' }).feedback.holdMs).toBe(30_000);
    expect(judge(429, errors({ error: 'RATE_LIMIT_REACHED', message: 'Rate limit exceeded. Please try again later' })).feedback.holdMs).toBe(30_000);
  });
});

test('a success can say that nothing remains, and how exactly it knows until when', () => {
  const usedUp = (remaining: string, reset: string) =>
    judge(200, {}, new Headers({ 'X-RateLimit-Remaining': remaining, 'X-RateLimit-Reset': reset })).feedback.usedUp;
  expect(usedUp('0', '3')).toEqual({ forMs: 3000, isWholeSeconds: true });
  expect(usedUp('0', '2.5s')).toEqual({ forMs: 2500, isWholeSeconds: false });
  expect(usedUp('0', `${nowMs + 3000}`)).toEqual({ forMs: 3000, isWholeSeconds: false });
  expect(usedUp('1', '3')).toBeUndefined();
  expect(usedUp('', '3')).toBeUndefined();
});

test('a bucket that a success has emptied holds only until it has room for one call', () => {
  const bucket = (unit: string, limit: string, remaining: string, reset: string) => ({
    [`x-ratelimit-limit-${unit}`]: limit,
    [`x-ratelimit-remaining-${unit}`]: remaining,
    [`x-ratelimit-reset-${unit}`]: reset,
  });
  const usedUpMs = (headers: object) => judge(200, {}, headers).feedback.usedUp?.forMs;
  expect(usedUpMs(bucket('requests', '500', '0', '1m0s'))).toBe(120);
  expect(usedUpMs({ ...bucket('requests', '500', '9', '1s'), ...bucket('tokens', '90000', '0', '1m0s') })).toBe(120);
  expect(usedUpMs(bucket('requests', '500', '0', '60'))).toBe(60_000);
  expect(usedUpMs(bucket('requests', '', '0', '1m0s'))).toBe(60_000);
  expect(judge(429, '', bucket('requests', '500', '0', '1m0s')).feedback.holdMs).toBe(60_000);
  const anthropic = {
    'anthropic-ratelimit-requests-limit': '50',
    'anthropic-ratelimit-requests-remaining': '0',
    'anthropic-ratelimit-requests-reset': '2030-01-07T09:01:00Z',
  };
  expect(judge(200, {}, anthropic).feedback.usedUp).toEqual({ forMs: 1200, isWholeSeconds: false });
});

test.each<[number, Record<string, string>, boolean]>([
  [200, { 'content-type': 'application/json; charset=utf-8' }, true],
  [400, { 'content-type': 'application/x-amz-json-1.0' }, true],
  [503, { 'content-type': 'application/problem+json', 'retry-after': 'soon' }, true],
  [200, { 'content-type': 'application/json', 'content-length': '65537' }, false],
  [200, { 'content-type': 'text/event-stream' }, true],
  [400, { 'content-type': 'text/xml' }, true],
  [200, { 'content-type': 'application/x-ndjson' }, false],
  [201, { 'content-type': 'application/json' }, true],
  [500, { 'content-type': 'application/json' }, false],
])('the body of a %i with %j is needed: %s', (status, headers, isNeeded) => {
  expect(needsBody({ method: 'GET', status, headers })).toBe(isNeeded);
});

test('any JSON under any status gets a verdict, and a record with an id is never a refusal', () => {
  const key = fc.constantFrom('error', 'errors', 'code', 'message', 'ok', 'data', 'retry_after', 'cost', 'toString');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      fc.constantFrom('THROTTLED', 'insufficient_quota', 'Too many requests', false, null, 3),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  fc.assert(
    fc.property(fc.dictionary(key, value), fc.constantFrom(200, 400, 429, 500), (body, status) => {
      expect(judge(status, body).feedback.holdMs ?? 1).toBeGreaterThan(0);
      expect(judge(200, { ...body, id: 7 }).name).toBe(body.ok === false ? 'fail' : 'complete');
    }),
    { seed: 1, numRuns: 300 },
  );
});
