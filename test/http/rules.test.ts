import { deflateRawSync, gzipSync } from 'node:zlib';
import { httpApiCall } from '../../actions/http_api_call/action';
import type { Action } from '../../src/plugin/action';
import { configure } from '../../src/plugin/configure';
import { startDestination, type Reply } from '../support/destination';
import { callStep, limiterStep, numberedRows, startTestServer } from '../support/server';
import { callWith, FASTEST, frozenChain, pairs } from './support';

const when = (variable: string, operator: string, ...values: string[]) => [
  { conditions: [{ variable, operator, values }] },
];

/** One row for each reply. */
async function cellsFor(inputs: object, replies: Reply[]) {
  const { url } = await startDestination((call) => replies[Number(call.url.slice(1))]);
  const rows = replies.map((_, n) => ({ n: `${n}` }));
  return callWith({ endpoint: `${url}/{{input.n}}`, ...inputs }, rows);
}

describe('reply_rules', () => {
  test('a value that does not fit the type in a rule does not match it', async () => {
    const reply_rules = [{ if: when('{{reply.body.code | number}}', 'greater than', '0'), then: 'fail' }];
    const cells = await cellsFor({ reply_rules }, [{ body: { code: '7' } }, { body: { code: 'OK' } }]);
    expect(cells.map(({ status }) => status)).toEqual(['failed', 'complete']);
  });

  test('the first that matches goes before the table, and other replies are left to the table', async () => {
    const reply_rules = [
      { if: when('{{reply.headers.X-Result}}', 'is', 'bad'), then: 'fail' },
      { if: when('{{reply.status}}', 'is', '404', '429'), then: 'complete' },
      { if: when('{{reply.body.result.id}}', 'is', '{{input.n}}'), then: 'fail' },
      { if: when('{{reply.text}}', 'contains', 'harmless'), then: 'complete' },
      { if: when('{{reply.warning}}', 'is not empty'), then: 'fail' },
    ];
    const cells = await cellsFor({ reply_rules }, [
      { status: 404, headers: { 'x-result': 'bad' } },
      { status: 404, body: { found: false } },
      { body: { result: { id: 2 } } },
      { status: 429, body: '' },
      { body: { ok: false, error: 'harmless' } },
      { body: { ok: false, error: 'no_such_user' } },
      { status: 400 },
      {},
    ]);
    const failed = (words: string) => ({ status: 'failed', error: expect.stringMatching(words), attempts: 1 });
    const done = (outputs: object) => ({ status: 'complete', outputs, attempts: 1 });
    expect(cells).toEqual([
      failed('HTTP 404, and a reply rule matched'),
      done({ found: false }),
      failed('HTTP 200, and a reply rule matched'),
      done({ response_body: '' }),
      done({ ok: false, error: 'harmless' }),
      failed('no_such_user'),
      failed('HTTP 400\\.'),
      done({ ok: true }),
    ]);
  });

  test('a rule can hold the lane for the wait that the reply states, and can pause the limiter', async () => {
    const reply_rules = ['slow_down', 'pause'].map((then) => ({ if: when('{{reply.body.state}}', 'is', then), then }));
    const { sheet, settled, nextSlot } = await frozenChain(
      (_, index) => ({ body: { state: ['slow_down', 'pause'][index], retry_after: 7 } }),
      (url) => [limiterStep(FASTEST), callStep(url, { reply_rules })],
    );
    await sheet.addRows(numberedRows(1));

    expect(await nextSlot()).toBe(7000);
    expect(await settled()).toMatchObject({
      paused: true,
      waiting: 1,
      paused_reason: expect.stringContaining('"pause"'),
    });
  });
});

describe('pick_outputs', () => {
  const pick_outputs = pairs({ answer: 'choices.0.message.content', used: 'usage.total.tokens' });

  test('only the picked values are stored, and a reply that has none of them gets a warning', async () => {
    const choices = [{ message: { content: 'Yes' } }];
    const cells = await cellsFor({ pick_outputs }, [
      { body: { id: 1, choices, usage: { 'total.tokens': 9 } } },
      { body: { choices } },
      { body: 'Welcome!' },
    ]);
    expect(cells.map(({ outputs, warning }) => [outputs, warning])).toEqual([
      [{ answer: 'Yes', used: 9 }, undefined],
      [{ answer: 'Yes', used: null }, undefined],
      [{ answer: null, used: null, response_body: 'Welcome!' }, expect.stringContaining('choices.0.message.content')],
    ]);
  });

  test('a path can start in a list, and a long id keeps its digits', async () => {
    const [cell] = await cellsFor({ pick_outputs: pairs({ id: '0.id' }) }, [{ body: '[{"id":12345678901234567891}]' }]);
    expect(cell.outputs).toEqual({ id: '12345678901234567891' });
  });

  test('a later step can choose them before any row has run', async () => {
    const { api } = await startTestServer();
    const sheet = await api.build({ columns: ['n'], steps: [callStep('http://api.test', { pick_outputs })] });
    const { outputs } = await sheet.steps[0].get('/outputs');
    expect(outputs.map(({ reference }: any) => reference)).toEqual([
      '{{http_api_call_1.answer}}',
      '{{http_api_call_1.used}}',
    ]);
  });
});

