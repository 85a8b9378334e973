import { RowgateError } from '../plugin/errors';

/** Redis is a replica now. A new connection may lead to the primary. */
const WRONG_SERVER = /\b(READONLY|MASTERDOWN)\b/;
/** Redis is up but takes no writes: it is loading, its disk is full, or it lacks replicas. */
const NO_WRITES = /\b(LOADING|MISCONF|NOREPLICAS)\b/;
/** The namespace's Cluster slot is on its way to another node. Redis 7.0 words that in one way, and 7.2 in two. */
const SLOT_MOVING = /access a non local key|during rehashing of the slot/;
const PASSING = /\b(BUSY|CLUSTERDOWN|TRYAGAIN)\b/;

export const isWrongServer = ({ message }: Error): boolean => WRONG_SERVER.test(message);

/** Redis refuses a script at its first write, so a refused one has changed nothing and can be sent again. */
export const refusesWrites = (error: Error): boolean => isWrongServer(error) || NO_WRITES.test(error.message);

/** A script finds this out with its first read (store.lua), so it has changed nothing either. */
export const isSlotMoving = ({ message }: Error): boolean => SLOT_MOVING.test(message);

/** Redis's words, if it refuses writes for a reason that will not pass by itself. */
export const lastingRefusalOf = ({ message }: Error): string | undefined =>
  /\b(READONLY|MISCONF|NOREPLICAS)\b.*/.exec(message)?.[0];

export const isOutOfMemory = ({ message }: Error): boolean => message.includes('OOM command not allowed');

/** The Redis user lacks a permission. Inside a script, Redis words that in other ways. */
export const isForbidden = ({ message }: Error): boolean =>
  /NOPERM|ACL failure|user executing the script/.test(message);

export function unavailable(cause: string): RowgateError {
  return new RowgateError('store_unavailable', `Redis is not available: ${cause}`);
}

export function forbidden({ message }: Error): RowgateError {
  const advice = 'docs/setup.md lists the permissions that rowgate needs.';
  return new RowgateError('store_forbidden', `The Redis user lacks a permission (${message}). ${advice}`);
}

/** Tells Redis being away, full or forbidden from a fault in a script. */
export function explainRedisError(error: Error): Error {
  const [, code, message] = /^ROWGATE (\w+) (.*)/.exec(error.message) ?? [];
  if (code && message) return new RowgateError(code, message);
  if (isOutOfMemory(error)) {
    return new RowgateError('store_full', 'Redis is at its memory limit. Raise maxmemory or delete finished rows.');
  }
  if (isForbidden(error)) return forbidden(error);
  if (error.name === 'MaxRetriesPerRequestError') return unavailable('the connection was lost.');
  if (isSlotMoving(error)) return unavailable('its Cluster slot is being moved to another node.');
  const isFault = error.name === 'ReplyError' && !refusesWrites(error) && !PASSING.test(error.message);
  return isFault ? error : unavailable(error.message);
}
