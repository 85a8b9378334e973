/**
 * A call that first has to open a connection leaves well after its slot. `fetch` does not say when, but Node publishes
 * each request as its head is written.
 */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';

const CHANNEL = 'undici:client:sendHeaders';
/** By method and URL, oldest first. */
const unsent = new Map<string, Set<() => void>>();

function forget(name: string, listener: () => void): void {
  const listeners = unsent.get(name);
  listeners?.delete(listener);
  if (listeners?.size === 0) unsent.delete(name);
  if (unsent.size === 0) unsubscribe(CHANNEL, onSent);
}

function onSent(message: unknown): void {
  const { method, origin, path } = (message as { request: Record<string, string> }).request;
  const name = `${method} ${origin}${path}`;
  const [listener] = unsent.get(name) ?? [];
  if (!listener) return;
  unsent.get(name)!.delete(listener);
  listener();
}

/** Calls `listener` as the request is written. Call the result when the request is over. */
export function onDeparture({ method, url }: Request, listener: () => void): () => void {
  const name = `${method} ${url.split('#')[0]}`;
  if (unsent.size === 0) subscribe(CHANNEL, onSent);
  unsent.set(name, (unsent.get(name) ?? new Set<() => void>()).add(listener));
  return () => forget(name, listener);
}
