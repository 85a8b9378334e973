/** When each of a limiter's waiting calls gets its slot of a shared limit, estimated from what one script saw. */
import { asList } from '../../store/store';
import { calendarFor } from '../calendar/calendar';
import { HORIZON_MS } from '../calendar/projection';
import type { BacklogView, Competition } from '../shared/types';
import { Estimate, sum, type Member } from './estimate';
import { NOTHING, type Run } from './window';

/** A caller has no inputs, as no settings of its own hold it back. */
function memberOf({ inputs = '{}', lanes, unread, callsPerSlot, rowsPerSlot, history, ...view }: BacklogView): Member {
  const width = (asList(lanes).length + unread.lanes) * callsPerSlot;
  const callsPerDailyRow = width / rowsPerSlot;
  return {
    ...{ ...view, calendar: calendarFor(inputs).ofLane, callsPerGap: width, callsPerDailyRow },
    calls: sum(asList(lanes), (calls) => calls) + unread.calls,
    history: { ...history, used: history.used * callsPerDailyRow },
  };
}

export class Timetable {
  private readonly backlog: BacklogView;
  private readonly total: number;
  private readonly upcoming: ReturnType<Estimate['runsOf']>;
  /** The runs that have been needed so far, each with the number of the limiter's calls before it and through it. */
  private readonly runs: (Run & { part: number; before: number; through: number })[] = [];

  constructor({ ruleSet, account, own, others }: Competition, now: number) {
    const member = memberOf(own);
    // Several lanes do not share one gap: all may go at once. The outlook applies each lane's own gap afterwards.
    if (member.callsPerGap > own.callsPerSlot) member.callsPerGap = Infinity;
    const estimate = new Estimate(ruleSet, [member, ...asList(others).map(memberOf)], account);
    [this.backlog, this.total] = [own, member.calls];
    this.upcoming = estimate.runsOf(member, now, now + HORIZON_MS);
  }

  /**
   * The time of a lane's `nth` call, where `lanesAhead` lanes have their turn first. Infinity if it is too far off.
   * A daily limit can cut a batch, so `intoCall` says what part of it comes before the row that is asked about.
   */
  timeOf(nth: number, lanesAhead: number, intoCall = 0): number {
    const { runs } = this;
    const ahead = Math.min(this.callsAhead(nth, lanesAhead), this.total - 1) + intoCall;
    const reaches = ({ through }: { through: number }) => through > ahead + NOTHING;
    for (let before = runs.at(-1)?.through ?? 0; !reaches({ through: before });) {
      const { value: run } = this.upcoming.next();
      if (!run) return Infinity;
      runs.push({ ...run, before, through: (before += run.calls) });
    }
    const { firstAt, gapMs, part, before } = runs.find(reaches)!;
    return Math.round(firstAt + Math.floor((ahead + NOTHING - before) / part) * gapMs);
  }

  /** Lanes take turns, so each sends up to `nth` - 1 calls first, and one more if its turn comes earlier. */
  private callsAhead(nth: number, lanesAhead: number): number {
    const [lanes, { unread }] = [asList(this.backlog.lanes), this.backlog];
    const ofRead = lanes.reduce((total, calls, turn) => total + Math.min(calls, turn < lanesAhead ? nth : nth - 1), 0);
    const unreadAhead = Math.max(lanesAhead - lanes.length, 0);
    return ofRead + (unread.lanes && Math.min((nth - 1) * unread.lanes + unreadAhead, unread.calls));
  }
}
