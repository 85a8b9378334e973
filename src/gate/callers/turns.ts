/** This process's side of lua/caller-turn.lua. */
import { join } from 'node:path';
import type { Cost } from '../../plugin/action';
import type { Feedback } from '../../plugin/feedback';
import { unavailable } from '../../store/redis-errors';
import { asList, type Program } from '../../store/store';
import { newToken } from '../../store/token';
import { SHARED_FILES } from '../lua-files';
import { StoreClock } from '../turn/store-clock';
import type { Report } from '../turn/reports';
import type { CostProblem } from '../shared/cost';
import type { Units } from '../shared/rules';
import { PRIORITIES } from '../shared/types';

export const CALLER_FILES = [...SHARED_FILES, join(__dirname, 'lua', 'caller-turn.lua')];
const UPDATES_PER_TURN = 200;

/** As slots.lua made it. It goes back whole. */
export interface Slot {
  key: string;
  at: number;
  chargedAt?: number;
}

/** What has become of a slot. */
export interface Update {
  slot: Slot;
  /** Its call left late. */
  leftAt?: number;
  usedUp?: Feedback['usedUp'];
  how?: 'ended' | 'unused';
  report?: Report;
}

/** For a line: the costs of its first calls, of which `most` may have a slot. With none, the line no longer waits. */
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
  earliestAt?: number;
  gapMs?: number;
}

export interface LimitFacts {
  rev: string;
  units: Units;
  isPerKey: boolean;
  isPaused?: true;
  capsFlights: boolean;
}

interface Reply {
  now?: number;
  micros: number;
  hasForgotten?: boolean;
  /** Absent if there is no such limit. */
  limit?: LimitFacts;
  /** Empty if the limit is paused, or the lines were not drawn up by its `per_key`. */
  answers: Answer[];
}

interface Turn {
  requests: Request[];
  isPerKey: boolean;
  /** By priority. */
  waiting: number[];
  flying: number[];
  /** The names under which calls that are still under way took their places. */
  processes: Iterable<string>;
}

export class Turns {
  readonly clock = new StoreClock();
  /**
   * Places in flight are taken under this name. A Redis that has come back from an older snapshot counts places of
   * calls that ended long ago. So the instance takes a new name, and those are freed as a dead process's are.
   */
  process = newToken();
  private readonly id = newToken();
  private readonly updates: Update[] = [];
  private updatesBefore = 0;
  private updatesSent = 0;
  private lastSent = 0;
  private lastHeard = 0;

  /** `label` names the instance among the limit's members. */
  constructor(
    private readonly call: Program,
    private readonly name: string,
    private readonly label: string,
  ) {}

  /** Slots are requested only in a turn that carries all the updates, since any of them could start a hold. */
  get mayRequest(): boolean {
    return this.updates.length <= UPDATES_PER_TURN;
  }

  tell(update: Update): void {
    this.updates.push(update);
  }

  /** One at a time. The updates of a turn that threw are sent again, and the store applies each once. */
  async take({ requests, isPerKey, waiting, flying, processes }: Turn) {
    const { id, name, updatesBefore, updatesSent } = this;
    const updates = this.updates.slice(0, UPDATES_PER_TURN);
    const members = Object.entries(PRIORITIES).map(([word, priority]) => ({
      id: id + priority,
      name: word === 'normal' ? this.label : `${this.label} (${word})`,
      priority,
      waiting: waiting[priority],
      flying: flying[priority],
    }));
    const turn = ++this.lastSent;
    this.updatesSent = updatesBefore + updates.length;
    const sentAt = performance.now();
    const { now, micros, hasForgotten, limit, answers } = await this.call<Reply>('caller.turn', {
      ...{ id, name, turn, heard: this.lastHeard, updates, updatesBefore, updatesSent },
      ...{ members, requests, isPerKey, processes: [...new Set([this.process, ...processes])] },
    });
    if (now === undefined) throw unavailable('the reply to a turn was lost.');

    this.lastHeard = turn;
    this.clock.observe(sentAt, now + micros / 1000, performance.now());
    this.updatesBefore += this.updates.splice(0, updates.length).length;
    for (const { slot, leftAt } of updates) if (leftAt) slot.chargedAt = now;
    const { process } = this;
    if (hasForgotten) this.process = newToken();
    return { now, limit, process, answers: asList(answers) };
  }
}
