import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const WINDOW_MS = 1000;

export interface Tally {
  calls: number;
  refused: number;
  busiestSecond: number;
}

/** An API on loopback that accepts `callsPerSecond` calls in any trailing second, and answers 429 to the rest. */
export async function startStrictApi(callsPerSecond: number) {
  const tally: Tally = { calls: 0, refused: 0, busiestSecond: 0 };
  let lastSecond: Array<{ atMs: number; isAccepted: boolean }> = [];

  const server = createServer((_request, response) => {
    const atMs = performance.now();
    lastSecond = lastSecond.filter((call) => atMs - call.atMs < WINDOW_MS);
    const isAccepted = lastSecond.filter((call) => call.isAccepted).length < callsPerSecond;
    lastSecond.push({ atMs, isAccepted });
    tally.calls++;
    tally.busiestSecond = Math.max(tally.busiestSecond, lastSecond.length);
    if (isAccepted) return void response.writeHead(201).end();
    tally.refused++;
    response.writeHead(429, { 'retry-after': '1' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    tally,
    close: () => server.close().closeAllConnections(),
  };
}
