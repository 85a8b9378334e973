import { BACKOFF_START_MS } from '../plugin/feedback';

/** How long rowgate waits before it acts on silence or refusal. A store takes a copy when it is made. */
export const TIMINGS = {
  /** A process that is silent for this long, frozen or cut off, still keeps its rows in flight. */
  leaseMs: 3000,
  /** How long a silent process keeps a limiter's job. The lease guards the rows, so this need not outlast it. */
  limiterLockMs: 3000,
  /** How long a silent process keeps a sheet's job. Nothing else guards those rows, so it outlasts the lease. */
  sheetLockMs: 4000,
  /** How often a process looks for sleeping limiters and sheets whose time has nearly come. */
  sweepMs: 400,
  /** The first wait after a refusal that names no time. It doubles from there. */
  backoffStartMs: BACKOFF_START_MS,
  /** The same after a call whose outcome is unknown. It is longer, because each further such call costs a row. */
  unknownBackoffMs: 5000,
  /** The waits before a failed call's second attempt, and before its third and last. */
  retryWaitsMs: [1000, 4000],
  /** A save that no other call waits for is put off until this long after the last, so that many share a script. */
  saveTickMs: 50,
  /** How long a clean stop tries to save results, after the longest time-out of the calls under way. */
  saveAtCloseMs: 45_000,
  /** How long the proxy bears with an upload or a reply of which nothing more comes. */
  proxySilenceMs: 600_000,
  /** How long a clean stop waits for the proxied calls under way, which have no time-out while they are not silent. */
  proxiedAtCloseMs: 600_000,
  /** How long it then waits for any other request. */
  requestsAtCloseMs: 10_000,
  /** How long a script waits for a connection, and then for its reply. */
  redisTimeoutMs: 2500,
  /** How long a released call waits for an OAuth token, before it goes back and its lane is held. */
  tokenWaitMs: 1000,
  /** How long a token endpoint may take to answer, before its reply counts as lost. */
  tokenReplyMs: 60_000,
  /** A renewal's lease has this much before that wait, to connect, and as much after it, to store the reply. */
  tokenSlackMs: 12_000,
  /** How long a fetched reply that nobody reads keeps its place in flight. */
  unreadReplyMs: 30_000,
};

export type Timings = typeof TIMINGS;
