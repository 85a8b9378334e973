import type { Cost } from '../../plugin/action';
import type { LaneHistory } from '../calendar/projection';
import type { RuleSet } from './rules';
import type { SharedLimitSettings } from './settings';

export const PRIORITIES = { low: 0, normal: 1, high: 2 };
export type Priority = keyof typeof PRIORITIES;

export interface SharedLimitStatus {
  waiting: number;
  in_flight: number;
  paused: boolean;
  held_until: string | null;
  held_reason: string | null;
  /** When the rules for all next have a slot. Null if that is now, while it is paused, and with no such rule. */
  next_slot_at: string | null;
  /** The pace that the destination accepts, from 0 to 1 of the rules' own. */
  learned_share: number;
  /** What each rule's window holds now. A rule for each key has null, and so has the whole under the limit's `per_key`. */
  used: (number | null)[] | null;
  /** A step of one of the server's workflows has the two ids. */
  members: { name: string; waiting: number; workflow_id?: string; action_instance_id?: string }[];
  warning?: string;
}

export interface SharedLimitView {
  name: string;
  settings: SharedLimitSettings;
  status: SharedLimitStatus;
  proxyToken?: string;
}

export interface MemberView {
  name: string;
  /** A limiter has both, and a caller neither. */
  area?: string;
  id?: string;
  priority: number;
  waiting: number;
  flying: number;
  isPaused?: true;
}

/** An account, with all that decides its next slots. */
export interface BudgetView {
  /** The earliest time for a call that costs nothing but the call. */
  nextAt: number;
  share: number;
  /** What each rule's window holds, by rule id: time, amount, time, amount and so on, oldest first. */
  logs: Record<string, number[]>;
}

/** What one member has waiting for an account. */
export interface BacklogView {
  /** A limiter's inputs, as JSON. A caller has none. */
  inputs?: string;
  priority: number;
  /** The cost of a usual call. */
  cost: Cost;
  /** The rows on one slot of its limiter, which are more than one in a batch, and all the calls that they make. */
  rowsPerSlot: number;
  callsPerSlot: number;
  /** The calls in each of the lanes that go next, in the order of their turns. */
  lanes: number[];
  /** All other lanes together. */
  unread: { lanes: number; calls: number };
  /** These two are of the lane that is held back least. */
  holdUntil: number;
  history: LaneHistory;
}

/** An account, a limiter's backlog for it, and those of the members that can go before that limiter. */
export interface Competition {
  ruleSet: Pick<RuleSet, 'rules' | 'msEach' | 'leastGapMs'>;
  account: BudgetView;
  own: BacklogView;
  others: BacklogView[];
}
