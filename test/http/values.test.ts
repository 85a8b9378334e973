import fc from 'fast-check';
import type { HttpInputs } from '../../actions/http_api_call/inputs';
import { parseReply } from '../../actions/http_api_call/json-text';
import { buildRequest, previewRequest } from '../../actions/http_api_call/request';
import { lookupIn, readPath } from '../../src/plugin/references';
import { startDestination } from '../support/destination';
import { API_KEY, callStep, startTestServer } from '../support/server';
import { callWith, pairs, setSecret } from './support';

const inputsWith = (more: object) => ({ method: 'POST', endpoint: 'http://api.test/', ...more }) as HttpInputs;
const requestFor = (inputs: object, input = {}) => buildRequest(inputsWith(inputs), lookupIn({ input }));
const typed = (type: string, v: unknown) => requestFor({ body_json: [`{{input.v | ${type}}}`] }, { v }).body;

test.each<[string, unknown, string]>([
  ['number', '12', '12'],
  ['number', ' -3.50 ', '-3.50'],
  ['number', '12345678901234567890123', '12345678901234567890123'],
  ['number', '0.1234567890123456789012', '0.1234567890123456789012'],
  ['number', '+007', '7'],
  ['number', '.5', '0.5'],
  ['number', '5.', '5'],
  ['number', '1E+3', '1E+3'],
  ['number', 4.5, '4.5'],
  ['number', '', 'null'],
  ['number', undefined, 'null'],
  ['boolean', 'YES', 'true'],
  ['boolean', 'False', 'false'],
  ['boolean', 0, 'false'],
  ['boolean', ' ', 'null'],
  ['json', '{"id": 12345678901234567890, "__proto__": [1.10]}', '{"id":12345678901234567890,"__proto__":[1.10]}'],
  ['json', '{"isLosslessNumber":true,"toJSON":"x"}', '{"isLosslessNumber":true,"toJSON":"x"}'],
  ['json', '"{{secret.TOKEN}}"', '"{{secret.TOKEN}}"'],
  ['json', { a: 1 }, '{"a":1}'],
])('as a %s, %j is sent as %s', (type, value, sent) => {
  expect(typed(type, value)).toBe(`[${sent}]`);
});

test.each<[string, unknown]>([
  ...['1,5', '$5', '0x10', 'NaN', '.', '1, "admin": true', true].map((value): [string, unknown] => ['number', value]),
  ['boolean', 'maybe'],
  ['boolean', 'constructor'],
  ['json', '1, "admin": true'],
  ['json', '['.repeat(50_000) + ']'.repeat(50_000)],
])('a %s that does not fit is refused by its column (%#)', (type, value) => {
  expect(() => typed(type, value)).toThrow(`{{input.v | ${type}}} must be`);
});

