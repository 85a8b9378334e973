import type { Cost } from '../../plugin/action';
import { MOST_REFUSALS, type Feedback } from '../../plugin/feedback';
import type { Store } from '../../store/store';
import { LATE_AFTER_MS } from '../turn/lateness';
import type { StoreClock } from '../turn/store-clock';
import { reportOf } from '../turn/reports';
import type { CheckedOptions } from './options';
import type { LimitFacts, Slot, Update } from './turn';

/** The instance, as its attempts see it. */
export interface AttemptOwner {
  store: Store;
  clock: StoreClock;
  tell(update: Update): void;
}

/** One attempt at a call, from its slot on. It keeps a place in flight until it is finished. */
export class Attempt {
  private isOver = false;
  private leftAt: number;

  constructor(
    private readonly owner: AttemptOwner,
    readonly call: { options: CheckedOptions; refusals: number },
    readonly slot: Slot,
    readonly limit: LimitFacts,
    readonly process: string,
  ) {
    this.leftAt = slot.at;
  }

  get lateMs(): number {
    return this.owner.clock.now() - this.leftAt;
  }

  /** Whether a refusal of this attempt is followed by another. */
  get mayRepeat(): boolean {
    return this.call.refusals + 1 < MOST_REFUSALS;
  }

  /** The call is leaving now. If that is late, the destination counts it from now, and so must the limit. */
  readonly leaves = (): void => {
    if (this.isOver || this.lateMs <= LATE_AFTER_MS.sharedLimit) return;
    this.leftAt = Math.floor(this.owner.clock.now());
    this.owner.tell({ slot: this.slot, leftAt: this.leftAt });
  };

  /** The head of a reply says that nothing remains, and its body may take minutes. */
  reportUsedUp(usedUp: Feedback['usedUp']): void {
    if (usedUp && !this.isOver) this.owner.tell({ slot: this.slot, usedUp });
  }

  /** An attempt that is over ignores this. Without `feedback`, the call keeps what it was charged. */
  finish(feedback?: Feedback, costs?: Cost): void {
    this.end({ how: 'ended', report: feedback && reportOf(this.owner.store, feedback, { costs }) });
  }

  /** The call was never made. */
  giveBack(): void {
    this.end({ how: 'unused' });
  }

  private end(update: Omit<Update, 'slot'>): void {
    if (this.isOver) return;
    this.isOver = true;
    this.owner.tell({ slot: this.slot, ...update });
  }
}
