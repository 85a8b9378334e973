import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { watchArrivals } from './arrival-spans';

const WINDOW_MS = 1000;
/** A longer span would excuse a burst. */
const LONGEST_SPAN_MS = 250;

export interface Tally {
  calls: number;
  refused: number;
  busiestSecond: number;
}

/**
 * An API on loopback that accepts `callsPerSecond` calls in any trailing second, and answers 429 to the rest. It shares
 * a thread with the server that calls it, so it counts a call from the start of its span, not from when it was read.
 */
export async function startStrictApi(callsPerSecond: number) {
  const tally: Tally = { calls: 0, refused: 0, busiestSecond: 0 };
  let lastSecond: Array<{ fromMs: number; isAccepted: boolean }> = [];

  const server = createServer((_request, response) => {
    const { earliestMs, atMs } = arrivalNow();
    lastSecond = lastSecond.filter((call) => atMs - call.fromMs < WINDOW_MS);
    const isAccepted = lastSecond.filter((call) => call.isAccepted).length < callsPerSecond;
    lastSecond.push({ fromMs: Math.max(earliestMs, atMs - LONGEST_SPAN_MS), isAccepted });
    tally.calls++;
    tally.busiestSecond = Math.max(tally.busiestSecond, lastSecond.length);
    if (isAccepted) return void response.writeHead(201).end();
    tally.refused++;
    response.writeHead(429, { 'retry-after': '1' }).end();
  });
  const arrivalNow = watchArrivals(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    tally,
    close: () => server.close().closeAllConnections(),
  };
}
