/**
 * A server on a busy machine reads calls late and in a bunch, however evenly they came. So all that it knows of an
 * arrival is the span in which it must have happened.
 */
import type { Server } from 'node:http';

export interface Arrival {
  /** The call had not arrived by this time. */
  earliestMs: number;
  /** The server read it at this time. */
  atMs: number;
}

const LOOK_EVERY_MS = 2;

export const epochMs = (): number => performance.timeOrigin + performance.now();

/** Call this before the server listens. It gives a function that tells the span of a call that is being read. */
export function watchArrivals(server: Server): () => Arrival {
  let quietAtMs = epochMs();
  let events = 0;
  server.on('connection', () => events++).on('request', () => events++);

  // Node polls its sockets between a timer and an immediate.
  function look() {
    const [lookedAtMs, eventsBefore] = [epochMs(), events];
    setImmediate(() => {
      if (events === eventsBefore) quietAtMs = lookedAtMs;
    });
  }
  server.on('listening', () => {
    const timer = setInterval(look, LOOK_EVERY_MS).unref();
    server.once('close', () => clearInterval(timer));
  });
  return () => ({ earliestMs: quietAtMs, atMs: epochMs() });
}
