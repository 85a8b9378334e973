import fc from 'fast-check';
import { isPublicAddress } from '../../src/http/public-address';
import { startDestination, type Call } from '../support/destination';
import { callStep, startTestServer } from '../support/server';
import { callWith, pairs, setSecret } from './support';

const TRICKY = ['/', '\\', '..', '?', '#', '&a=', '%', '%2e', '+', ' ', '"', "'", '","x":"', '@', ':', '$&', 'é', '😀'];
const REFERENCES = ['{{secret.TOKEN}}', '{{input.n}}', '{{', '}}'];

function texts(extra: string[]): string[] {
  const unit = fc.oneof(
    fc.constantFrom(...TRICKY, ...REFERENCES, ...extra),
    fc.string({ unit: 'grapheme', maxLength: 2 }),
  );
  return fc.sample(fc.string({ unit, maxLength: 6 }), { seed: 4020, numRuns: 120 });
}

/** Sends one row for each text, and gives the calls in the order of the texts. */
async function send(values: string[], inputs: (url: string) => object): Promise<Call[]> {
  setSecret('TOKEN', 'must-not-be-read');
  const { url, calls } = await startDestination();
  const rows = values.map((text, n) => ({ n: `${n}`, text }));
  const given: any = inputs(url);
  await callWith({ ...given, headers: [...pairs({ n: '{{input.n}}' }), ...(given.headers ?? [])] }, rows);
  expect(calls).toHaveLength(values.length);
  return calls.sort((a, b) => Number(a.headers.n) - Number(b.headers.n));
}

describe('row text stays text', () => {
  const text = '{{input.text}}';

  test('in a path, a query and a JSON body', async () => {
    const values = texts(['\r\n', '\0', '\t']).filter((value) => !['', '.', '..'].includes(value));
    const calls = await send(values, (url) => ({
      endpoint: `${url}/a/${text}/b?first=${text}`,
      query_params: pairs({ second: text }),
      body: pairs({ alone: text, inside: [{ mixed: `<${text}>` }] }),
    }));

    values.forEach((value, index) => {
      const [path, query, ...rest] = calls[index].url.split('?');
      expect(rest).toEqual([]);
      expect(path.split('/').map(decodeURIComponent)).toEqual(['', 'a', value, 'b']);
      expect([...new URLSearchParams(query)].flat()).toEqual(['first', value, 'second', value]);
      expect(calls[index].json).toEqual({ alone: value, inside: [{ mixed: `<${value}>` }] });
    });
  });

  test('in a header and a form', async () => {
    const values = texts([]);
    const calls = await send(values, (endpoint) => ({
      endpoint,
      headers: pairs({ 'x-text': `<${text}>` }),
      body: pairs({ text }),
      body_format: 'form',
    }));

    values.forEach((value, index) => {
      const { headers, body } = calls[index];
      expect(Buffer.from(headers['x-text'] as string, 'latin1').toString()).toBe(`<${value}>`);
      expect(Object.keys(headers)).toEqual(Object.keys(calls[0].headers));
      expect([...new URLSearchParams(body)]).toEqual([['text', value]]);
    });
  });

  test('with half a surrogate pair in it', async () => {
    const [call] = await send(['a\ud83d'], (url) => ({ endpoint: `${url}/${text}`, body: pairs({ text }) }));
    expect(call).toMatchObject({ url: '/a%EF%BF%BD', json: { text: 'a\ud83d' } });
  });

  test.each([
    ['/a/{{input.text}}/b', {}, ['.', '..'], 'would change its path'],
    ['/a/.{{input.text}}', {}, ['.', ''], 'would change its path'],
    ['/', { 'X-Note': text }, ['a\r\nX-Admin: 1', 'a\nb', 'a\0', 'a\x7f'], 'The header X-Note'],
  ])('or nothing is sent: %s with headers %j', async (path, headers, values, error) => {
    const { url, calls } = await startDestination();
    const rows = values.map((value) => ({ text: value }));
    const cells = await callWith({ endpoint: url + path, headers: pairs(headers) }, rows);

    expect(cells).toEqual(values.map(() => ({ status: 'failed', error: expect.stringContaining(error) })));
    expect(calls).toEqual([]);
  });
});

