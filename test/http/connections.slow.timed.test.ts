import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import tls from 'node:tls';
import { createSharedLimit } from '../../src/index';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { fullestWindow } from '../support/pace';
import { RELEASE, SAVE, startProxy, TURN, type RedisProxy } from '../support/proxy';
import { freshStore, redisUrl } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { freeze, until } from '../support/wait';
import { makeCertificate } from './certificate';
import { callWith, listen } from './support';

const certificate = makeCertificate();

/** Does for this process what NODE_EXTRA_CA_CERTS does for a new one. */
function trustCertificate(): void {
  const { connect } = tls;
  const trusting = (options: tls.ConnectionOptions) => connect({ ...options, ca: certificate.cert });
  const spy = jest.spyOn(tls, 'connect').mockImplementation(trusting as typeof connect);
  onCleanup(() => spy.mockRestore());
}

/** How long to put off the handshake of connection number `index`. */
type Delay = (index: number) => number | Promise<number>;

/** An HTTPS destination that records paths as numbers. */
async function startSecureDestination(delayMs: Delay = () => 0, keepsAlive = true, refusals = 0) {
  const [arrivals, times]: number[][] = [[], []];
  // In TLS 1.3 a call can arrive with the end of its handshake still unread, and a busy server then reads two sockets
  // in the order of their handshakes. In 1.2 it has finished first, so what it records is the order of the calls.
  const server = createHttpsServer({ ...certificate, maxVersion: 'TLSv1.2' }, (request, response) => {
    arrivals.push(Number(request.url!.slice(1)));
    times.push(performance.now());
    if (arrivals.length <= refusals) return void response.writeHead(429, { 'retry-after': '2' }).end();
    response.writeHead(200, keepsAlive ? {} : { connection: 'close' }).end('{"secure":true}');
  });
  let connections = 0;
  const port = await listen(
    createServer({ pauseOnConnect: true }, async (socket) => {
      setTimeout(() => server.emit('connection', socket), await delayMs(connections++)).unref();
    }),
  );
  return { url: `https://127.0.0.1:${port}`, port, arrivals, times, connections: () => connections };
}

test('HTTPS works with a trusted certificate', async () => {
  trustCertificate();
  const { url } = await startSecureDestination();
  expect(await callWith({ endpoint: url })).toMatchObject([{ status: 'complete', outputs: { secure: true } }]);
});

test.each([
  ['is not trusted', '127.0.0.1', () => {}, 'SELF_SIGNED_CERT'],
  ['names another host', 'localhost', trustCertificate, 'ALTNAME_INVALID'],
])('nothing is sent to a destination whose certificate %s', async (_, host, prepare, code) => {
  useTimings({ retryWaitsMs: [0, 0] });
  prepare();
  const { port, arrivals } = await startSecureDestination();
  const [cell] = await callWith({ endpoint: `https://${host}:${port}/` });

  expect(cell).toMatchObject({ status: 'failed', error: expect.stringContaining(code) });
  expect(arrivals).toEqual([]);
});

