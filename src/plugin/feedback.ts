/** What a call tells the limiter before it about the destination. */

export const BACKOFF_START_MS = 1000;
export const BACKOFF_MAX_MS = 5 * 60_000;
/** The last of so many refusals ends a call. For a row behind a limiter, refusals.lua has the rule and the number. */
export const MOST_REFUSALS = 20;
export const MAX_HOLD_MS = 24 * 3_600_000;

export interface Feedback {
  /**
   * `refused`: it said "slow down". `pause`: it refuses every row, and waiting will not cure that.
   * `down`: a fault that may pass, or no reply. `rejected`: it answered, and the answer to this row is no.
   * `unknown`: a fault after which the call may have taken effect, so that its row has failed.
   * `held`: no call can be made for `holdMs`, which says nothing of the destination.
   */
  verdict: 'ok' | 'refused' | 'pause' | 'down' | 'rejected' | 'unknown' | 'held';
  /** The wait that a refusal stated. */
  holdMs?: number;
  /** Any other reply can say that nothing of the allowance remains for so long. Only a shared limit holds for that. */
  usedUp?: { forMs: number; isWholeSeconds: boolean };
  /** The status and the start of the reply, for `held_reason` and `paused_reason`. It can echo a row: never log it. */
  reason?: string;
  /**
   * Why the row failed, if through no fault of its own. Ten in a row pause the lane. It quotes no reply. An empty one
   * is for a call that neither counts towards the ten nor starts the count anew.
   */
  failure?: string;
  /** With `held` or `pause`: why no call was made, in words that a log may have. The slot is given back. */
  whyNoCall?: string;
}

/** A call's connection, from the moment that it is asked for. */
export interface Opening {
  opened: Promise<void>;
  hasFailed(): boolean;
}

/**
 * Resolves with true once the connection is open and the call may be written. False, which can come sooner, means that
 * its slot has lapsed or its connection has failed, and nothing may be sent.
 */
export type Departure = (opening: Opening) => Promise<boolean>;

/** For a call that waits for nothing else. */
export const onceOpen: Departure = ({ opened }) => opened.then(() => true);
