/** What the guides' APIs have in common. */
import type { Call, Reply } from '../../support/destination';

export const TOO_FAST: Reply = { status: 429, headers: { 'retry-after': '1' }, body: { error: 'Too many requests' } };
export const UNKNOWN_TOKEN: Reply = { status: 401, body: { error: 'Unknown token' } };

export const tokenOf = ({ headers }: Call) => headers.authorization?.replace('Bearer ', '') ?? '';

/**
 * Admits `max` calls, or units of cost, in any window. A busy test reads calls late and in a bunch, so an earlier call
 * counts only if it certainly came within the window.
 */
export function allowance(max: number, windowMs: number) {
  const admitted: { earliestMs: number; cost: number }[] = [];
  return ({ atMs, earliestMs }: Call, cost = 1): boolean => {
    const recent = admitted.filter((earlier) => atMs - earlier.earliestMs < windowMs);
    if (recent.reduce((sum, earlier) => sum + earlier.cost, cost) > max) return false;
    admitted.push({ earliestMs, cost });
    return true;
  };
}
