/** This process's side of lua/turn.lua. */
import type { Cost } from '../../plugin/action';
import { RowgateError } from '../../plugin/errors';
import { KEEP_WITHIN_MS } from '../../store/job-queue';
import { asList, type Store, type TextProgram } from '../../store/store';
import type { Span } from '../calendar/calendar';
import { RECOVERY_FILES, TURN_FILES } from '../lua-files';
import type { Report } from '../turn/reports';
import type { CostProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { Lease } from '../turn/lease';
import { StoreClock } from '../turn/store-clock';

/** A release that this process gets to later than this is given back: another process may have taken over. */
export const STALE_MS = 250;
const VISITS_PER_TURN = 60;
const MAX_VISITS_EACH = 25;

/** Names one release of one row. */
export interface Ticket {
  field: string;
  worker: string;
  turn: number;
}

/** A flight's field is its limiter's uid, a colon, and the row's id. */
export const rowIdOf = (field: string) => field.slice(field.indexOf(':') + 1);

export interface Release {
  ticket: Ticket;
  limiterId: string;
  rowId: string;
  lane: string;
  /** The lane's account that it was charged to: see `Plan`. */
  account: string;
  arrival: string;
  slotAt: number;
  /** The time of the row's first slot. */
  releasedAtMs: number;
  attemptsSpent: number;
  data: string | undefined;
  /** The cost that the row stated, if its limiter draws on a shared limit. */
  cost?: Cost;
  /** Its slot of that limit: whose account it came from, and the time until the next. */
  shared?: { account: string; gapMs: number; units: Units; capsFlights: boolean };
  /** The row has no slot, and must be failed. */
  problem?: CostProblem;
}

/** How a flight ends: see `finish` in flights.lua. */
export interface Ending {
  how: 'done' | 'ok' | 'again' | 'failed' | 'undo' | 'keep';
  report?: Report;
  change?: { cost?: Cost };
}

export interface LimiterRequest {
  id: string;
  /** The revision of the settings that the owner has read, and once, what it has read from them. */
  rev?: string;
  span?: Span;
  plan?: string;
  /** The process has just got the limiter's job, or is giving it up. */
  claim?: true;
  leave?: true;
}

/**
 * A time: request again then. `ended`: the limiter is no longer this process's. `blocked`: its last owner is overdue.
 * `{rev, inputs}`: read these settings, and request again.
 */
export type Answer = number | 'ended' | 'blocked' | { rev: string; inputs: string };

/** What the gate has yet to be told. */
export interface Updates {
  ends: (Ending & Omit<Ticket, 'worker'>)[];
  /** Calls that left late. One has its ticket if the shared limit must know too. */
  lateCalls: ({ id: string; lane: string; account: string; leftAt: number } & Partial<Ticket>)[];
}

export interface Turn extends Updates {
  requests: LimiterRequest[];
}

/** A list and not an object, because Lua writes that much faster. */
type ReleaseReply = [
  limiterId: string,
  field: string,
  lane: string,
  arrival: string,
  textIndex: number | false,
  rare?: Partial<Pick<Release, 'account' | 'releasedAtMs' | 'attemptsSpent' | 'cost' | 'shared' | 'problem'>>,
];

type Reply = { now?: number; micros: number; answers: Answer[]; releases: ReleaseReply[] };

export class Turns {
  readonly clock = new StoreClock();
  readonly lease: Lease;
  private readonly call: TextProgram;
  private lastSent = 0;
  private lastHeard = 0;

  constructor(store: Store) {
    const link = store.openLink();
    this.call = store.textProgram(TURN_FILES, link);
    this.lease = new Lease(store.program(RECOVERY_FILES, link), store.timings.leaseMs);
  }

  /** One at a time. After a turn that threw, the next one first takes back what that may have released unheard. */
  async take(request: Turn): Promise<{ turn: number; now: number; answers: Answer[]; releases: Release[] }> {
    const { worker, overdueMs } = this.lease;
    if (this.lastHeard < this.lastSent) await this.lease.undo(this.lastHeard, this.lastSent);
    const turn = ++this.lastSent;
    const visitsEach = Math.min(MAX_VISITS_EACH, Math.ceil(VISITS_PER_TURN / (request.requests.length || 1)));
    const args = { worker, turn, visitsEach, overdueMs, keepWithinMs: KEEP_WITHIN_MS, staleMs: STALE_MS, ...request };
    const sentAt = performance.now();
    const { result, texts } = await this.call<Reply>('limiter.turn', args);
    const { now } = result;
    if (now === undefined) throw new RowgateError('store_unavailable', 'The reply to a turn was lost.');
    this.lastHeard = turn;
    this.clock.observe(sentAt, now + result.micros / 1000, performance.now());

    const releases = asList(result.releases).map(([limiterId, field, lane, arrival, textIndex, rare]): Release => ({
      ticket: { field, worker, turn },
      limiterId,
      rowId: rowIdOf(field),
      lane,
      account: '',
      arrival,
      slotAt: now,
      releasedAtMs: now,
      attemptsSpent: 0,
      data: textIndex === false ? undefined : texts[textIndex],
      ...rare,
    }));
    return { turn, now, answers: asList(result.answers), releases };
  }

  resign(): Promise<void> {
    return this.lease.resign(this.lastSent);
  }
}
