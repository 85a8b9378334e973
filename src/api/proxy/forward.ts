/**
 * One attempt at a proxied request. Proxy libraries pipe a request straight through; this one is sent at a slot, perhaps
 * several times, and its reply is judged before any of it is passed on.
 */
import type { IncomingMessage } from 'node:http';
import { RowgateError } from '../../plugin/errors';
import { connect, CONNECT_WITHIN_MS } from '../../http/connect';
import type { Body } from '../../gate/callers/reply';
import { replyTimeout } from '../../timing/timers';
import type { RequestBody } from './request-bodies';

export interface Forwarded {
  request: IncomingMessage;
  upstream: URL;
  path: string;
  headers: [name: string, values: string[]][];
  body: RequestBody;
  /** The caller has hung up. */
  signal: AbortSignal;
  silenceMs: number;
}

/** Resolves with the head of the reply. `onLeave` is called as the first byte is written. */
export function forward(forwarded: Forwarded, onLeave: () => void): Promise<IncomingMessage> {
  const { request, upstream, path, headers, body, signal, silenceMs } = forwarded;
  return new Promise((resolve, reject) => {
    let isSent = false;
    const call = connect({ method: request.method!, url: upstream, path, isHostFromRow: false }, () => {
      cancelTimeout();
      onLeave();
      isSent = true;
      // This counts from the last byte either way, so it covers the upload, the wait for the head, and the body.
      call.setTimeout(silenceMs, () => fail(`nothing was sent or received for ${silenceMs / 1000} s`));
      // Not `end(body)`: knowing the length that early, Node garbles a `Content-Disposition` beyond ASCII.
      if (body.start.length > 0 || !body.isWhole) call.write(body.start);
      if (body.isWhole) call.end();
      else request.pipe(call);
    });
    const fail = (cause: string) => {
      cancelTimeout();
      const [code, what] = isSent
        ? ['upstream_unanswered', 'gave no reply']
        : ['upstream_unreachable', 'cannot be reached'];
      reject(new RowgateError(code, `The upstream ${what}: ${cause}.`));
      call.destroy();
    };
    const cancelTimeout = replyTimeout(CONNECT_WITHIN_MS, () => fail('no connection in time'));
    const hangUp = () => fail('the caller has hung up');
    signal.addEventListener('abort', hangUp);
    call.on('error', (error: NodeJS.ErrnoException) => fail(error.code ?? 'the connection failed'));
    call.on('response', (reply) => {
      // Node stops sending a body once its reply is complete, and would leave the connection open for ever.
      resolve(reply.once('end', () => void (call.writableEnded || call.destroy())));
    });
    call.on('close', () => {
      // The caller may read no reply until it has sent all of its body.
      request.unpipe(call).resume();
      signal.removeEventListener('abort', hangUp);
      cancelTimeout();
      reject(new RowgateError('upstream_unanswered', 'The upstream closed the connection without a reply.'));
    });

    for (const [name, values] of headers) call.setHeader(name, values);
    const { 'content-length': length, 'transfer-encoding': framing } = request.headers;
    if (framing && !body.isWhole) call.setHeader('Transfer-Encoding', 'chunked');
    else if (framing ?? length) call.setHeader('Content-Length', length ?? body.start.length);
  });
}

export function bodyOf(reply: IncomingMessage): Body {
  const chunks = reply.on('error', () => {})[Symbol.asyncIterator]();
  return { read: async () => (await chunks.next()).value as Buffer | undefined, cancel: () => reply.destroy() };
}
