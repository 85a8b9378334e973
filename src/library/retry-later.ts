import { MAX_HOLD_MS, type Feedback } from '../plugin/feedback';

/** Thrown from `onRelease` or a task of `schedule`, to hold all calls and make this one again first. It spends no attempt. */
export class RetryLater extends Error {
  override readonly name = 'RetryLater';

  /** A day at most. With no usable time, the hold starts at 1 s or less, and doubles up to 5 minutes. */
  constructor(readonly ms?: number) {
    super(ms === undefined ? 'Retry later.' : `Retry in ${ms} ms.`);
  }
}

export function refusalOf({ ms, message }: RetryLater): Feedback {
  const holdMs = typeof ms === 'number' && ms >= 0 ? Math.min(Math.ceil(ms), MAX_HOLD_MS) : undefined;
  return { verdict: 'refused', holdMs, reason: message };
}
