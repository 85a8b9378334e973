/** This process's side of lua/turn.lua. */
import type { Cost } from '../../plugin/action';
import { KEEP_WITHIN_MS } from '../../store/job-queue';
import { asList, type Store } from '../../store/store';
import type { Span } from '../calendar/calendar';
import type { Change, Together } from '../gate';
import { RECOVERY_FILES, TURN_FILES } from '../lua-files';
import type { CostProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { Channel } from '../turn/channel';
import { STALE_MS } from '../turn/lateness';
import type { Report } from '../turn/reports';
import { overdueMsOf, Recovery, type Lease, type Ticket } from './recovery';

const VISITS_PER_TURN = 60;
const MAX_VISITS_EACH = 25;

/** A flight's field is its limiter's uid, a colon, and the row's id. */
export const rowIdOf = (field: string) => field.slice(field.indexOf(':') + 1);

/** A row in flight, as its process has it. */
export interface Release {
  ticket: Ticket;
  limiterId: string;
  rowId: string;
  lane: string;
  /** The lane's account that it was charged to: see `Plan`. */
  account: string;
  arrival: string;
  slotAt: number;
  /** What was added to the gap before this slot: see calendar/margin.ts. */
  marginMs?: number;
  /** The time of the row's first slot. */
  releasedAtMs: number;
  attemptsSpent: number;
  data: string | undefined;
  /** The cost that the row stated, if its limiter draws on a shared limit. */
  cost?: Cost;
  /** Its slot of that limit: whose account it came from, and the time until the next. */
  shared?: { account: string; gapMs: number; units: Units; endsFreeRoom: boolean; replyRules?: string };
  /** The row has no slot, and must be failed. */
  problem?: CostProblem;
  /** The row has no slot, because it has waited for `max_wait`, or is one of the library's excluded rows. */
  isExpired?: true;
  isExcluded?: true;
  /** Its slot does not count towards the date's limit. */
  isFree?: true;
  /** The zone by whose hours it was released, if not the limiter's own. */
  zone?: string;
  /** Present if its call takes a batch: the other rows on its slot, in order. They have no slot of their own. */
  followers?: Release[];
  together?: Together;
  /** The step at which one more refusal fails the row. In the library that is `''`. */
  lastChanceAt?: string;
  /** When its call left, if that was late. */
  leftAt?: number;
  /** Only so many rows of its batch are in its call. The rest return. */
  cutTo?: number;
  /** Its slot of a shared limit is for a call, and none has left on it so far. */
  madeNoCall?: true;
  /** A call has left on its slot. */
  hasLeft?: true;
}

/** What a process can have to say of a flight. */
export interface News {
  /** How its call went. */
  report?: Report;
  /** The flight goes on, but no longer counts towards `max_in_flight`. */
  freesPlace?: true;
  /**
   * The flight ends.
   * - `done`: the row is finished here. `ok`: the same, and it succeeded. `keep`: it is given up, and kept.
   * - `again`: it returns to the front of its line. `failed`: the same, having spent an attempt.
   * - `undo`: it returns, and since nobody saw the release, its slot and its time of release are taken back.
   */
  how?: 'done' | 'ok' | 'keep' | 'again' | 'failed' | 'undo';
  /** For a row that returns with another cost or zone. */
  change?: Change;
  /** For a row of a batch that returns: see `Flight.end`. */
  together?: Together | false;
}

export type FlightUpdate = Ticket & News & Pick<Release, 'leftAt' | 'madeNoCall' | 'cutTo'>;

/** Each update repeats what is known of the call's departure. So it does not matter which reaches Redis first. */
export function updateOf({ ticket, leftAt, madeNoCall, cutTo }: Release, news?: News): FlightUpdate {
  return { field: ticket.field, process: ticket.process, turn: ticket.turn, leftAt, madeNoCall, cutTo, ...news };
}

export interface LimiterRequest {
  id: string;
  /** The revision of the settings that the owner has read, and once, what it has read from them. */
  rev?: string;
  span?: Span;
  plan?: string;
  /** By zone, when its hours next open: see zones.lua. */
  zones?: Record<string, number>;
  /** The process has just got the limiter's job, or is giving it up. */
  claim?: true;
  leave?: true;
}

/**
 * A time: request again then. `ended`: the limiter is no longer this process's. `blocked`: its last owner is overdue.
 * `Settings`: read these, and request again.
 */
export type Answer = number | 'ended' | 'blocked' | Settings;

export interface Settings {
  rev: string;
  inputs: string;
  /** Its keys are the zones of the limiter's rows. */
  zones?: Record<string, number>;
}

/** A list and not an object, because Lua writes that much faster. */
type ReleaseReply = [
  limiterId: string,
  field: string,
  lane: string,
  arrival: string,
  textIndex: number | false,
  details?: Partial<Omit<Release, 'followers'>> & { followers?: ReleaseReply[] },
];

interface Reply {
  answers: Answer[];
  releases: ReleaseReply[];
  /** The process's other limiters that have changed since it last asked for them. */
  nudged?: string[];
  /** On a beat: the leases of the area's processes that are about to end, or have. */
  ending?: Lease[];
}

/** A process's turns for the limiters that it owns. */
export class LimiterTurns {
  readonly channel: Channel<FlightUpdate>;
  readonly recovery: Recovery;
  private readonly overdueMs: number;

  constructor(store: Store) {
    const [link, { leaseMs }] = [store.openLink(), store.timings];
    const call = store.textProgram(TURN_FILES, link);
    this.channel = new Channel({ call, operation: 'limiter.turn', group: store.area, leaseMs });
    this.recovery = new Recovery(store.program(RECOVERY_FILES, link), this.channel.process, leaseMs);
    this.overdueMs = overdueMsOf(leaseMs);
  }

  /** A turn that `isBeat` also looks for processes that have fallen silent. */
  async take(requests: LimiterRequest[], isBeat = false) {
    const { turn, reply, texts } = await this.channel.take<Reply>({
      requests,
      visitsEach: Math.min(MAX_VISITS_EACH, Math.ceil(VISITS_PER_TURN / (requests.length || 1))),
      overdueMs: this.overdueMs,
      keepWithinMs: KEEP_WITHIN_MS,
      staleMs: STALE_MS,
      watchMs: isBeat ? this.recovery.watchMs : undefined,
    });
    const [{ now, ending }, { process }] = [reply, this.channel];
    const releaseOf = ([limiterId, field, lane, arrival, textIndex, details]: ReleaseReply): Release => ({
      ticket: { field, process, turn },
      limiterId,
      rowId: rowIdOf(field),
      lane,
      account: '',
      arrival,
      slotAt: now,
      releasedAtMs: now,
      attemptsSpent: 0,
      data: textIndex === false ? undefined : texts[textIndex],
      ...details,
      followers: details?.followers && asList(details.followers).map(releaseOf),
    });
    const releases = asList(reply.releases).map(releaseOf);
    return {
      turn,
      now,
      answers: asList(reply.answers),
      releases,
      nudged: asList(reply.nudged),
      ending: asList(ending),
    };
  }
}
