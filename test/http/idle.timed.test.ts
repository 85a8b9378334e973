import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildRequest } from '../../actions/http_api_call/request';
import { send } from '../../src/http/send';
import { listen } from './support';

/** A destination that keeps its connections, and the POSTs to it. */
async function start(header = '') {
  const sockets: Socket[] = [];
  const port = await listen(
    createServer((socket) => {
      sockets.push(socket);
      socket.on('data', () => socket.write(`HTTP/1.1 200 OK\r\n${header}Content-Length: 0\r\n\r\n`));
    }),
  );
  const request = buildRequest({ method: 'POST', endpoint: `http://127.0.0.1:${port}` }, () => '');
  const post = async () => (await send(request, 5000, async () => true)).type;
  /** How long rowgate leaves its latest connection open. */
  async function keptMs() {
    const startMs = performance.now();
    await once(sockets.at(-1)!, 'end');
    return performance.now() - startMs;
  }
  return { sockets, post, keptMs };
}

test('a connection is closed well before the time of a Keep-Alive hint', async () => {
  const { post, keptMs } = await start('Keep-Alive: max=100, timeout=1\r\n');
  await post();
  expect(await keptMs()).toBeLessThan(900);
});

test.each(['while it is idle', 'as a POST is written'])(
  'a close %s teaches how long a connection may idle',
  async (when) => {
    const { sockets, post, keptMs } = await start();
    await post();
    await sleep(800); // The idle time to be learnt.
    if (when === 'while it is idle') await once(sockets[0].end(), 'close');
    else {
      sockets[0].removeAllListeners('data').on('data', () => sockets[0].resetAndDestroy());
      expect(await post()).toBe('unanswered');
    }

    for (let count = 0; count < 3; count++) expect(await post().finally(() => sleep(10))).toBe('reply');
    expect(sockets).toHaveLength(2);
    expect(await keptMs()).toBeLessThan(700);
  },
);