test('a 303 completes a POST, and a 504 leaves its outcome unknown', async () => {
  expect(await cellsFor({}, [{ status: 303, headers: { location: '/orders/7' }, body: '' }, { status: 504 }])).toEqual([
    { status: 'complete', outputs: { location: '/orders/7', response_body: '' }, attempts: 1 },
    { status: 'failed', error: expect.stringMatching(/^outcome_unknown.*504/), attempts: 1 },
  ]);
});

test('timeout ends a call whose reply is late', async () => {
  expect(await cellsFor({ timeout: '1' }, ['hang', {}])).toMatchObject([
    { error: expect.stringMatching(/^outcome_unknown.*within 1 s/) },
    { status: 'complete' },
  ]);
});

test('a reply is read in the charset that it declares, and as deflate with no zlib header', async () => {
  const declaring = (charset: string, body: Buffer, more = {}): Reply => ({
    headers: { 'content-type': `text/plain; charset=${charset}`, ...more },
    body,
  });
  const cells = await cellsFor({}, [
    declaring('ISO-8859-1', Buffer.from([0xe9])),
    declaring('"windows-1252"', gzipSync(Buffer.from([0x80, 0x92])), { 'content-encoding': 'gzip' }),
    declaring('Shift_JIS', Buffer.from([0x93, 0xfa])),
    declaring('utf-16', Buffer.from([0xfe, 0xff, 0, 0xe9])),
    declaring('no-such', Buffer.from('é')),
    declaring('utf-8', deflateRawSync('é'), { 'content-encoding': 'deflate' }),
  ]);
  expect(cells.map((cell) => cell.outputs.response_body)).toEqual(['é', '€’', '日', 'é', 'é', 'é']);
});

describe('configuring', () => {
  const set = (inputs: object) =>
    configure(httpApiCall as unknown as Action, { inputs: {} }, { inputs }, ({ source }) => source === 'input');
  const notFound = when('{{reply.status}}', 'is', '404');

  test.each([[notFound], [{ conditions: notFound }], [notFound[0]], [notFound[0].conditions]])(
    'a rule can have its conditions as %j',
    (conditions) => {
      const { inputs, warnings } = set({ reply_rules: [{ if: conditions, then: 'Complete' }] });
      expect([inputs, warnings]).toEqual([{ reply_rules: [{ if: notFound, then: 'complete' }] }, []]);
    },
  );

  test('a rule that reads no part of a reply gets a warning', () => {
    const { warnings } = set({ reply_rules: [{ if: when('{{reply.code}}', 'is', '404'), then: 'fail' }] });
    expect(warnings).toMatchObject([{ field: 'reply_rules', code: 'unresolved_reference' }]);
  });

  test.each<[string, object]>([
    ...['0', '901', '1.5', '30s'].map((timeout): [string, object] => ['timeout', { timeout }]),
    ['body_json', { body_json: {}, body: pairs({ a: 1 }) }],
    ['body_json', { body_json: [], body_format: 'form' }],
    ['body_json', { body_json: '{"a": ' }],
    ['body_json', { body_json: true }],
    ['reply_rules', { reply_rules: [{ if: notFound, then: 'skip' }] }],
    ['reply_rules', { reply_rules: [{ if: [], then: 'fail' }] }],
    ['reply_rules', { reply_rules: [{ if: when('{{reply.status}}', 'greater than', 'x'), then: 'fail' }] }],
    ['pick_outputs', { pick_outputs: pairs({ a: 'choices[0].text' }) }],
    ['pick_outputs', { pick_outputs: pairs({ a: '' }) }],
    ['pick_outputs', { pick_outputs: [...pairs({ a: 'b' }), ...pairs({ a: 'c' })] }],
  ])('%s is refused, once, in %j', (field, inputs) => {
    expect(() => set(inputs)).toThrow(expect.objectContaining({ errors: [expect.objectContaining({ field })] }));
  });
});
