import type { Socket } from 'node:net';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { onCleanup } from '../support/cleanup';
import { startDestination, type Reply } from '../support/destination';
import { until } from '../support/wait';
import { callWith, pairs, startRawDestination } from './support';

const MAX_BYTES = 2 * 1024 * 1024;
const JSON_TEXT = '{"name":"Zoë"}';
const DEEP = '['.repeat(5000) + ']'.repeat(5000);

const packed = (encoding: string, body: Buffer, status = 200) => ({
  status,
  body,
  headers: { 'content-encoding': encoding },
});

async function cellFor(reply: Reply) {
  const { url, calls } = await startDestination(() => reply);
  const [cell] = await callWith({ endpoint: url, headers: pairs({ 'Accept-Encoding': 'gzip, deflate, br' }) });
  expect(calls).toHaveLength(1);
  return cell;
}

test.each<[string, Reply, object]>([
  [
    'an object',
    { status: 201, body: { id: 1, tags: [], meta: {}, no: null } },
    { id: 1, tags: [], meta: {}, no: null },
  ],
  ['a list', { body: [1, { a: 2 }] }, { response_body: [1, { a: 2 }] }],
  ['null', { body: 'null' }, { response_body: null }],
  ['text', { body: '<p>fine</p>' }, { response_body: '<p>fine</p>' }],
  ['broken JSON', { body: '{"a":' }, { response_body: '{"a":' }],
  ['nothing', { status: 204, body: '' }, { response_body: '' }],
  ['JSON after a byte-order mark', { body: `\ufeff${JSON_TEXT}` }, { name: 'Zoë' }],
  ['bytes that are no text', { body: Buffer.from([0, 255]) }, { response_body: '\0\ufffd' }],
  ['half a surrogate pair', { body: '{"a":"\\ud83d"}' }, { a: '\ud83d' }],
  ['a 64-bit id', { body: '{"id":12345678901234567891,"n":1.5}' }, { id: '12345678901234567891', n: 1.5 }],
  ['JSON nested 5,000 deep', { body: DEEP }, { response_body: DEEP }],
  ['gzip', packed('gzip', gzipSync(JSON_TEXT)), { name: 'Zoë' }],
  ['deflate', packed('deflate', deflateSync(JSON_TEXT)), { name: 'Zoë' }],
  ['br', packed('BR', brotliCompressSync(JSON_TEXT)), { name: 'Zoë' }],
  ['nothing, said to be gzip', packed('gzip', Buffer.alloc(0)), { response_body: '' }],
])('a reply of %s completes the cell', async (_, reply, outputs) => {
  expect(await cellFor(reply)).toEqual({ status: 'complete', outputs, attempts: 1 });
});

test('a reply of exactly the largest size is kept', async () => {
  expect((await cellFor({ body: 'x'.repeat(MAX_BYTES) })).outputs?.response_body).toHaveLength(MAX_BYTES);
});

test.each<[string, Reply, RegExp]>([
  ['one byte too many', { body: 'x'.repeat(MAX_BYTES + 1) }, /^reply_too_large.*2097152 bytes/],
  ['too many bytes once unpacked', packed('gzip', gzipSync(Buffer.alloc(MAX_BYTES + 1))), /^reply_too_large/],
  ['broken gzip', packed('gzip', Buffer.from('plain')), /^reply_unreadable.*gzip/],
  ['an unknown packing', packed('zstd', Buffer.from('????')), /^reply_unreadable.*zstd/],
  ['a packed error', packed('gzip', gzipSync('no such lead'), 404), /HTTP 404.*no such lead$/],
  ['a huge error', { status: 400, body: 'x'.repeat(MAX_BYTES + 1) }, /HTTP 400.*: x{300}$/],
])('a reply of %s fails the cell', async (_, reply, error) => {
  expect(await cellFor(reply)).toMatchObject({ status: 'failed', error: expect.stringMatching(error) });
});

test('an endless reply is cut off', async () => {
  const { url, sockets } = await startRawDestination((socket) => {
    const pour = () => socket.write(Buffer.alloc(1 << 16, 'x'), (error) => error || setImmediate(pour));
    socket.write('HTTP/1.1 200 OK\r\n\r\n', pour);
  });
  const [cell] = await callWith({ endpoint: url });

  expect(cell.error).toMatch(/^reply_too_large/);
  await until(() => sockets[0].destroyed, 'the connection to be closed');
});

const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';
const UNKNOWN = /^outcome_unknown/;

test.each([
  ['interim replies first', `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n${OK}`],
  ['no length', 'HTTP/1.0 200 OK\r\n\r\nok'],
  ['bytes after its end', `${OK}and more`],
])('a reply with %s completes the cell', async (_, bytes) => {
  const { url } = await startRawDestination((socket) => socket.end(bytes));
  expect(await callWith({ endpoint: url })).toMatchObject([{ status: 'complete', outputs: { response_body: 'ok' } }]);
});

test.each([
  ['an upgrade', 'HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n', /HTTP 101/],
  ['a bare 101', 'HTTP/1.1 101 Switching\r\n\r\n', /HTTP 101/],
  ['an interim reply alone', 'HTTP/1.1 102 Processing\r\n\r\n', UNKNOWN],
  ['no byte', '', UNKNOWN],
  ['another protocol', '220 mail ready\r\n', UNKNOWN],
  ['half a head', 'HTTP/1.1 200 OK\r\nContent-', UNKNOWN],
  ['half a body', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"a"', UNKNOWN],
  ['a broken chunk', 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\nzz\r\n', UNKNOWN],
  ['an oversize head', `HTTP/1.1 200 OK\r\nX: ${'x'.repeat(100_000)}\r\n\r\n`, UNKNOWN],
  ['half an error', 'HTTP/1.1 422 No\r\nContent-Length: 99\r\n\r\nbad email', /HTTP 422.*bad email/],
])('a POST answered with %s fails and is not sent again', async (_, bytes, error) => {
  const { url, sockets } = await startRawDestination((socket) => socket.end(bytes));

  expect(await callWith({ endpoint: url })).toMatchObject([{ status: 'failed', error: expect.stringMatching(error) }]);
  expect(sockets).toHaveLength(1);
});

/** Makes the timers of exactly this length run out after 300 ms. */
function hurry(ms: number): void {
  const real = setTimeout;
  const quick = (task: () => void, delay: number, ...rest: unknown[]) =>
    real(task, delay === ms ? 300 : delay, ...rest);
  const spy = jest.spyOn(globalThis, 'setTimeout').mockImplementation(quick as typeof setTimeout);
  onCleanup(() => spy.mockRestore());
}

function drip(socket: Socket): void {
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  const timer = setInterval(() => socket.write('.'), 20);
  socket.on('close', () => clearInterval(timer));
}

test.each([
  ['silence', () => {}],
  ['a reply that drips for ever', drip],
])('%s ends after 30 s', async (_, answer) => {
  hurry(30_000);
  const { url, sockets } = await startRawDestination(answer);
  const [cell] = await callWith({ endpoint: url });

  expect(cell.error).toMatch(/^outcome_unknown.*within 30 s/);
  await until(() => sockets[0].destroyed, 'the connection to be closed');
});

test('a handshake that never ends is given up after 10 s, and the POST is tried again as it was never sent', async () => {
  hurry(10_000);
  const { url, sockets } = await startRawDestination(() => {});
  const [cell] = await callWith({ endpoint: url.replace('http', 'https') });

  expect(cell).toMatchObject({ attempts: 3, error: expect.stringMatching(/could not be reached.*within 10 s/) });
  expect(sockets).toHaveLength(3);
});
