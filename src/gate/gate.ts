/** What an action that parks rows offers to the engine. */
import type { Effect, Store } from '../store/store';
import type { Action, Cost } from '../plugin/action';
import type { Departure, Feedback } from '../plugin/feedback';
import type { Values } from '../plugin/values';

/** Rows that must go in one batch, with no others. */
export interface Together {
  id: string;
  /** How many they were. Fewer are released if some have since been saved, stopped or deleted. */
  size: number;
  /** They left in one call at this time, and that call may have arrived. */
  sentAt?: number;
}

/** One slot in a lane's count for a date. */
export interface Count {
  lane: string;
  account: string;
  slotAt: number;
}

/** A released row. It stays in flight, and returns to its lane if this process dies, until an effect ends its flight. */
export interface Flight {
  limiterId: string;
  rowId: string;
  /** The account of the limiter's own budget that its slot came from: see `Plan`. */
  account: string;
  /** Present if the limiter draws on a shared limit for this flight. With a `problem` it could not, and never can. */
  shared?: { cost?: Cost; problem?: string; replyRules?: string };
  /** When the row was first released, and when it got this slot. */
  releasedAtMs: number;
  slotAtMs: number;
  /** The row has come back from an earlier flight. */
  wasReleasedBefore: boolean;
  /** The row has waited for `max_wait`. It has no slot, and its chain must end. */
  isExpired?: true;
  /** The zone by whose hours it was released, if not the limiter's own. */
  zone?: string;
  /** Present if its slot counts towards a limit for the date. */
  count?: Count;
  /** The step at which one more refusal fails the row. */
  lastChanceAt?: string;
  /** The row's record, read from the limiter's `source` at the moment of release. */
  data: string | undefined;
  /**
   * Present under a `batchSize`: the other rows on this slot, in order. Each has a flight of its own, which must be
   * ended. This flight has the slot, so `depart` and the report on the call as a whole are its own.
   */
  followers?: Flight[];
  /** As the batch's rows were sent back, or as they were when their process died. */
  together?: Together;
  /** Before the call: only the first `count` rows of the batch are in it. The others return, and need no ending. */
  cut(count: number): void;
  depart: Departure;
  /** A call has left on its slot. */
  hasLeft(): boolean;
  /** A guard: this process still has the flight. */
  isOurs(): Effect;
  /**
   * `again` returns the row to the front of the line that it came from. A row of a batch is not counted again, and
   * goes with any rows, or only with those that are given the same `together`.
   */
  end(how: 'done' | 'again', together?: Together): Effect;
  /** Its call has succeeded, and no other call waits for its place or for what its report says. */
  mayEndLate(): boolean;
  /** The flight goes on, but no longer counts towards `max_in_flight`. */
  freePlace(): Effect;
  /**
   * `reply` is where a shared limit reads the call's true cost. After the report on a batch's call, each of its rows
   * can have one of its own: a refusal then holds the lane, and is weighed against that row.
   */
  report(stepId: string, feedback: Feedback, reply?: unknown): Effect;
}

/** What a limiter must know of the steps after it. */
export interface Plan {
  /** What a released row meets first. A slot of a shared limit is for a call, so none is taken before a sleep. */
  entry: 'call' | 'sleep' | 'nothing';
  /**
   * A call that cannot use the slot which its row took at the limiter has a line and an account of its own, named
   * after a step. This gives that name by step id. A step that is not here draws on the main account, `''`.
   */
  accounts: Record<string, string>;
  /** The most rows on one slot of the main account, if the first call takes a batch. */
  batchSize?: number;
  /** A step behind the limiter is not set up, so no row is released. */
  isBlocked?: true;
}

/** What a row's cost and zone are now. */
export interface Change {
  cost?: Cost;
  zone?: string;
}

/**
 * Undefined if effects have ended the flight and its followers', or else how the gate should end those that are left.
 * A `Change` means that the row was released at another cost or in another zone, so the release is to be taken back.
 */
export type FlightResult = 'done' | 'again' | Change | undefined;

export interface GateWorker {
  /** Awaited before a limiter's first release, and again after each change to it. */
  prepare(limiterId: string): Promise<Plan>;
  /** This process no longer owns the limiter. */
  forget(limiterId: string): void;
  run(flight: Flight): Promise<FlightResult>;
}

export type WaitingFor =
  'gap' | 'send_hours' | 'daily_limit' | 'hold' | 'in_flight' | 'paused' | 'shared_limit' | 'not_configured';

export interface Position {
  /** 1 goes next. */
  position: number;
  /** Null while paused, if `max_wait` will end its wait first, and if it is more than ten years away. */
  expected_release_at: string | null;
  waiting_for: WaitingFor;
  /** Under `row_timezone`, while it waits for `send_hours`: its own zone, and when the hours next open there. */
  timezone?: string;
  hours_open_at?: string;
}

