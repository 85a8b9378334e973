import dns from 'node:dns';
import { writeFileSync } from 'node:fs';
import { createServer, request as sendOn, type IncomingMessage, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Store } from '../../src/store/store';
import { onCleanup, tempDir } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { spawnServe } from '../support/process';
import { freshNamespace, freshStore, redisUrl } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { makeCertificate } from './certificate';
import { callWith, FASTEST, listen } from './support';

const LOGIN = 'ada:p%40ss';
const VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'ALL_PROXY'];
const NO_VARIABLES = Object.fromEntries(VARIABLES.flatMap((name) => [name, name.toLowerCase()]).map((n) => [n, '']));

/** A forward proxy that asks for a login. Whatever host it is asked for, it connects to that port on loopback. */
async function startProxy(server: Server = createServer()) {
  const asked: string[] = [];
  const admits = ({ method, url, headers }: IncomingMessage) => {
    asked.push(`${method} ${url}`);
    return headers['proxy-authorization'] === `Basic ${btoa(decodeURIComponent(LOGIN))}`;
  };
  server.on('request', (request, response) => {
    if (!admits(request)) return void response.writeHead(407).end();
    const { port, pathname, search } = new URL(request.url!);
    const { method, headers } = request;
    const onward = sendOn({ host: '127.0.0.1', port, path: pathname + search, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    request.pipe(onward);
  });
  server.on('connect', (request, socket) => {
    if (!admits(request)) return void socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    const onward = connect(Number(request.url!.split(':').at(-1)), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    onward.on('error', () => socket.destroy());
    socket.on('close', () => onward.destroy());
  });
  return { address: `127.0.0.1:${await listen(server)}`, asked };
}

function setEnv(variables: Record<string, string>): void {
  const replaced = jest.replaceProperty(process, 'env', { ...process.env, ...NO_VARIABLES, ...variables });
  onCleanup(() => replaced.restore());
}

async function useProxy(more = {}, login = LOGIN) {
  useTimings({ retryWaitsMs: [0, 0] });
  const proxy = await startProxy();
  const url = `http://${login}@${proxy.address}`;
  setEnv({ ROWGATE_USE_ENV_PROXY: '1', HTTP_PROXY: url, HTTPS_PROXY: url, ...more });
  return proxy;
}

test.each(['http', 'https'])(
  'HTTPS goes through one kept tunnel of an %s proxy, and is checked end to end',
  async (scheme) => {
    const [ofDestination, ofProxy] = [makeCertificate('api.test'), makeCertificate()];
    const seen: unknown[] = [];
    const port = await listen(
      createHttpsServer(ofDestination, ({ url, headers }, response) => {
        seen.push([url, headers['proxy-authorization']]);
        response.end('{}');
      }),
    );
    const proxy = await startProxy(scheme === 'https' ? createHttpsServer(ofProxy) : createServer());
    const trusted = join(tempDir(), 'trusted.pem');
    writeFileSync(trusted, ofDestination.cert + ofProxy.cert);
    useTimings({ retryWaitsMs: [0, 0] });
    const HTTPS_PROXY = `${scheme}://${LOGIN}@${proxy.address}`;
    const env = { ...NO_VARIABLES, ROWGATE_USE_ENV_PROXY: '1', HTTPS_PROXY, NODE_EXTRA_CA_CERTS: trusted };
    const { api } = await spawnServe(['--redis-url', redisUrl(), '--namespace', freshNamespace()], { env });
    async function run(host: string, rowCount: number) {
      const steps = [limiterStep({ ...FASTEST, max_in_flight: '1' }), callStep(`https://${host}:${port}/{{input.n}}`)];
      const sheet = await api.build({ columns: [N_COLUMN], steps });
      await sheet.addRows(numberedRows(rowCount));
      return (await sheet.finished()).map((row) => row.cells.http_api_call_1);
    }

    expect(await run('api.test', 3)).toMatchObject(Array(3).fill({ status: 'complete' }));
    expect(proxy.asked).toEqual([`CONNECT api.test:${port}`]);
    // The proxy's own certificate is for this address, and must not vouch for the destination.
    expect(await run('127.0.0.1', 1)).toMatchObject([{ error: expect.stringContaining('ALTNAME_INVALID') }]);
    expect(seen).toEqual(['/0', '/1', '/2'].map((url) => [url, undefined]));
  },
);

test('plain HTTP is handed to the proxy as a request', async () => {
  const [{ asked }, { port, calls }] = await Promise.all([useProxy(), startDestination()]);
  const [cell] = await callWith({ endpoint: `http://bob:pw@api.test:${port}/a?b=1`, body_json: [1] });

  expect(cell.status).toBe('complete');
  expect(asked).toEqual([`POST http://api.test:${port}/a?b=1`]);
  expect(calls).toMatchObject([
    { body: '[1]', headers: { host: `api.test:${port}`, authorization: `Basic ${btoa('bob:pw')}` } },
  ]);
});

test.each([{ ROWGATE_USE_ENV_PROXY: '' }, { NO_PROXY: 'other.test,127.0.0.1' }])(
  'with %j it is not used',
  async (env) => {
    const [{ asked }, { url }] = await Promise.all([useProxy(env), startDestination()]);
    expect(await callWith({ endpoint: url })).toMatchObject([{ status: 'complete' }]);
    expect(asked).toEqual([]);
  },
);

test('an alert goes through it too', async () => {
  const noCredit = { status: 429, body: { error: { code: 'insufficient_quota' } } };
  const [{ asked }, hook, { url }] = await Promise.all([
    useProxy({ NO_PROXY: '127.0.0.1' }),
    startDestination(),
    startDestination(() => noCredit),
  ]);
  const alertUrl = `http://chat.test:${hook.port}/hook`;
  const { api } = await startTestServer(new Store(freshStore(), 'workflows'), alertUrl);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(FASTEST), callStep(url)] });
  await sheet.addRows(numberedRows(1));
  await hook.received(1);

  expect(asked).toEqual([`POST ${alertUrl}`]);
  expect(hook.calls[0].json).toMatchObject({ event: 'limiter_paused' });
});

