import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { watchArrivals } from './arrivals';
import { onCleanup } from './cleanup';
import { until } from './wait';

export interface Call {
  /** Epoch milliseconds, with a fraction, at which the request's head arrived. */
  atMs: number;
  /** It had not arrived by this time. On a busy machine that can be long before `atMs`: see arrivals.ts. */
  earliestMs: number;
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  /** The body, parsed, if it was sent as JSON. */
  json?: any;
  /** The status of the reply, once it is sent. */
  status?: number;
}

/** A string or Buffer body is sent as it is, any other as JSON. `hang` never answers; `reset` cuts the connection. */
export type Reply =
  { status?: number; headers?: Record<string, string>; body?: unknown; delayMs?: number } | 'hang' | 'reset';

/** Gives the reply to call number `index`, counted from 0. No value means 200 `{"ok":true}`. */
export type Script = (call: Call, index: number) => Reply | void | Promise<Reply | void>;

async function send(response: ServerResponse, call: Call, reply: Reply) {
  if (reply === 'hang') return;
  if (reply === 'reset') return void response.destroy();
  const { status = 200, headers, body = { ok: true }, delayMs } = reply;
  if (delayMs) await sleep(delayMs, undefined, { ref: false });
  const isRaw = typeof body === 'string' || Buffer.isBuffer(body);
  response.setHeader('content-type', isRaw ? 'text/plain' : 'application/json');
  response.writeHead(status, headers).end(isRaw ? body : JSON.stringify(body));
  call.status = status;
}

/**
 * An HTTP server on loopback that records every call. It is closed at cleanup.
 * A busy server reads a kept connection before a new one that came earlier. With none kept, `calls` is in true order.
 */
export async function startDestination(script: Script = () => {}, { keepsConnections = true } = {}) {
  const calls: Call[] = [];
  const server = createServer(async (request, response) => {
    const arrival = arrivalNow();
    if (!keepsConnections) response.setHeader('connection', 'close');
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return; // The caller died half way through its request.
    const call: Call = { ...arrival, method: request.method!, url: request.url!, headers: request.headers, body };
    if (body && request.headers['content-type']?.includes('json')) call.json = JSON.parse(body);
    await send(response, call, (await script(call, calls.push(call) - 1)) ?? {});
  });
  const arrivalNow = watchArrivals(server);

  const listen = (port: number) => once(server.listen(port, '127.0.0.1'), 'listening');
  async function stop() {
    if (!server.listening) return;
    server.close().closeAllConnections();
    await once(server, 'close');
  }

  await listen(0);
  onCleanup(stop);
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${port}`,
    port,
    calls,
    times: () => calls.map((call) => call.atMs),
    replyWith: (next: Script) => void (script = next),
    /** Waits until at least `count` calls have arrived. */
    received: (count: number, timeoutMs?: number) =>
      until(() => calls.length >= count && calls, `${count} calls at the destination`, timeoutMs),
    /** An outage: connections are refused until `start`. */
    stop,
    start: () => listen(port),
  };
}

export type Destination = Awaited<ReturnType<typeof startDestination>>;