/** Where a row is: waiting, in flight, or (undefined) not with this limiter. */
export type Whereabouts = Position | { releasedAtMs: number } | undefined;

export interface GateStatus {
  waiting: number;
  in_flight: number;
  released: number;
  paused: boolean;
  paused_reason: string | null;
  paused_lanes: number;
  /** The keys of paused lanes, or some of them if there are many lanes. They come from rows: never log them. */
  paused_keys?: string[];
  /** What the row that goes next waits for. Null if none waits. */
  waiting_for: WaitingFor | null;
  held_until: string | null;
  held_reason: string | null;
  next_release_at: string | null;
  drains_at: string | null;
}

/** The part of the status that costs the same however many lanes there are. */
export interface GateCounts {
  waiting: number;
  inFlight: number;
  released: number;
  isPaused: boolean;
  pausedLanes: number;
}

export interface Admission {
  lane: string;
  /** The line's name, unless it is the main one: see `Plan`. */
  line?: string;
  cost?: Cost;
  /** The row's call is not to the shared limit's destination, so only the limiter's own budget applies. */
  goesElsewhere?: true;
  /** The IANA zone whose sending hours it keeps to, if not the limiter's own. */
  zone?: string;
  /** Its slot does not count towards `daily_limit`, and it does not wait when that is spent. */
  isFree?: boolean;
  /** A row that was released before is under way. It goes before new rows, and is not counted as released again. */
  wasReleased: boolean;
  /** Puts the row ahead of those that came in the usual way. Among such rows, the lowest number goes first. */
  ahead?: number;
}

/** Methods that return an `Effect` do nothing by themselves: the engine runs them in the script that saves the row. */
export interface Gate {
  /** `source` names the hash that holds the rows' records, and `title` names the limiter to people. */
  configure(limiterId: string, inputs: Values, source: string, title: string, batchSize?: number): Effect;
  /** Whether every call needs a slot of its own. Otherwise calls that follow each other at once share one. */
  countsEachCall(inputs: Values): boolean;
  /** Fails if the limiter is gone. */
  admit(limiterId: string, rowId: string, admission: Admission): Effect;
  /** A guard: takes the row out of its lane, and fails if it is in flight. */
  withdraw(limiterId: string, rowId: string): Effect;
  cancel(limiterId: string, rowId: string): Effect;
  /** A guard: the row is not in flight, and has had no flight that its own record does not tell of. It changes nothing. */
  isAsSaved(limiterId: string, rowId: string, saved: { wasReleased: boolean; wasInBatch: boolean }): Effect;
  /** A guard: the row has come back from a flight. It changes nothing. */
  hasReturned(limiterId: string, rowId: string): Effect;
  /** A guard: the row has not returned from a batch that may have arrived. */
  wentAlone(limiterId: string, rowId: string): Effect;
  /** For a waiting row whose values have changed. It keeps its age, unless it goes to the back of another lane. */
  amend(limiterId: string, rowId: string, now: Pick<Admission, 'lane' | 'cost' | 'zone' | 'isFree' | 'ahead'>): Effect;
  /** Gives a waiting row another zone. It keeps its age. */
  rezone(limiterId: string, rowId: string, zone?: string): Effect;
  /** Gives back the count of a row that has ended with none of its calls made. */
  uncount(limiterId: string, inputs: Values, count: Count): Effect;
  remove(limiterId: string): Effect;
  /** The limiter pauses itself, and gives this reason. */
  pause(limiterId: string, reason: string): Effect;
  locate(limiterId: string, rowIds: string[]): Promise<Whereabouts[]>;
  status(limiterId: string): Promise<GateStatus>;
  /** Undefined if the limiter is gone. */
  counts(limiterId: string): Promise<GateCounts | undefined>;
  /** True in just one of the processes that release rows. It needs no write. */
  isFirstWorker(): Promise<boolean>;
  /** A resume ends every hold too, unless it `keepsHolds`. */
  setPaused(limiterId: string, paused: boolean, keepsHolds?: boolean): Promise<void>;
  /** Deletes what removed limiters have left behind. */
  purge(): Promise<void>;
  start(worker: GateWorker): void;
  /** Stops releasing and waits for the flights. */
  close(timeoutMs: number): Promise<void>;
}

/** An action that parks rows, with the gate that it parks them in. */
export interface GatedAction<Inputs = Values> extends Action<Inputs> {
  parksRows: true;
  gate: { lua: string[]; open(store: Store): Gate };
}

export const isGated = (action: Action): action is GatedAction => action.parksRows === true;
