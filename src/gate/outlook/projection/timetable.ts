/** When a limiter's waiting calls get their slots of a shared limit, worked out from what one script saw. */
import { asList } from '../../../store/store';
import { calendarFor } from '../../calendar/calendar';
import { HORIZON_MS } from '../../calendar/projection';
import type { CompiledLimit } from '../../shared/rules';
import type { BacklogView, Competition } from '../../shared/types';
import { Backlog } from './backlog';
import { Budget } from './budget';
import { Projection } from './play';
import type { Run } from './window-log';

/** A caller has no settings of its own that hold it back. */
const NO_INPUTS = '{}';

/** The lanes that were read, in the order of their turns, and then the others, taken to be about equally long. */
function groupsOf({ lanes, unread }: BacklogView): { calls: number; lanes: number }[] {
  const read = asList(lanes).map((calls) => ({ calls, lanes: 1 }));
  if (!unread) return read;
  const [calls, longer] = [Math.floor(unread.calls / unread.lanes), unread.calls % unread.lanes];
  return [...read, { calls: calls + 1, lanes: longer }, { calls, lanes: unread.lanes - longer }];
}

function backlogOf(view: BacklogView): Backlog {
  const { inputs = NO_INPUTS, history, turn } = view;
  const backlog = new Backlog({ ...view, calendar: calendarFor(inputs), history: { ...history } });
  backlog.servedAt = turn;
  return backlog.fill(groupsOf(view));
}

export class Timetable {
  private readonly groups: { calls: number; lanes: number }[];
  private readonly total: number;
  private readonly upcoming: Iterator<Run, void>;
  private readonly runs: (Run & { before: number })[] = [];
  private played = 0;

  constructor(limit: CompiledLimit, { account, own, others }: Competition, now: number) {
    const backlog = backlogOf(own);
    const projection = new Projection(new Budget(limit, account), [backlog, ...asList(others).map(backlogOf)], now);
    this.upcoming = projection.runsOf(backlog, now, now + HORIZON_MS);
    this.groups = groupsOf(own);
    this.total = this.groups.reduce((sum, { calls, lanes }) => sum + calls * lanes, 0);
  }

  /** The time of a lane's `nth` call, where `lanesAhead` lanes have their turn first. Infinity if it is too far off. */
  timeOf(nth: number, lanesAhead: number): number {
    let [before, ahead] = [0, lanesAhead];
    for (const { calls, lanes } of this.groups) {
      before += Math.min(calls, nth - 1) * lanes + (calls >= nth ? Math.min(ahead, lanes) : 0);
      ahead = Math.max(ahead - lanes, 0);
    }
    return this.slotAfter(Math.max(Math.min(before, this.total - 1), 0));
  }

  private slotAfter(before: number): number {
    const { runs } = this;
    while (this.played <= before) {
      const { value: run } = this.upcoming.next();
      if (!run) return Infinity;
      runs.push({ ...run, before: this.played });
      this.played += run.count;
    }
    let [low, high] = [0, runs.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (runs[middle]!.before <= before) low = middle;
      else high = middle - 1;
    }
    const run = runs[low]!;
    return Math.round(run.firstAt + (before - run.before) * run.gapMs);
  }
}
