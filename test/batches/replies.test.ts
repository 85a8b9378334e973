import { fatesFor } from '../../actions/http_api_call/batch-sample';
import { lookupIn } from '../../src/plugin/references';
import { SHAPES } from './shapes';

const BATCH = { method: 'POST', endpoint: 'https://api.example.com', batch_size: '3', batch_item: '{{input.n}}' };
const read = (inputs: object, status: number, body: unknown, names = ['a', 'b', 'c']) =>
  fatesFor(
    { ...BATCH, ...inputs } as never,
    names.map((n) => lookupIn({ input: { n } })),
    { status, text: JSON.stringify(body) },
  );
const rule = (variable: string, value: string, then: string) => ({
  reply_rules: [{ if: [{ conditions: [{ variable, operator: 'is', values: [value] }] }], then }],
});
const ERRORS = { batch_errors: 'errors', batch_error_id: 'index' };
const RESULTS = { batch_results: 'items' };
const BY_ID = { ...RESULTS, batch_result_id: 'n', batch_row_id: '{{input.n}}' };
const all = (fate: string) => `${fate} ${fate} ${fate}`;

// prettier-ignore
const EDGES: typeof SHAPES = [
  ['a refusal of the call, whatever it lists', ERRORS, 429, { errors: [{ index: 0 }] }, all('again')],
  ['a 500', RESULTS, 500, { items: [{}, {}, {}] }, all('unknown')],
  ['a 503', {}, 503, {}, all('again')],
  ['a 404', {}, 404, {}, all('failed')],
  ['a 422 with no list', RESULTS, 422, { message: 'bad' }, all('halved')],
  ['a 400 whose errors name no row', ERRORS, 400, { errors: [{ message: 'bad' }] }, all('halved')],
  ['a 400 that is a bare list of errors', {}, 400, [{ message: 'a' }, { message: 'b' }, { message: 'c' }], all('halved')],
  ['a 400 that names one row', ERRORS, 400, { errors: [{ index: 1 }] }, 'again failed again'],
  ['a 400 with a result for one row', BY_ID, 400, { items: [{ n: 'a' }] }, 'complete again again'],
  ['a 400 with results that fit no row', RESULTS, 400, { items: [{ id: 1 }] }, all('unknown')],
  ['only a list of failures', ERRORS, 200, { errors: [{ index: 2 }] }, 'complete complete failed'],
  ['a failure that names no row', ERRORS, 200, { errors: [{ index: 2 }, {}] }, 'unknown unknown failed'],
  ['one row that is rate limited among results', { ...RESULTS, ...ERRORS }, 200, { items: [{}, {}], errors: [{ index: 0, code: 'RATE_LIMITED' }] }, 'failed complete complete'],
  ['an id beside an error, and a null', {}, 200, [{ id: 1, error: 'bad' }, null, { id: 3 }], 'failed complete complete'],
  ['a row that is listed twice', BY_ID, 200, { items: [{ n: 'a' }, { n: 'a', error: 'bad' }, { n: 'b' }] }, 'failed complete unknown'],
  ['a bare list that is too short', {}, 200, [{ id: 1 }], all('unknown')],
  ['no list where one is named', RESULTS, 200, { ok: true }, all('unknown')],
  ['errors beside data', {}, 200, { results: [{ id: 1 }], errors: [{ message: 'bad' }] }, all('unknown')],
  ['a count of failures', {}, 200, { FailedRecordCount: 1 }, all('unknown')],
  ['an error inside a list that is not named', {}, 200, { items: [{ id: 1 }, { id: 2, error: 'bad' }] }, all('unknown')],
  ['empty errors', {}, 200, { errors: [], failed: 0 }, all('complete')],
  ['a rule on a result', { ...RESULTS, ...rule('{{reply.body.state}}', 'bounced', 'fail') }, 200, { items: [{}, { state: 'bounced' }, {}] }, 'complete failed complete'],
  ['a rule on a row', rule('{{input.n}}', 'a', 'fail'), 202, {}, 'failed complete complete'],
  ['a rule that completes a 207', rule('{{reply.status}}', '207', 'complete'), 207, {}, all('complete')],
];

test.each([...SHAPES, ...EDGES])('%s', (_, inputs, status, body, fates) => {
  expect(read(inputs, status, body).map(({ fate }) => fate)).toEqual(fates.split(' '));
});

test('outputs and picks read the result, and a failure has its own words', () => {
  const body = { items: [{ id: 7, more: 1 }, null], errors: [{ index: 1, message: 'bad address' }] };
  expect(read({ ...RESULTS, ...ERRORS }, 200, body)).toEqual([
    { fate: 'complete', outputs: { id: 7, more: 1 } },
    { fate: 'failed', error: expect.stringMatching(/: bad address$/) },
    { fate: 'complete', outputs: {} },
  ]);
  const picks = { pick_outputs: [{ name: 'key', value: 'id' }] };
  expect(read({ ...RESULTS, ...ERRORS, ...picks }, 200, body)[0].outputs).toEqual({ key: 7 });
});

test('one answer for all gives only what is picked', () => {
  const outputsWith = (inputs: object) => read(inputs, 202, { job: 'j1', more: 1 })[2].outputs;
  expect(outputsWith({})).toEqual({});
  expect(outputsWith({ pick_outputs: [{ name: 'job', value: 'job' }] })).toEqual({ job: 'j1' });
  expect(outputsWith({ pick_outputs: [{ name: 'job', value: 'typo' }] })).toEqual({ job: null });
});

test('mixed results say what to set, and a lone row is not halved', () => {
  expect(read({}, 207, {})[0].error).toContain('batch_results');
  expect(read({}, 400, {}, ['a'])[0].fate).toBe('failed');
});
