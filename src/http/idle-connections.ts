/**
 * Closes an idle connection before the destination does. A POST that is written into a closing connection gets no
 * reply, and nobody can tell whether it arrived.
 */
import type { ClientRequest } from 'node:http';
import type { Socket } from 'node:net';

/** Under the 5 s after which many servers close an idle connection. */
export const MAX_IDLE_MS = 4000;
/** However early a destination closed, a busy lane goes on reusing connections, and does not run out of ports. */
const MIN_IDLE_MS = 25;
/** An early close may only have been a restart. */
const REMEMBER_MS = 3_600_000;
const MAX_ORIGINS = 1000;

/** By origin: after how long it closed an idle connection, and when that was. */
const closes = new Map<string, { afterMs: number; atMs: number }>();
/** When each connection's last reply ended. A connection is here until the next reply begins. */
const idleSince = new WeakMap<Socket, number>();

function closesAfterMs(origin: string): number {
  const close = closes.get(origin);
  return close && performance.now() - close.atMs < REMEMBER_MS ? close.afterMs : Infinity;
}

function noteClose(origin: string, socket: Socket): void {
  const atMs = performance.now();
  const afterMs = atMs - (idleSince.get(socket) ?? -Infinity);
  if (afterMs >= Math.min(closesAfterMs(origin), 2 * MAX_IDLE_MS)) return;
  if (closes.size >= MAX_ORIGINS) closes.clear();
  closes.set(origin, { afterMs, atMs });
}

/** To be called before the call has its connection. */
export function limitIdleTime(call: ClientRequest, origin: string): void {
  call.once('socket', (socket) => {
    if (call.reusedSocket) return;
    const onClose = () => noteClose(origin, socket);
    socket.once('end', onClose).once('error', onClose);
  });
  call.once('response', ({ socket, headers }) => {
    idleSince.delete(socket);
    // Comes after the agent has put the connection in its pool, with a time-out of its own.
    call.once('close', () =>
      process.nextTick(() => {
        if (socket.destroyed || !socket.writable) return;
        const hintMs = Number(/\btimeout=(\d+)/i.exec(String(headers['keep-alive']))?.[1] ?? Infinity) * 1000;
        const safeMs = Math.min(hintMs, closesAfterMs(origin)) / 2;
        idleSince.set(socket, performance.now());
        if (safeMs < MAX_IDLE_MS) socket.setTimeout(Math.max(safeMs, MIN_IDLE_MS));
      }),
    );
  });
}
