import type { Body } from '../gate/callers/reply';

/** A `Response` like the original, whose body is read through `body`. `closed` is that of the original's reader. */
export const withBody = (original: Response, body: Body, closed: Promise<unknown>): Response =>
  dressedAs(original, new Response(streamOf(body, closed), { headers: original.headers }));

/** `closed` rejects if the reply is aborted or cut off, which must free its place even while nobody reads. */
function streamOf(body: Body, closed: Promise<unknown>): ReadableStream<Uint8Array> {
  closed.catch((error: unknown) => body.cancel(error));
  return new ReadableStream({
    type: 'bytes',
    async pull(controller) {
      let chunk = await body.read();
      while (chunk?.length === 0) chunk = await body.read();
      // A byte stream takes over the memory of a chunk, which others may share.
      if (chunk) return controller.enqueue(new Uint8Array(chunk));
      controller.close();
      (controller.byobRequest as { respond(bytes: number): void } | null)?.respond(0);
    },
    cancel: (reason) => body.cancel(reason),
  });
}

/** The constructor of `Response` cannot set a URL, nor every status. */
function dressedAs(original: Response, copy: Response): Response {
  const names = ['status', 'statusText', 'ok', 'headers', 'url', 'redirected', 'type'] as const;
  return Object.defineProperties(copy, {
    ...Object.fromEntries(names.map((name) => [name, { value: original[name] }])),
    clone: { value: () => dressedAs(original, Response.prototype.clone.call(copy)) },
  });
}
