import type { Problem } from '../plugin/errors';
import type { GateStatus, Position } from '../gate/gate';
import type { Connection } from '../store/connection';

export interface SubmittedRow<Data = unknown> {
  rowId: string;
  /** Each key has a lane of its own. Rows with none, or an empty one, share the default lane. It goes before the input `key`. */
  key?: string | null;
  /** Any JSON value. The limiter's references, such as `{{input.account}}`, read it. */
  data?: Data;
  /** What its call costs in the units of the limiter's shared limit, such as `{tokens: 500}`. It goes before the input `cost`. */
  cost?: Record<string, number> | null;
}

export interface ReleasedRow<Data = unknown> {
  limiterId: string;
  rowId: string;
  key: string | undefined;
  data: Data;
  /** When the row was first released. A retry keeps it. */
  released_at: string;
  /** The same for every attempt of one submitted row, and so fit for an `Idempotency-Key`. */
  deliveryId: string;
  /** From 1. `RetryLater` and a dead process spend none. */
  attempt: number;
  /** Aborts after `releaseTimeoutMs`, and when `close` stops waiting. */
  signal: AbortSignal;
}

export type KeptRow<Data = unknown> = Pick<ReleasedRow<Data>, 'rowId' | 'key' | 'data'>;

/** A row that `max_wait` has ended has an empty `released_at`, and `attempt` 0. */
export interface GivenUpRow<Data = unknown> extends Omit<ReleasedRow<Data>, 'signal'> {
  /** What the last attempt rejected with or, for a `GiveUp`, its cause. */
  error: unknown;
}

export interface RateLimiterOptions<Data = unknown> {
  connection: Connection;
  /** Instances in a namespace share limiters. Default `rowgate`. */
  namespace?: string;
  /** Called at the moment of release. A `Response` that it resolves with is judged. Without it, the instance only configures and submits. */
  onRelease?: (row: ReleasedRow<Data>) => unknown;
  /** Takes a row that has spent its attempts or outlasted `max_wait`. Without it, or if it throws, the row is kept as `given_up`. */
  onGiveUp?: (row: GivenUpRow<Data>) => unknown;
  /** Hears of errors in background work. By default they become process warnings. */
  onError?: (error: Error) => unknown;
  /** Default 3. */
  maxAttempts?: number;
  /** Default 60,000. */
  releaseTimeoutMs?: number;
}

export interface LimiterStatus extends GateStatus {
  given_up: number;
}

export interface ConfigureResult {
  inputs: Record<string, unknown>;
  missing_inputs: string[];
  warnings: Problem[];
}

export interface RateLimiter<Data = unknown> {
  configure(limiterId: string, body: { inputs?: Record<string, unknown> }): Promise<ConfigureResult>;
  submit(limiterId: string, rows: SubmittedRow<Data>[]): Promise<{ added: number; duplicates: number }>;
  status(limiterId: string): Promise<LimiterStatus>;
  pause(limiterId: string): Promise<LimiterStatus>;
  resume(limiterId: string): Promise<LimiterStatus>;
  /** Null if the row is not waiting. */
  position(limiterId: string, rowId: string): Promise<Position | null>;
  /** The rows that are kept as given up, in no order. */
  givenUp(limiterId: string): AsyncIterable<KeptRow<Data>>;
  cancel(limiterId: string, rowIds: string[]): Promise<{ cancelled: number }>;
  remove(limiterId: string): Promise<{ cancelled: number }>;
  /** Stops releasing and waits for the rows in flight. Those that outlast `timeoutMs` go back to their lanes. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
