/** This process's side of lua/caller-turn.lua. */
import type { Cost } from '../../plugin/action';
import type { Feedback } from '../../plugin/feedback';
import { asList, type TextProgram } from '../../store/store';
import type { CostProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { PRIORITIES } from '../shared/types';
import { Channel } from '../turn/channel';
import type { Report } from '../turn/reports';

/** As slots.lua made it. It goes back whole. */
export interface Slot {
  key: string;
  at: number;
  chargedAt?: number;
}

/** As blame.lua wrote it. It goes back whole. */
export interface Party {
  suspectAt?: number;
  holdUntil?: number;
  refusedAt?: number;
}

/** A `call` of blame.lua. */
export interface Refusal {
  rowId: number;
  key: string;
  row: Party;
  lane: Party;
  member?: Party;
  laneAcceptedAt?: number;
  isAlone: boolean;
}

/** What has become of a slot. */
export interface Update {
  slot: Slot;
  /** Its call left late. */
  leftAt?: number;
  usedUp?: Feedback['usedUp'];
  how?: 'ended' | 'unused';
  report?: Report;
  refusal?: Refusal;
}

/** For a group: the costs of its first calls, of which `most` may have a slot. With none, the group no longer waits. */
export interface Request {
  priority: number;
  key: string;
  costs: Cost[];
  most: number;
}

export interface Answer {
  /** For the first calls, in order. */
  taken: { slot?: Slot; problem?: CostProblem }[];
  /** If a call is left: when to request again, the earliest that its slot can come, and the least gap between slots. */
  at?: number;
  waitsForAll?: boolean;
  earliestAt?: number;
  gapMs?: number;
}

export interface LimitFacts {
  rev: string;
  units: Units;
  /** It has rules for each key. */
  isPerKey: boolean;
  isPaused?: true;
  /** How often its holds have been ended. */
  resumes: number;
  /** The least time between two slots of its rules for all. */
  gapMs: number;
  /** Its `reply_rules` as JSON. */
  replyRules?: string;
  /** The end of a call can let another go sooner. */
  endsFreeRoom: boolean;
}

interface Reply {
  /** Absent if there is no such limit. */
  limit?: LimitFacts;
  /** Empty if the limit is paused, or the groups were not drawn up by its `per_key`. */
  answers: Answer[];
  weighed?: (Refusal & { culprit?: 'row' | 'lane' | 'member' })[];
}

interface Turn {
  requests: Request[];
  isPerKey: boolean;
  /** By priority. */
  waiting: number[];
  flying: number[];
  parties: (Party | undefined)[];
  /** The names under which calls that are still under way took their places. */
  processes: Iterable<string>;
}

/** An instance's turns for its waiting calls. */
export class CallerTurns {
  readonly channel: Channel<Update>;
  /**
   * Places in flight are taken under this name. A Redis that has come back from an older snapshot counts places of
   * calls that ended long ago. So the instance takes a new name, and those are freed as a dead process's are.
   */
  private process: string;

  /** `label` names the instance among the members of the limit `name`. */
  constructor(
    call: TextProgram,
    leaseMs: number,
    private readonly name: string,
    private readonly label: string,
  ) {
    this.channel = new Channel({ call, operation: 'caller.turn', group: 'caller', leaseMs });
    this.process = this.channel.newName();
  }

  async take({ requests, isPerKey, waiting, flying, parties, processes }: Turn) {
    const { channel, name, process } = this;
    const members = Object.entries(PRIORITIES).map(([word, priority]) => ({
      id: channel.process + priority,
      name: word === 'normal' ? this.label : `${this.label} (${word})`,
      priority,
      waiting: waiting[priority],
      flying: flying[priority],
      party: parties[priority],
    }));
    const aliases = [...new Set([process, ...processes])];
    const { reply, updates } = await channel.take<Reply>({ name, members, requests, isPerKey }, aliases);
    for (const { slot, leftAt } of updates) if (leftAt) slot.chargedAt = reply.now;
    if (reply.hasForgotten) this.process = channel.newName();
    const refusals = { sent: updates.flatMap(({ refusal }) => refusal ?? []), weighed: asList(reply.weighed) };
    return { now: reply.now, limit: reply.limit, process, answers: asList(reply.answers), refusals };
  }
}
