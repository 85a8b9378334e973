import type { ChainProblem, Surroundings } from './chain-problems';
import type { Problem } from './errors';
import type { Departure, Feedback } from './feedback';
import type { InputDefinition } from './inputs';
import type { Lookup, Reference } from './references';
import type { Stepwise } from './stepwise';
import type { Values } from './values';

/** What an action is called, takes and gives. This much of it is public. */
export interface ActionDefinition {
  id: string;
  name: string;
  category: string;
  credits: number;
  description: string;
  inputs: Record<string, InputDefinition>;
  outputs: { name: string; type: string; description: string }[];
  /** The action's file in schemas/. `npm run schemas` writes it from `inputs` and `rules`. */
  schema: Values;
}

/** A rule over several inputs that the schema can state, with the words for breaking it. */
export interface SchemaRule {
  schema: Values;
  problem(inputs: Values): Problem;
}

/** `Inputs` is the type of a complete, clean set of inputs; `run` and `preview` are given no other. */
export interface Action<Inputs = Values> extends ActionDefinition {
  rules?: SchemaRule[];
  /** Rules over several inputs that only code can check. Sees only the inputs that are valid by themselves. */
  check?(inputs: Partial<Inputs>): Problem[];
  /** What is allowed, but probably not what was meant. Sees only inputs that were accepted. */
  warn?(inputs: Partial<Inputs>): Problem[];
  /** What is amiss with a step where it stands in its chain. Its inputs are valid, but may be incomplete. */
  problems?(inputs: Partial<Inputs>, surroundings: Surroundings): ChainProblem[];
  /** It can end a row's chain. */
  stopsRows?: boolean;
  /** Whether `run` would let the row go on. It has no effect, so it is asked again of rows that wait further on. */
  passes?(inputs: Inputs, lookup: Lookup): Stepwise<boolean>;
  /** The outputs under these inputs, where they are not the usual ones. */
  outputsFor?(inputs: Partial<Inputs>): { name: string; type: string }[] | undefined;
  /** It waits on the outside world: it takes a slot of the limiter before it, may read secrets, and its outputs vary. */
  makesCall?: boolean;
  /** It can put a row to sleep. A call after it cannot use the slot that the row took before it. */
  sleeps?: boolean;
  /** Rows wait at it, and cannot get round it: it takes no `run_if`, and its failure is final. */
  parksRows?: boolean;
  /** Whether one slot may take many rows to the call directly after it. */
  releasesBatches?(inputs: Partial<Inputs>): boolean;
  /** It can make one call for many rows. */
  batch?: {
    /** The most rows in a call, or undefined if the step sends no batches. */
    sizeOf(inputs: Partial<Inputs>): number | undefined;
    /** `wasSent`: an earlier call with just these rows may have arrived. */
    pack(inputs: Inputs, rows: RunContext[], wasSent: boolean): Packed;
  };
  /** The outputs of a parked row's cell: while it waits, or once it was released at this time. */
  parkedOutputs?(releasedAtMs?: number): Values;
  /** The longest that one `run` can take. A clean stop waits for it. */
  longestRunMs?(inputs: Inputs): number;
  /** The host that a row's call goes to, with its port. Undefined if the row's values make no address. */
  hostOf?(inputs: Inputs, lookup: Lookup): string | undefined;
  /** A `RowgateError` that it throws fails the cell with the error's message. */
  run(inputs: Inputs, context: RunContext): Outcome | Promise<Outcome>;
  /** The outputs of `stepsToRun` are not known yet, so references to them are shown as they were written. */
  preview?(inputs: Inputs, lookup: Lookup, callId?: string, stepsToRun?: string[]): RequestPreview;
  /** Tries the step's credentials, and makes no call for a row. Undefined if it has none to try. */
  checkAccess?(inputs: Partial<Inputs>, context: AccessContext): Promise<AccessCheck | undefined>;
}

export interface AccessContext {
  store: ActionStore;
  /** Of a row, for credentials that depend on one. */
  lookup?: Lookup;
  /** A token that is stored already will not do. */
  mustBeNew: boolean;
}

