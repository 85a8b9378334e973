import { MAX_TIMER_MS } from '../../timing/timers';
import type { Call } from './group';
import { laneOf, type Parties } from './parties';
import type { Waiting } from './waiting';

/** Keeps back the calls of an instance that others are to pass: suspects, and those of a party that is to blame. */
export class Passing {
  private readonly suspects = new Set<Call>();
  private timer?: NodeJS.Timeout;
  private timerAt = Infinity;

  constructor(
    private readonly waiting: Waiting,
    private readonly parties: Parties,
  ) {}

  /** For a call that has just begun to wait. */
  admit(call: Call): void {
    const until = this.parties.heldUntil(call);
    if (until <= performance.now()) return;
    this.waiting.setAside(call);
    if (until >= this.timerAt) return;
    clearTimeout(this.timer);
    this.timerAt = until;
    this.timer = setTimeout(() => this.review(), Math.min(Math.ceil(until - performance.now()), MAX_TIMER_MS)).unref();
  }

  /** For calls whose refusals the gate has just weighed. With `holdsOthers`, a lane or a member is to blame. */
  afterRefusals(calls: Call[], holdsOthers: boolean): void {
    for (const call of holdsOthers ? this.waiting.inGroups() : calls) if (call.lane) this.admit(call);
    for (const call of calls.filter((one) => one.lane && this.parties.isSuspect(one))) {
      this.suspects.add(call);
      this.waiting.setAside(call, this.parties.isLaneSuspect(call));
    }
  }

  /** A suspect goes once more when a call of its lane has been accepted, or any call if its lane has no other. */
  afterSuccess(accepted: Call): void {
    this.callSuspects((call) => laneOf(call) === laneOf(accepted) || !this.waiting.hasOthersLike(call));
  }

  /** Suspects also go once more when no other call is left to try. Under rules for each key, only their key's count. */
  afterTurn(): void {
    const { waiting } = this;
    if (waiting.size === waiting.asideCount) this.callSuspects(() => true);
    else if (waiting.isPerKey) this.callSuspects((call) => !waiting.hasOthersLike(call));
  }

  /** Brings back the calls that need wait no longer. */
  review(): void {
    clearTimeout(this.timer);
    this.timerAt = Infinity;
    for (const call of this.waiting.aside()) {
      if (this.suspects.has(call)) continue;
      if (this.parties.heldUntil(call) > performance.now()) this.admit(call);
      else this.waiting.bringBack(call);
    }
  }

  private callSuspects(isCalled: (call: Call) => boolean): void {
    const count = this.suspects.size;
    for (const call of this.suspects) if (!call.lane || isCalled(call)) this.suspects.delete(call);
    if (this.suspects.size < count) this.review();
  }
}
