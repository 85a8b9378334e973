import { httpApiCall } from '../../actions/http_api_call/action';
import { configure } from '../../src/plugin/configure';

const CALL = { method: 'POST', endpoint: 'https://api.example.com/batch' };
const BATCH = { ...CALL, batch_size: '100', batch_item: { email: '{{input.email}}' } };
const sources = { columns: new Set(['email']), steps: new Map(), readsSecrets: true };
const set = (inputs: object) => configure(httpApiCall, { inputs: {} }, { inputs }, sources);

function fieldsRefused(inputs: object): string[] {
  try {
    set(inputs);
  } catch (error) {
    return error.errors.map(({ field }) => field);
  }
  return [];
}

test.each([
  ['no body', {}],
  ['the list in body_json', { body_json: { inputs: '{{batch.items}}' } }],
  ['the list in body', { body: [{ name: 'inputs', value: '{{ batch.items }}' }], body_format: 'form_nested' }],
  ['a bare string as the item', { batch_item: '[{{batch.index}}] {{input.email}}' }],
  ['several lists', { batch_results: ['a', 'b.c'], batch_errors: 'errors', batch_error_id: 'index' }],
])('a batch is accepted with %s', (_, inputs) => {
  expect(set({ ...BATCH, ...inputs })).toMatchObject({ warnings: [], inputs });
});

test('an item may be given as the text of its JSON', () => {
  expect(set({ ...BATCH, batch_item: '{"a": "{{input.email}}"}' }).inputs.batch_item).toEqual({ a: '{{input.email}}' });
});

test.each([
  ['batch_size', { ...BATCH, batch_size: '1' }],
  ['batch_size', { ...BATCH, batch_size: '1001' }],
  ['batch_item', { ...CALL, batch_size: '10' }],
  ['batch_item', { ...CALL, batch_item: 'x' }],
  ['batch_item', { ...BATCH, batch_item: '{"a": {{input.email}} }' }],
  ['batch_item', { ...BATCH, batch_item: '{{batch.items}}' }],
  ['batch_results', { ...CALL, batch_results: 'results' }],
  ['batch_results', { ...BATCH, batch_results: '{{input.email}}' }],
  ['batch_error_id', { ...BATCH, batch_errors: 'errors' }],
  ['batch_error_id', { ...BATCH, batch_error_id: 'index' }],
  ['batch_row_id', { ...BATCH, batch_row_id: 'email' }],
  ['method', { ...BATCH, method: 'GET' }],
  ['endpoint', { ...BATCH, endpoint: 'https://api.example.com/{{batch.items}}' }],
  ['body', { ...BATCH, body_format: 'form' }],
  ['body', { ...BATCH, body: [{ name: 'a', value: 'b' }] }],
  ['body_json', { ...CALL, body_json: { a: '{{batch.items}}' } }],
  ['body_json', { ...BATCH, body_json: { a: 'x {{batch.items}}' } }],
  ['body_json', { ...BATCH, body_json: { a: '{{batch.items}}', b: '{{batch.items}}' } }],
  ['body_json', { ...BATCH, body_json: { a: '{{batch.items}}', b: '{{batch.index}}' } }],
])('%s is refused in %j', (field, inputs) => {
  expect(fieldsRefused(inputs)).toEqual([field]);
});