test('no row text adds a key or changes the shape of a body', () => {
  const text = fc.oneof(fc.json(), fc.string({ unit: fc.constantFrom(...'"{}[],:1.e\\ a') }));
  fc.assert(
    fc.property(fc.constantFrom('number', 'boolean', 'json'), text, (type, v) => {
      let body;
      try {
        body = requestFor({ body_json: { a: `{{input.v | ${type}}}`, z: 1 } }, { v }).body!;
      } catch (error) {
        return void expect(error).toMatchObject({ code: 'invalid_value' });
      }
      expect(Object.keys(JSON.parse(body))).toEqual(['a', 'z']);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each<[string, unknown]>([
  ['12345678901234567891', '12345678901234567891'],
  ['{"a":-9007199254740993,"a":\n9007199254740993}', { a: '9007199254740993' }],
  [
    '[9007199254740991,0.12345678901234567891,12345678901234567891]',
    [9007199254740991, 0.12345678901234568, '12345678901234567891'],
  ],
  ['[12345678901234567891,]', undefined],
])('the reply %s is read as %j', (text, value) => {
  expect(parseReply(text)).toEqual(value);
});

test('a type applies to a whole string, also in a query, and not inside other text', () => {
  const query_params = pairs({ on: '{{input.v|boolean}}', note: 'is {{input.v | number}}' });
  expect(requestFor({ query_params }, { v: 'Yes' }).url.search).toBe('?on=true&note=is%20Yes');
});

test('omit_empty leaves out an empty typed value, but not a null that was typed', () => {
  const body_json = {
    a: '{{input.v | number}}',
    b: { c: '{{input.v | json}}', d: null },
    e: ['{{input.v | boolean}}'],
  };
  expect(requestFor({ body_json, omit_empty: true }).body).toBe('{"b":{"d":null},"e":[null]}');
});

test('a form sends nested values as JSON text, or under nested keys', () => {
  const body = pairs({ a: { b: ['c d', '{{input.n | number}}'] }, m: '{{input.m | json}}', none: null });
  const sent = (body_format: string, m = '{"k&":"[v]"}') => requestFor({ body, body_format }, { n: '1.50', m }).body;
  expect(Object.fromEntries(new URLSearchParams(sent('form')))).toEqual({
    a: '{"b":["c d",1.50]}',
    m: '{"k&":"[v]"}',
    none: '',
  });
  expect(sent('form_nested')).toBe('a[b][0]=c+d&a[b][1]=1.50&m[k%26]=%5Bv%5D&none=');
  expect(() => sent('form_nested', '{"x][admin":1}')).toThrow('has a bracket');
});

test.each<[string, unknown]>([
  ['fields.System.Title', 'title'],
  ['fields.System.AssignedTo.name', 'Ada'],
  ['fields.System.Id', 7],
  ['list.0.a.b', false],
  ['fields.System.Missing', undefined],
  ['fields.constructor', undefined],
])('the path %s finds %j', (path, value) => {
  const fields = { System: { Id: 7 }, 'System.Title': 'title', 'System.AssignedTo': { name: 'Ada' } };
  expect(readPath({ fields, list: [{ 'a.b': false }] }, path)).toBe(value);
});

test.each([
  ['DELETE', '/items/{{input.id}}', undefined],
  ['GET', '/items/{{input.id}}?a=1', undefined],
  ['PUT', '/items/{{input.id}}{{input.id}}', undefined],
  ['POST', '/items/{{input.id}}/notes', undefined],
  ['POST', '/items/{{input.id}}/', undefined],
  ['POST', '/items/{{input.id}}', '/items/'],
  ['DELETE', '/items/v{{input.id}}', '/items/v'],
  ['DELETE', '/items/?id={{input.id}}', '/items/'],
])('with an empty id, %s %s goes to %s', (method, path, pathname) => {
  const build = () => requestFor({ method, endpoint: `http://api.test${path}` }, { id: '' });
  if (pathname) expect(build().url.pathname).toBe(pathname);
  else expect(build).toThrow('empty_path_segment: {{input.id}} is empty');
});

test('a row whose value does not fit fails alone, and sends nothing', async () => {
  const { url, calls } = await startDestination();
  const inputs = { method: 'PUT', endpoint: `${url}/{{input.id}}`, body: pairs({ n: '{{input.amount | number}}' }) };
  const cells = await callWith(inputs, [
    { id: 'a', amount: 'ten' },
    { id: '', amount: '1' },
    { id: 'c', amount: '10' },
  ]);
  expect(cells.map((cell) => cell.error)).toEqual([
    expect.stringMatching(/input\.amount.*"ten"/),
    expect.stringMatching(/^empty_path_segment/),
    undefined,
  ]);
  expect(calls.map((call) => call.body)).toEqual(['{"n":10}']);
});

test('a typed secret is neither quoted when it does not fit, nor needed for a preview', async () => {
  setSecret('PIN', 'abc');
  const body = pairs({ pin: '{{secret.PIN | number}}' });
  const [cell] = await callWith({ endpoint: (await startDestination()).url, body });
  expect(cell.error).toBe('{{secret.PIN | number}} must be a number such as 12 or -3.50.');
  expect(previewRequest(inputsWith({ body }), lookupIn({})).body).toBe('{"pin":"{{secret.PIN}}"}');
});

test.each([
  '"body": [{"name": "ids", "value": [12345678901234567891, 0.12345678901234567891, 5]}]',
  '"body_json": {"ids": [12345678901234567891, 0.12345678901234567891, 5]}',
  '"body_json": "{\\"ids\\": [12345678901234567891, 0.12345678901234567891, 5]}"',
])('long numbers in %s keep every digit, also when a client saves the step again', async (input) => {
  const [{ api, url }, destination] = await Promise.all([startTestServer(), startDestination()]);
  const sheet = await api.build({ columns: ['n'], steps: [callStep(destination.url, { body: null })] });
  const reply = await fetch(`${url}/api/v1${sheet.path}/actions/http_api_call_1`, {
    method: 'PATCH',
    headers: { authorization: `Bearer ${API_KEY}` },
    body: `{"inputs": {${input}, "query_params": [{"name": "id", "value": 12345678901234567891}]}}`,
  });
  const { data, warnings } = (await reply.json()) as any;
  expect(warnings).toBeUndefined();
  await sheet.steps[0].configure(data.inputs);
  await sheet.addRows([{ n: '1' }]);

  expect(await destination.received(1)).toMatchObject([
    { url: '/?id=12345678901234567891', body: '{"ids":[12345678901234567891,0.12345678901234567891,5]}' },
  ]);
});

describe('a path that a reply or a JSON input does not have', () => {
  const lookup = lookupIn({ input: { user: { name: '', phone: null } }, call_1: { email: 'a@b.test' } });
  const sent = (inputs: object) => buildRequest(inputsWith(inputs), lookup).body;
  const absent = { a: '{{call_1.emial}}', b: '{{input.user.nmae}}', c: '{{call_1.count | number}}' };

  test('leaves its key out, so that no field is blanked', () => {
    expect(sent({ body_json: { ...absent, inner: absent, d: '{{call_1.email}}' } })).toBe(
      '{"inner":{},"d":"a@b.test"}',
    );
    expect(sent({ body: pairs({ ...absent, d: 'x' }), body_format: 'form' })).toBe('d=x');
    expect(sent({ batch_size: '2', batch_item: absent })).toBe('[{}]');
  });

  test('is told apart from an empty value, and is sent as one if it asks for text', () => {
    const body_json = {
      a: '{{input.user.name}}',
      b: '{{input.user.phone}}',
      c: '{{input.blank}}',
      d: '{{call_1.emial | text}}',
      e: ['{{call_1.emial}}'],
      f: '{{12345678901234567890 | number}}',
      g: '{{skipped_1.email}}',
    };
    expect(sent({ body_json })).toBe('{"a":"","b":"","c":"","d":"","e":[""],"f":12345678901234567890,"g":""}');
  });
});