export type AccessCheck = { type: 'ok' } | { type: 'refused' | 'unavailable' | 'needs row'; reason: string };

/** Runs one operation of a script. Arguments and results travel as JSON, and hold no nulls. */
export type Program = <Result>(operation: string, args?: object) => Promise<Result>;

/** As much of the store as an action may use. */
export interface ActionStore {
  now(): Promise<number>;
  program(luaFiles: string[]): Program;
  /** For errors of background work. */
  report(error: unknown): void;
}

export interface RunContext {
  lookup: Lookup;
  store: ActionStore;
  /** Unique to the step within the namespace. */
  stepKey: string;
  /** The same for every attempt of this run of this cell. */
  callId: string;
  /** An earlier attempt with this id may have arrived. */
  isRepeat: boolean;
  /** The row was in a batch that may have arrived, and this call is not that batch. */
  isPartedFromBatch?: boolean;
  /** The secrets that the steps of this chain name. A destination may repeat one that another step sent. */
  secrets: Reference[];
  /** The hosts, each with its port, that earlier steps call whatever the row holds. */
  earlierHosts(): string[];
  tries: Tries;
  /** The wait before each further attempt at a call that failed. */
  retryWaitsMs: number[];
  /** To be awaited when the connection is open, just before the call is written. */
  depart: Departure;
  /** The `reply_rules` of the shared limit that the call draws on, as JSON. */
  sharedReplyRules?: string;
}

/** What a call costs, by unit, such as `{tokens: 500}`. */
export type Cost = Record<string, number>;

export interface Tries {
  attempts: number;
  refusals: number;
}

export type Outcome =
  /** `warning` shows on the cell. `reply` is the reply's JSON or else its text, where a shared limit reads a cost; it is not stored. */
  | { type: 'complete'; outputs?: Values; warning?: string; reply?: unknown; tries?: Tries; feedback?: Feedback }
  /** Park the row in a lane of this step's gate. `zone` is the row's own time zone, if it has one. */
  | { type: 'wait'; lane: string; cost?: Cost; zone?: string }
  /** Complete the cell after a pause. */
  | { type: 'sleep'; ms: number }
  /**
   * The call worked, but its answer is not there yet. The row alone makes it anew after `waitMs`, and spends no attempt.
   * If the first such outcome was `forMs` ago or more, the cell fails with `error`.
   */
  | { type: 'not_ready'; waitMs: number; forMs: number; error: string; reply?: unknown; feedback?: Feedback }
  /** End the row's chain. */
  | { type: 'stop'; reason: string }
  /**
   * Run the cell again after `waitMs`, in a new slot if a limiter paces the row. With a limiter, a `refused` or `pause`
   * verdict sends the row straight back to the front, since its whole lane waits. With none, `pause` fails with `error`,
   * and so does the last refusal that a row is allowed.
   */
  | ({ type: 'retry'; waitMs: number; tries: Tries; error?: string } & Unsuccessful)
  /** `mayHaveArrived`: the call may have taken effect, and only a user who asks for that may have it made again. */
  | ({ type: 'fail'; error: string; tries?: Tries; mayHaveArrived?: boolean } & Unsuccessful);

/** A call for several rows, ready to be made. */
export interface Packed {
  /** How many of the rows it deals with, from the first on. At least one. */
  count: number;
  send(): Promise<BatchOutcome>;
}

/** How one call for several rows went. */
export interface BatchOutcome {
  /** One for each row, in order. */
  outcomes: Outcome[];
  /** About the call as a whole. Absent if none was made. */
  feedback?: Feedback;
  /** Where a shared limit reads the call's true cost. */
  reply?: unknown;
  /** How the rows go again, if the call as a whole must. Otherwise each row's outcome is its own. */
  again?: 'whole' | 'halves';
}

interface Unsuccessful {
  feedback?: Feedback;
  /** The call keeps its id until it succeeds, or `preview` gives another request, so that a repeat can be spotted. */
  keepsId?: boolean;
  /** The next attempt is a new call, with a new id. */
  renewsId?: boolean;
}

export interface RequestPreview {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string | null;
}
