import { createHash } from 'node:crypto';
import type { Place } from '../../store/store';

/**
 * A run has an area of the namespace that the server and the library use, so that it finds their shared limits.
 * Stored runs are found by this, so it must never change.
 */
export function placeOf(namespace: string, workflowName: string, rowsSha256: string): Place {
  const run = createHash('sha256').update(`${rowsSha256}${workflowName}`).digest('hex');
  return { namespace, area: `run-${run.slice(0, 24)}` };
}
