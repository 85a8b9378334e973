/** The times of a limiter's latest releases. They are kept apart from the rows, so that a chart reads no row. */
import { isoTime } from '../plugin/values';
import { asList, type Effect } from '../store/store';
import type { Chain } from './chain';
import type { Context } from './context';
import type { ReleasesView } from './views';

const RELEASES_SHOWN = 600;

/** One more is kept than is shown, which tells that there were more. */
export function notingRelease(sheet: string, step: string, at: number): Effect {
  return ['releases.note', { sheet, step, at, keep: RELEASES_SHOWN + 1 }];
}

/** A batch is noted once for each call and not for each row, since calls are what its limiter counts. */
export function notingBatch(sheet: string, step: string, at: number): Effect {
  return ['releases.note', { sheet, step, at, keep: RELEASES_SHOWN + 1, isBatch: true }];
}

export async function readReleases(context: Context, chain: Chain, step: string): Promise<ReleasesView> {
  const noted = await context.call<{ times: string[]; batchCalls: number }>('releases.read', { sheet: chain.id, step });
  const changedAtMs = chain.workflow.inputsChangedAtMs?.[step];
  // A release is noted when its row is saved, and calls end in any order.
  const times = asList(noted.times)
    .map(Number)
    .sort((a, b) => a - b);
  return {
    released_at: times.slice(-RELEASES_SHOWN).map(isoTime),
    batch_calls: noted.batchCalls,
    is_partial: times.length > RELEASES_SHOWN,
    inputs_changed_at: changedAtMs === undefined ? null : isoTime(changedAtMs),
  };
}