test('a tunnel that is refused has sent nothing, so even a POST is tried again', async () => {
  await useProxy({}, 'ada:wrong');
  const error = 'Failed 3 times: the destination could not be reached (the proxy answered HTTP 407).';
  expect(await callWith({ endpoint: 'https://api.test/' })).toEqual([{ status: 'failed', error, attempts: 3 }]);
});

test('a proxy of another kind is refused by the name of its variable', async () => {
  await useProxy({ HTTPS_PROXY: `socks5://${LOGIN}@127.0.0.1:1` });
  const [cell] = await callWith({ endpoint: 'https://api.test/' });
  expect(cell.error).toBe('HTTPS_PROXY must be an http:// or https:// URL.');
});

describe('a host that comes from a row', () => {
  test('must still be public', async () => {
    const [{ asked }, { port, calls }] = await Promise.all([useProxy(), startDestination()]);
    const urls = [`http://127.0.0.1:${port}`, `http://localhost:${port}`, `https://localhost:${port}`];
    const cells = await callWith(
      { endpoint: '{{input.url}}' },
      urls.map((url) => ({ url })),
    );

    expect(cells).toMatchObject(urls.map(() => ({ error: expect.stringContaining('not a public address') })));
    expect([asked, calls]).toEqual([[], []]);
  });

  test('is given to the proxy as the address that was checked', async () => {
    const [{ asked }, { port, calls }] = await Promise.all([useProxy(), startDestination()]);
    // Nothing connects to this address: the test's proxy goes to loopback whatever it is asked for.
    const lookup = jest
      .spyOn(dns, 'lookup')
      .mockImplementation(((...args: any[]) =>
        args.at(-1)(null, args[0] === 'shop.test' ? '1.2.3.4' : '127.0.0.1', 4)) as any);
    onCleanup(() => lookup.mockRestore());
    await callWith({ endpoint: '{{input.url}}' }, [{ url: `http://shop.test:${port}/` }]);

    expect(asked).toEqual([`CONNECT 1.2.3.4:${port}`]);
    expect(calls).toMatchObject([{ headers: { host: `shop.test:${port}` } }]);
  });
});
