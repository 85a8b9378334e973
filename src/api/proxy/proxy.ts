/** Paces the requests of programs in any language. It stores and logs nothing of them: they carry credentials. */
import { once, setMaxListeners } from 'node:events';
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyBaseLogger, FastifyReply, FastifyRequest } from 'fastify';
import { RowgateError, traceOf } from '../../plugin/errors';
import { AGAIN } from '../../gate/callers/callers';
import { readCallOptions } from '../../gate/callers/options';
import { receive, type Body } from '../../gate/callers/reply';
import { WaitTooLong } from '../../gate/callers/errors';
import type { ProxiedLimits } from '../../gate/callers/proxied-limits';
import { within } from '../../timing/timers';
import type { Addresses } from './addresses';
import { bodyOf, forward } from './forward';
import { NO_SCRIPTS, optionsIn, replyHeaders, requestHeaders } from './headers';
import { RequestBodies } from './request-bodies';
import { pathUnder, PROXY_PATH, readTarget } from './target';

const MAX_WAITING = 10_000;

/** Any other `RowgateError` is about the request: a 400. */
const STATUS_BY_CODE: Record<string, number> = {
  not_found: 404,
  not_configured: 404,
  upload_stalled: 408,
  wait_too_long: 429,
  too_many_waiting: 429,
  internal_error: 500,
  upstream_unreachable: 502,
  upstream_unanswered: 502,
  closed: 503,
  format_too_new: 503,
  store_unavailable: 503,
  store_forbidden: 503,
  store_full: 503,
};

interface Answered {
  reply: IncomingMessage;
  body: Body;
  addresses: Addresses;
}

const hangUps = new WeakMap<Socket, AbortSignal>();

/** Of a connection and not of a response, since one that is queued behind another never hears of the close. */
function hangUpOf(socket: Socket): AbortSignal {
  if (socket.destroyed) return AbortSignal.abort();
  if (!hangUps.has(socket)) {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    socket.once('close', () => controller.abort());
    hangUps.set(socket, controller.signal);
  }
  return hangUps.get(socket)!;
}

export class LimitProxy {
  private readonly bodies = new RequestBodies();
  private readonly waiting = new Set<IncomingMessage>();
  /** Requests that have gone to the upstream, until all of the reply has been passed on. */
  private readonly underWay = new Set<IncomingMessage>();
  private onNoneUnderWay?: () => void;
  private isClosing = false;

  constructor(
    private readonly limits: ProxiedLimits,
    private readonly log: FastifyBaseLogger,
  ) {}

  /** Answers a request if it is for the proxy, and tells whether it is. Fastify must not read its body. */
  takes({ raw: request, protocol, host }: FastifyRequest, reply: FastifyReply): boolean {
    if (!request.url?.startsWith(PROXY_PATH)) return false;
    const response = reply.hijack().raw;
    // A server that is closing waits for every open connection.
    response.once('finish', () => void (this.isClosing && request.socket.end()));
    this.serve(request, response, `${protocol}://${host}`)
      .catch((error: unknown) => {
        if (response.headersSent || request.socket.destroyed) response.destroy();
        else this.fail(response, error);
      })
      .finally(() => {
        this.underWay.delete(request);
        if (this.underWay.size === 0) this.onNoneUnderWay?.();
      });
    return true;
  }

  /** Turns the waiting requests away, and waits for those under way. Gives how many of them outlast `timeoutMs`. */
  async close(timeoutMs: number): Promise<number> {
    this.isClosing = true;
    const passedOn = new Promise<void>((resolve) => (this.onNoneUnderWay = resolve));
    await Promise.all([this.limits.close(timeoutMs), this.underWay.size > 0 && within(timeoutMs, passedOn)]);
    return this.underWay.size;
  }

  private async serve(request: IncomingMessage, response: ServerResponse, origin: string): Promise<void> {
    const signal = hangUpOf(request.socket);
    const { reply, body, addresses } = await this.send(request, origin, signal).finally(() =>
      this.waiting.delete(request),
    );
    try {
      for (const [name, values] of replyHeaders(reply, addresses)) response.setHeader(name, values);
      for (const [name, value] of Object.entries(NO_SCRIPTS)) response.appendHeader(name, value);
      response.writeHead(reply.statusCode!, reply.statusMessage);
      // The first event of a stream may be long in coming. `flushHeaders` would garble headers beyond ASCII.
      if (!reply.complete) response.write(Buffer.alloc(0));
      for (let chunk = await body.read(); chunk; chunk = await body.read()) {
        if (!response.write(chunk)) await once(response, 'drain', { signal });
      }
      response.end();
    } catch (error) {
      body.cancel();
      response.destroy();
      throw error;
    }
  }

  private async send(request: IncomingMessage, origin: string, signal: AbortSignal): Promise<Answered> {
    const { name, token, rest } = readTarget(request.url!);
    const limit = await this.limits.open(name, token);
    const { upstream, timings } = limit;
    const { unreadReplyMs, proxySilenceMs: silenceMs } = timings;
    const path = pathUnder(upstream, rest);
    const addresses = { upstream, path, proxyUrl: `${origin}${PROXY_PATH}${name}/${token}` };
    const options = readCallOptions({ ...optionsIn(request), signal });
    if (this.waiting.size >= MAX_WAITING) {
      throw new RowgateError('too_many_waiting', `${MAX_WAITING} requests are waiting in this process already.`);
    }
    this.waiting.add(request);
    const kept = await this.bodies.keep(request, silenceMs);
    const forwarded = {
      request,
      upstream,
      path,
      headers: requestHeaders(request, token),
      body: kept,
      signal,
      silenceMs,
    };

    try {
      return await limit.run(options, async (attempt) => {
        this.waiting.delete(request);
        signal.throwIfAborted();
        this.underWay.add(request);
        const reply = await forward(forwarded, attempt.leaves);
        const { statusCode: status = 0, headers } = reply;
        const head = { method: request.method!, status, headers, packing: headers['content-encoding'] };
        const body = await receive(
          attempt,
          { ...head, body: bodyOf(reply), isRepeatable: kept.isWhole },
          unreadReplyMs,
        );
        if (body !== AGAIN) return { reply, body, addresses };
        this.waiting.add(request);
        return AGAIN;
      });
    } finally {
      kept.release();
    }
  }

  private fail(response: ServerResponse, error: unknown): void {
    if (!(error instanceof RowgateError)) {
      this.log.error(traceOf(error), 'a proxied request failed');
      return this.fail(response, new RowgateError('internal_error', 'Something went wrong inside rowgate.'));
    }
    const status = STATUS_BY_CODE[error.code] ?? 400;
    const waitSeconds = error instanceof WaitTooLong ? Math.ceil(error.retryAfterMs / 1000) : 1;
    response.writeHead(status, {
      ...NO_SCRIPTS,
      'Content-Type': 'application/json',
      'Cache-Control': 'no-store',
      'Rowgate-Error': error.code,
      ...((status === 429 || status === 503) && { 'Retry-After': waitSeconds }),
      ...(status === 408 && { Connection: 'close' }),
    });
    // A client may read no answer until it has sent all of its body.
    response.req.resume();
    response.end(JSON.stringify({ status, error: STATUS_CODES[status], message: error.message }));
  }
}
