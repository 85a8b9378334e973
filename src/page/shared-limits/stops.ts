/** Why nothing goes through a shared limit for a while, and until when. */
import type { SharedLimit } from './api';
import { describeRule } from './rules';

/** A busy limit's windows are full between any two calls. So short a wait is its pace, and no news. */
const NOTICED_WAIT_MS = 5000;
/** A rule of tokens or the like stops calls before it is quite full, when the next one would not fit. */
const NEARLY_FULL = 0.9;

const ifNoticed = (iso: string | null) => (iso && Date.parse(iso) - Date.now() > NOTICED_WAIT_MS ? iso : undefined);

const nextSlotOf = ({ status }: SharedLimit): string | undefined => ifNoticed(status.next_slot_at);

/** The rules for all that have no room, in words, and when calls go on. */
export function usedUp(limit: SharedLimit): { rules: string; until: string } | undefined {
  const until = nextSlotOf(limit);
  const full = limit.settings.rules.filter(
    ({ max, of }, index) => (limit.status.used?.[index] ?? 0) >= max * (of ? NEARLY_FULL : 1),
  );
  return until && full.length > 0 ? { rules: full.map(describeRule).join(' and '), until } : undefined;
}

/** When a row that came now could go, if that is not at once. A hold that may be for one key alone does not count. */
export function opensAt(limit: SharedLimit): string | undefined {
  const { settings, status } = limit;
  const hasKeys = settings.per_key ?? settings.rules.some((rule) => rule.per_key);
  const times = [nextSlotOf(limit), hasKeys ? undefined : ifNoticed(status.held_until)];
  return times.filter(Boolean).sort().at(-1);
}
