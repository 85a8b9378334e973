import { judgeReply } from '../../src/http/replies/verdict';

const judge = (body: unknown, headers = {}, status = 200) =>
  judgeReply({ method: 'POST', status, headers, text: typeof body === 'string' ? body : JSON.stringify(body) });
const STREAM = { 'content-type': 'text/event-stream' };

// The values are made up. Each has the shape of a success at the API that it names.
// prettier-ignore
test.each<[string, unknown, object?]>([
  ['Slack', { ok: true, ts: '1.2', warning: 'superfluous_charset' }],
  ['Twilio', { sid: 'SM1', status: 'queued', error_code: null, error_message: null }],
  ['Twilio, of a message that failed later', { sid: 'SM1', status: 'failed', error_code: 30008, error_message: 'unknown' }],
  ['Stripe, of a charge', { id: 'ch_1', object: 'charge', status: 'failed' }],
  ['OpenAI, of a batch', { id: 'batch_1', status: 'failed', errors: { data: [{ code: 'rate_limit_exceeded' }] } }],
  ['Replicate', { id: 'p1', status: 'starting', error: null }],
  ['Salesforce', { id: '001', success: true, errors: [] }],
  ['Cloudflare', { success: true, errors: [], messages: [], result: null }],
  ['Kraken', { error: [], result: { txid: ['A'] } }],
  ['SendGrid', { new_count: 1, error_count: 0, error_indices: [], errors: [] }],
  ['Mailchimp', { new_members: [{ id: 'a' }], errors: [], error_count: 0 }],
  ['Elasticsearch', { took: 3, errors: false, items: [{ index: { status: 201 } }] }],
  ['Postmark', { ErrorCode: 0, Message: 'OK', MessageID: 'm1' }],
  ['WeChat', { errcode: 0, errmsg: 'ok' }],
  ['TikTok', { data: {}, error: { code: 'ok', message: '', log_id: '2030' } }],
  ['Giant Bomb', { error: 'OK', status_code: 1, results: [] }],
  ['Huawei', { error: { code: 0, description: '0' } }],
  ['Shopee', { error: '', message: '', request_id: 'r1', response: { item_id: 1 } }],
  ['CoinMarketCap', { status: { error_code: 0, error_message: null }, data: {} }],
  ['an envelope with a code of 0', { error_code: '0', error_message: 'The request was processed' }],
  ['an envelope that says "Success"', { error: false, error_message: 'Success', reference: 'A-1' }],
  ['an envelope that says "No error"', { Error: 'No error' }],
  ['an envelope with a code of 200', { error: { code: 200, message: 'Saved' } }],
  ['an envelope with blank errors', { errors: { email: [], name: ' ', count: 0 } }],
  ['Google Maps', { status: 'ZERO_RESULTS', results: [] }],
  ['Google Maps, with a remark', { status: 'OK', results: [], error_message: 'This field is deprecated.' }],
  ['FCM', { multicast_id: 1, success: 1, failure: 0, results: [{ message_id: 'm' }] }],
  ['Textract, of a job', { JobId: 'j1', Status: 'FAILED', ErrorMessage: 'no pages' }],
  ['Bitbucket, of a pipeline', { uuid: '{1}', status: 'error' }],
  ['X, with a part missing', { data: [{ id: '1' }], errors: [{ title: 'Not Found Error' }] }],
  ['HubSpot, of a batch', { status: 'COMPLETE', results: [{ id: '1' }], errors: [{ status: 'error' }] }],
  ['Shopify', { data: { customerCreate: { customer: { id: 'c1' }, userErrors: [] } } }],
  ['GraphQL, with nothing found', { data: { user: null } }],
  ['JSON-RPC', { jsonrpc: '2.0', id: 1, result: null }],
  ['JSON-RPC 1.0', { id: 1, result: null, error: null }],
  ['a checker', { valid: false, errors: ['The postcode is too short.'] }],
  ['a list of logs', [{ error: 'disk full', status: 'failed' }]],
  ['plain text', 'error: none'],
  ['a web page', '<!DOCTYPE html><html><error>shown by a script</error></html>'],
  ['broken XML', '<a><error'],
  ['SES', '<?xml version="1.0"?><SendEmailResponse xmlns="urn:x"><SendEmailResult><MessageId>1</MessageId></SendEmailResult></SendEmailResponse>'],
  ['Namecheap', '<ApiResponse Status="OK"><Errors /><CommandResponse Type="check" /></ApiResponse>'],
  ['Rails', '<contact><name>A</name><errors type="array"/><error nil="true"/></contact>'],
  ['Twilio, in XML', '<TwilioResponse><Message><Sid>SM1</Sid><Status>failed</Status></Message></TwilioResponse>'],
  ['a job in XML', '<job id="7"><status>failed</status></job>'],
  ['a stream', ': hello\n\ndata: {"id":"c1","choices":[]}\n\ndata: [DONE]\n\n', STREAM],
  ['a stream of words', 'data: error\n\n', STREAM],
])('a success stays one: %s', (...[, body, headers]) => {
  expect(judge(body, headers)).toEqual({ name: 'complete', feedback: { verdict: 'ok' } });
});

// prettier-ignore
test.each<[unknown, string, object?]>([
  [{ ok: false }, '{"ok":false}'],
  [{ success: false, id: 4, error: 'ratelimited' }, 'ratelimited'],
  [{ status: 'REQUEST_DENIED', results: [], error_message: 'no key' }, 'no key'],
  [{ Response: 'False', Error: 'not found' }, 'not found'],
  [{ result: 'error', error: 'no sheet' }, 'no sheet'],
  [{ id: null, data: { a: null }, errors: [{ message: 'one' }, { message: 'two' }] }, 'one; two'],
  [{ jsonrpc: '2.0', id: 1, error: { code: -32601, message: 'no method' } }, 'no method'],
  [{ id: 1, result: null, error: 'no method' }, 'no method'],
  [{ error: { code: 301, message: 'bad callback' } }, 'bad callback'],
  [{ data: { create: { customerUserErrors: [{ code: 'THROTTLED', message: 'taken' }] } } }, 'taken'],
  ['<Error><Code>InternalError</Code><Message>a &amp; b</Message></Error>', 'a & b'],
  ['<ApiResponse Status="ERROR"><Errors><Error Number="1">no key</Error></Errors></ApiResponse>', 'no key'],
  ['<reply><success>false</success><message>taken</message></reply>', 'taken'],
  ['event: error\ndata: no model', 'no model', STREAM],
  ['data: {"error":{"message":"no model"}}\n\n', 'no model', STREAM],
])('%j fails under any 2xx, with its words, and counts towards a pause', (...[body, warning, headers]) => {
  for (const status of [200, 201]) {
    const failure = `the destination answered HTTP ${status} and reported a failure.`;
    expect(judge(body, headers, status)).toMatchObject({ name: 'fail', warning, feedback: { verdict: 'rejected', failure } });
  }
});
