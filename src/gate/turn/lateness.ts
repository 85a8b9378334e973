/** How long after its slot a call may leave before that has consequences. */

/**
 * Past this a call is late, and the next slot counts from when it really left. A shared limit allows more, because its
 * members take several slots in one turn, and the last of those calls could never be on time.
 */
export const LATE_AFTER_MS = { ownRate: 5, sharedLimit: 15 };

/** Past this a slot is given back unused, because another process may have taken over meanwhile. */
export const STALE_MS = 250;
