/**
 * Sends one request. It uses node:http itself, because pacing needs the moment between an open connection and the
 * first byte: to keep the gap there, and to know whether a call that failed was sent at all.
 */
import type http from 'node:http';
import { RowgateError } from '../plugin/errors';
import type { Departure } from '../plugin/feedback';
import { isSuccess } from './replies/verdict';
import { replyTimeout } from '../timing/timers';
import { connect, CONNECT_WITHIN_MS } from './connect';
import { MAX_REPLY_BYTES, readBody, type ReplyBody } from './replies/body';
import type { Request } from './request';

export interface Reply extends ReplyBody {
  type: 'reply';
  status: number;
  headers: http.IncomingHttpHeaders;
}

export type Result = Reply | { type: 'unreachable' | 'unanswered'; cause: string } | { type: 'unsent' };

function setHeaders(call: http.ClientRequest, { basicToken, headers, body }: Request): void {
  if (basicToken) call.setHeader('Authorization', `Basic ${basicToken}`);
  // Node writes a header's characters as single bytes, so other text goes as its UTF-8 bytes.
  for (const [name, value] of Object.entries(headers)) call.setHeader(name, Buffer.from(value).toString('latin1'));
  if (body !== undefined) call.setHeader('Content-Length', Buffer.byteLength(body));
}

/** Rejects only if the host is not allowed, or the proxy is not a URL. */
export function send(request: Request, timeoutMs: number, depart: Departure): Promise<Result> {
  const maxBytes = request.maxReplyBytes ?? MAX_REPLY_BYTES;
  let cancelTimeout = () => {};

  return new Promise<Result>((resolve, reject) => {
    let onOpen = () => {};
    const opened = new Promise<void>((resolve) => (onOpen = resolve));
    const call = connect(request, () => {
      cancelTimeout();
      onOpen();
    });
    setHeaders(call, request);
    let isSent = false;
    let replySoFar: (() => Reply | undefined) | undefined;
    const abandon = (result: Result) => {
      resolve(result);
      call.destroy();
    };
    const fail = (error: NodeJS.ErrnoException) => {
      if (error instanceof RowgateError) reject(error);
      abandon(replySoFar?.() ?? { type: isSent ? 'unanswered' : 'unreachable', cause: error.code ?? error.message });
    };
    // The timer settles the call itself, and does not count on an event from the socket.
    const allow = (ms: number, what: string) => {
      cancelTimeout = replyTimeout(ms, () => fail(new Error(`no ${what} within ${ms / 1000} s`)));
    };
    const write = async () => {
      const mayGo = await depart({ opened, hasFailed: () => call.destroyed });
      if (!mayGo || call.destroyed) return abandon({ type: 'unsent' });
      isSent = true;
      allow(timeoutMs, 'reply');
      // With a string, Node would write the headers in the body's encoding.
      call.end(request.body === undefined ? undefined : Buffer.from(request.body));
    };

    allow(CONNECT_WITHIN_MS, 'connection');
    write().catch(fail);
    call.on('error', fail);
    call.on('upgrade', ({ headers }, socket) => {
      resolve({ type: 'reply', status: 101, headers, text: '' });
      socket.destroy();
    });
    call.on('response', (response) => {
      const { statusCode: status = 0, headers } = response;
      const chunks: Buffer[] = [];
      let bytes = 0;
      const reply = (): Reply => ({
        type: 'reply',
        status,
        headers,
        ...readBody(Buffer.concat(chunks), headers['content-encoding'], headers['content-type'], maxBytes),
      });
      // An error status says enough, even if its body is cut off. So does a whole reply with stray bytes after it.
      replySoFar = () => {
        while (response.read() !== null); // Hands what is still buffered to the listener below.
        return response.complete || !isSuccess(status) ? reply() : undefined;
      };
      response.on('error', fail).on('end', () => resolve(reply()));
      response.on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > maxBytes) abandon(reply());
      });
    });
  }).finally(() => cancelTimeout());
}
