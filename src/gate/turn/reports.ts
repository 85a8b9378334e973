import type { Cost } from '../../plugin/action';
import { BACKOFF_MAX_MS, type Feedback } from '../../plugin/feedback';
import type { Store } from '../../store/store';

/** How a call went, as feedback.lua and settling.lua read it. */
export interface Report extends Feedback {
  /** The step that made the call, or `''` outside a workflow. */
  step: string;
  /** The true costs that the reply stated. */
  costs?: Cost;
  /** The status and the verdict alone, for logs and alerts. */
  cause?: string;
  backoff?: { startMs: number; maxMs: number };
}

export function reportOf(store: Store, feedback: Feedback, call: { step?: string; costs?: Cost } = {}): Report {
  const { step = '', costs } = call;
  if (feedback.verdict === 'ok') return { verdict: 'ok', usedUp: feedback.usedUp, step, costs };
  const { backoffStartMs, unknownBackoffMs } = store.timings;
  const backoff = {
    startMs: feedback.verdict === 'unknown' ? unknownBackoffMs : backoffStartMs,
    maxMs: BACKOFF_MAX_MS,
  };
  const status = /^HTTP \d+/.exec(feedback.reason ?? '')?.[0] ?? 'a refusal';
  const cause =
    feedback.whyNoCall ??
    `The destination gave ${status}: ${feedback.verdict === 'pause' ? 'waiting will not cure it' : 'slow down'}.`;
  // Lua's JSON reader refuses half a surrogate pair, which cutting a reply short can leave.
  return { ...feedback, reason: feedback.reason?.toWellFormed(), step, costs, cause, backoff };
}