describe('a host from row data', () => {
  const LOOPBACK = ['127.0.0.1', 'localhost', 'LOCALHOST', '127.1', '2130706433', '0x7f.0.0.1', '0177.0.0.1'];
  const notPublic = { status: 'failed', error: expect.stringContaining('is not a public address') };

  test.each([
    ['the host', (port: number) => `http://{{input.to}}:${port}/`, () => [...LOOPBACK, '[::ffff:127.0.0.1]']],
    ['the URL', () => '{{input.to}}', (port: number) => LOOPBACK.map((host) => `http://a@${host}:${port}/`)],
    ['the start of the URL', () => '{{input.to}}/path', (port: number) => [`https://localhost:${port}`]],
    ['a part of the host', (port: number) => `http://127.0.0.{{input.to}}:${port}/`, () => ['1']],
    ['the port', () => 'http://127.0.0.1:{{input.to}}/', (port: number) => [`${port}`]],
  ])('is refused on loopback when the row gives %s', async (_, endpoint, values) => {
    const { port, calls } = await startDestination();
    const rows = values(port).map((to) => ({ to }));

    expect(await callWith({ endpoint: endpoint(port) }, rows)).toEqual(rows.map(() => notPublic));
    expect(calls).toEqual([]);
  });

  test("is refused after the same host, typed, was called, and also from an earlier step's reply", async () => {
    const [{ api }, destination] = await Promise.all([startTestServer(), startDestination()]);
    const url = `http://localhost:${destination.port}/`;
    destination.replyWith(() => ({ body: { next: url } }));
    const sheet = await api.build({ columns: ['n'], steps: [callStep(url), callStep('{{http_api_call_1.next}}')] });
    await sheet.addRows([{ n: '1' }]);

    const [{ cells }] = await sheet.finished();
    expect(cells).toMatchObject({ http_api_call_1: { status: 'complete' }, http_api_call_2: notPublic });
    expect(destination.calls).toHaveLength(1);
  });

  test('cannot end the host early, and must be an HTTP URL', async () => {
    const { port, calls } = await startDestination();
    const rows = ['/', '#', '?', '\\', '@'].map((end) => ({ to: `127.0.0.1:${port}${end}` }));
    const inHost = await callWith({ endpoint: `http://{{input.to}}localhost:${port}/` }, rows);
    const asUrl = await callWith({ endpoint: '{{input.to}}' }, [{ to: '' }, { to: `ftp://127.0.0.1:${port}` }]);

    expect(inHost.map((cell) => cell.error)).toEqual(rows.map(() => expect.stringContaining('part of its host')));
    expect(asUrl.map((cell) => cell.error)).toEqual(Array(2).fill(expect.stringContaining('not an http://')));
    expect(calls).toEqual([]);
  });

  test('is public only outside the private, link-local and reserved ranges', () => {
    const open = ['1.2.3.4', '172.32.0.1', '100.128.0.1', '2a00:1::1', '::ffff:1.2.3.4'];
    const closed = [
      ...['0.0.0.0', '10.1.2.3', '100.64.0.1', '127.9.9.9', '169.254.1.1', '172.16.0.1', '172.31.255.255'],
      ...['192.0.0.1', '192.168.1.1', '198.18.0.1', '224.0.0.1', '240.0.0.1', '255.255.255.255'],
      ...['::', '::1', '::a00:1', '::ffff:10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::', '2001::1'],
      ...['fc00::1', 'fd12::1', 'fe80::1', 'fec0::1', 'ff02::1'],
    ];
    expect([...open, ...closed].filter(isPublicAddress)).toEqual(open);
  });
});
