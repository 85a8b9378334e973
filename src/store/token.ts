import { randomBytes } from 'node:crypto';

/** A short random name, fit for a key in Redis. */
export function newToken(): string {
  return randomBytes(9).toString('base64url');
}