describe('when opening a connection is slow, calls keep their order and their pace', () => {
  async function start(destination: { url: string }, rowCount: number, step: object = {}, store?: Store) {
    trustCertificate();
    const { api } = await startTestServer(store);
    // The destination shares this thread, so handshakes delay its readings. A gap of 100 ms leaves room for that.
    const steps = [
      limiterStep({ requests: '10', per: 'second' }),
      { ...callStep(`${destination.url}/{{input.n}}`), ...step },
    ];
    const sheet = await api.build({ columns: [N_COLUMN], steps });
    await sheet.addRows(numberedRows(rowCount));
    return sheet;
  }

  const run = async (...args: Parameters<typeof start>) => (await start(...args)).finished();

  test.each<[string, Delay, boolean]>([
    ['every handshake takes 200 ms', () => 200, true],
    ['handshakes take uneven times, and no connection is kept', (index) => [300, 0, 120, 20][index % 4], false],
    ['handshakes stall for 1.5 s and then end in a rush', (index) => Math.max(0, 1500 - index * 60), true],
  ])('%s', async (_, delayMs, keepsAlive) => {
    const destination = await startSecureDestination(delayMs, keepsAlive);
    await run(destination, 24);

    expect(destination.arrivals).toEqual(range(24));
    expect(fullestWindow(destination.times, 1000)).toBeLessThanOrEqual(11);
  });

  test('rows in between make no call', async () => {
    const destination = await startSecureDestination((index) => (index === 0 ? 500 : 0));
    const run_if = { conditions: [{ conditions: [{ variable: '.n', operator: 'is', values: ['0', '2', '4'] }] }] };
    await run(destination, 6, { run_if });

    expect(destination.arrivals).toEqual([0, 2, 4]);
  });

  test('a refusal also holds the calls that were still connecting', async () => {
    const destination = await startSecureDestination((index) => [500, 1200, 1200, 1200][index] ?? 0, false, 1);
    await run(destination, 4);

    expect(destination.arrivals).toEqual([0, 0, 1, 2, 3]);
    // The hold is counted on another clock, which is rounded to the millisecond.
    expect(destination.times[1] + 2 - destination.times[0]).toBeGreaterThanOrEqual(2000);
  });

  test.each([
    ['the only call that is connecting', 0],
    ['several calls that are connecting', 100],
  ])('a freeze sends back %s, and no later row goes first', async (_, delayMs) => {
    const destination = await startSecureDestination((index) => {
      if (index === 2) freeze(1200);
      return index === 1 ? 2 * delayMs : 0;
    }, false);
    await run(destination, 8);

    expect(destination.arrivals).toEqual(range(8));
  });

  // Each row is then released again while others that must go back would still be connecting.
  test.each([
    ['a refusal', 1, 0],
    ['a freeze', 0, 1200],
  ])('when every handshake outlasts the hold, %s sends each row back once at most', async (_, refusals, freezeMs) => {
    const destination = await startSecureDestination(
      (index) => {
        if (index === 5) freeze(freezeMs);
        return 2500;
      },
      false,
      refusals,
    );
    await run(destination, 30);

    expect(destination.arrivals.slice(refusals)).toEqual(range(30));
    expect(destination.connections()).toBeLessThanOrEqual(2 * 30);
  });

  describe('when Redis is slow as well, no row goes ahead of a refused one', () => {
    let proxy: RedisProxy;
    let store: Store;
    beforeEach(async () => {
      proxy = await startProxy(redisUrl());
      store = new Store({ ...freshStore(), connection: proxy.url }, 'workflows');
    });

    // On a machine that takes over 250 ms to return the rows, the release is undone for its lateness alone.
    test.each([
      ['alone', 1],
      ['with an unsent one', 2],
    ])('that went back %s before the release was heard of', async (_, earlierRows) => {
      let connectFirst!: (delayMs: number) => void;
      const firstDelay = new Promise<number>((resolve) => (connectFirst = resolve));
      let laterDelayMs = 60_000;
      const destination = await startSecureDestination((index) => (index === 0 ? firstDelay : laterDelayMs), false, 1);
      const sheet = await start(destination, 20, {}, store);
      await until(() => destination.connections() >= earlierRows, 'the earlier rows to be connecting');

      const passOn = await proxy.holdReply(RELEASE);
      laterDelayMs = 0;
      connectFirst(0);
      await until(async () => (await sheet.steps[0].get('/limiter')).in_flight === 1, 'the earlier rows to be back');
      passOn();
      await sheet.finished();

      expect(destination.arrivals).toEqual([0, ...range(20)]);
    });

    test('whose save waits behind another for several slots', async () => {
      // The first call connects once its row has been saved as running, and the reply to that takes half a second.
      const delayMs = async (index: number) => {
        if (index > 0) return 300;
        setTimeout(await proxy.holdReply(SAVE), 500);
        return 0;
      };
      const destination = await startSecureDestination(delayMs, false, 1);
      await run(destination, 8, {}, store);

      expect(destination.arrivals).toEqual([0, ...range(8)]);
    });
  });

  test('but a connection that hangs is overtaken, and does not stop the lane', async () => {
    const destination = await startSecureDestination((index) => (index === 0 ? 4000 : 0));
    await run(destination, 6);

    expect(destination.arrivals).toEqual([1, 2, 3, 4, 5, 0]);
  });
});

test('a shared limit counts a call from when it left, also if its row is saved before the next turn', async () => {
  trustCertificate();
  const [options, proxy] = [freshStore(), await startProxy(redisUrl())];
  const { api } = await startTestServer(new Store({ ...options, connection: proxy.url }, 'workflows'));
  const limit = createSharedLimit({ ...options, name: 'api', settings: { rules: [{ max: 1, per: '2s' }] } });
  onCleanup(() => limit.close());
  await limit.status();
  let passOn = () => {};
  const destination = await startSecureDestination(async () => {
    passOn = await proxy.holdReply(TURN);
    return 500;
  });
  // The second row only keeps the turns going.
  const steps = [limiterStep({ shared_limit: 'api', requests: '1', per: 'hour' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(2));
  await until(async () => (await sheet.get('/summary')).rows.complete === 1, 'the first row to be saved');
  passOn();

  // The destination has a call by the time it reads it, and the save comes after that.
  expect(await limit.schedule(() => performance.now())).toBeGreaterThanOrEqual(destination.times[0] + 2000);
});
