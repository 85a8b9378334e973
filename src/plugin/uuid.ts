import { createHash } from 'node:crypto';

/** The same for the same text, and shaped as a UUID, which some APIs insist on for an Idempotency-Key. */
export function uuidOf(text: string): string {
  const hex = createHash('sha256').update(text).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
