import { Readable } from 'node:stream';
import { AGAIN, type Callers } from '../gate/callers/callers';
import { onDeparture } from './fetch-departures';
import { withBody } from './with-body';
import { readCallOptions, type CallOptions } from '../gate/callers/options';
import { bodyOfStream, receive } from '../gate/callers/reply';
import { isSafeMethod } from '../http/replies/verdict';

const isStream = (body: unknown) => typeof body === 'object' && body !== null && Symbol.asyncIterator in body;

/**
 * A `Request` listens to its signal until it is collected, and many calls may share one signal.
 * A copy made by spreading would lose what `init` inherits, which is everything if it is itself a `Request`.
 */
const withoutSignal = (init?: RequestInit): RequestInit =>
  new Proxy({}, { get: (_, name: keyof RequestInit) => (name === 'signal' ? null : init?.[name]) });

/** Gives a body that can be sent any number of times. The caller may yet change one that is not text or a `Blob`. */
async function keptBody({ body }: Request, given: RequestInit['body'], signal?: AbortSignal) {
  if (typeof given === 'string' || given instanceof Blob) return given;
  return body && (await new Response(body.pipeThrough(new TransformStream(), { signal })).blob());
}

/** The replies of node-fetch have a stream of Node's own. */
const readerOf = (body: unknown) =>
  ((body instanceof Readable ? Readable.toWeb(body) : body) as ReadableStream<Uint8Array> | null)?.getReader();

/**
 * `send` is the global `fetch`, as it was before a program could put this one in its place. It may be another package's,
 * which would not know our `Request`. So it is given one only if the caller gave one, and is told all else in `init`.
 */
export function limitedFetch(callers: Callers, send: typeof fetch, callOptions?: CallOptions): typeof fetch {
  const options = readCallOptions(callOptions);
  return async (input, init) => {
    const own = init?.signal === undefined && input instanceof Request ? input.signal : init?.signal;
    const signal = own && options.signal ? AbortSignal.any([own, options.signal]) : (own ?? options.signal);
    // Made now, so that a bad request uses no slot, and later changes to its arguments do not reach it.
    const request = new Request(input, withoutSignal(init));
    // A `Request` has its dispatcher where only `fetch` can read it, and a clone would lose it.
    const target = input instanceof Request ? request : request.url;
    const { method, redirect, referrer, referrerPolicy, integrity, keepalive, credentials, mode } = request;
    const standard = { method, redirect, referrer, referrerPolicy, integrity, keepalive, credentials, mode };
    const sent = {
      ...Object.fromEntries(Object.entries(init ?? {})),
      ...standard,
      signal,
      dispatcher: init?.dispatcher,
    };
    const given = init?.body;
    const isRepeatable = !isStream(given);
    let kept: RequestInit['body'];

    return callers.run<Response>({ ...options, signal }, async (attempt) => {
      kept ??= isRepeatable ? await keptBody(request, given, signal) : request.body;
      const stopWatching = onDeparture(request, attempt.leaves);
      const response = await send(target, {
        ...sent,
        headers: Object.fromEntries(request.headers),
        duplex: 'half',
        body: kept,
      }).finally(stopWatching);
      const reader = readerOf(response.body);
      const { status, headers } = response;
      // The server that redirected may have done the work, whatever the next one answers.
      const mayBeDone = response.redirected && !isSafeMethod(method);
      const reply = { method, status, headers, body: bodyOfStream(reader), isRepeatable: isRepeatable && !mayBeDone };
      const body = await receive(attempt, reply, callers.store.timings.unreadReplyMs);
      if (body === AGAIN) return AGAIN;
      if (reader) return withBody(response, body, reader.closed);
      await body.read();
      return response;
    });
  };
}
