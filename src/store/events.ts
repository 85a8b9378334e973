/** What an operator must hear of. A script announces each once, to the process that ran it. None quotes a reply. */
export type StoreEvent =
  | { event: 'limiter_paused' | 'lane_paused'; limiterId: string; cause: string }
  | { event: 'long_hold'; limiterId?: string; sharedLimit?: string; until: number; cause: string }
  | { event: 'redis_refuses_writes'; cause: string };
