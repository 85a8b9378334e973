/** A caller's side of lua/blame.lua. The gate weighs each refusal, and the instance keeps the parties between turns. */
import type { StoreClock } from '../turn/store-clock';
import type { Call } from './group';
import type { Party, Refusal } from './turn';

/** A lane that has had no refusal for this long is forgotten. */
const REMEMBER_MS = 3_600_000;
const MOST_LANES = 10_000;

export class Parties {
  private readonly calls = new WeakMap<Call, Party>();
  /** By priority and key, the lane that was refused longest ago first. */
  private readonly lanes = new Map<string, { party: Party; acceptedAt?: number; refusedAt: number }>();
  /** By priority, as each is a member of its own. */
  readonly members: (Party | undefined)[] = [];
  private readonly unweighed = new Map<number, Call>();

  constructor(private readonly clock: StoreClock) {}

  describe(call: Call, isAlone: boolean): Refusal {
    const { key, priority } = call.options;
    const lane = this.lanes.get(laneOf(call));
    this.unweighed.set(call.number, call);
    return {
      ...{ rowId: call.number, key, isAlone, laneAcceptedAt: lane?.acceptedAt },
      ...{ row: this.calls.get(call) ?? {}, lane: lane?.party ?? {}, member: this.members[priority] ?? {} },
    };
  }

  /** Takes the refusals that a turn has carried, and what the gate has made of them. A lost reply loses the latter. */
  noteWeighed(sent: Refusal[], weighed: Refusal[], now: number): Call[] {
    const calls = weighed.map(({ rowId, row, lane, member }) => {
      const call = this.unweighed.get(rowId)!;
      const name = laneOf(call);
      const acceptedAt = this.lanes.get(name)?.acceptedAt;
      this.calls.set(call, row);
      this.lanes.delete(name);
      this.lanes.set(name, { party: lane, acceptedAt, refusedAt: now });
      this.members[call.options.priority] = member && { ...member, refusedAt: now };
      return call;
    });
    for (const { rowId } of sent) this.unweighed.delete(rowId);
    for (const [name, { refusedAt }] of this.lanes) {
      if (now - refusedAt < REMEMBER_MS && this.lanes.size <= MOST_LANES) break;
      this.lanes.delete(name);
    }
    return calls;
  }

  noteSuccess(call: Call, slotAt: number): void {
    this.members[call.options.priority] = undefined;
    const lane = this.lanes.get(laneOf(call));
    if (lane) Object.assign(lane, { party: {}, acceptedAt: Math.max(lane.acceptedAt ?? 0, slotAt) });
  }

  /** Whether others should be let past a call that has been refused. One that is to blame has a time instead. */
  isSuspect(call: Call): boolean {
    const isSuspect = this.calls.get(call)?.suspectAt !== undefined || this.isLaneSuspect(call);
    return isSuspect && this.heldUntil(call) <= performance.now();
  }

  isLaneSuspect(call: Call): boolean {
    return this.lanes.get(laneOf(call))?.party.suspectAt !== undefined;
  }

  /** The local time until which the call, its lane or its member is held alone. */
  heldUntil(call: Call): number {
    if (this.lanes.size === 0) return 0;
    const parties = [this.calls.get(call), this.lanes.get(laneOf(call))?.party, this.members[call.options.priority]];
    const storeAt = Math.max(...parties.map((party) => party?.holdUntil ?? 0));
    return storeAt && this.clock.sendTimeFor(storeAt);
  }

  /** After a resume, nobody is held. */
  forget(): void {
    this.lanes.clear();
    this.members.length = 0;
  }
}

export const laneOf = ({ options }: Call) => `${options.priority}${options.key}`;
