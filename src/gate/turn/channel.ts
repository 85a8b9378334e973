/** This process's side of lua/channel.lua. */
import { unavailable } from '../../store/redis-errors';
import type { TextProgram } from '../../store/store';
import { newToken } from '../../store/token';
import { StoreClock } from './store-clock';

const UPDATES_PER_TURN = 300;
/** A process may be silent for `leaseMs`. The others take a third as long again to be sure that it is dead. */
const leaseLengthMs = (leaseMs: number) => Math.round((leaseMs * 4) / 3);

export interface ChannelOptions {
  call: TextProgram;
  operation: string;
  /** See leases.lua. */
  group: string;
  leaseMs: number;
}

export interface TurnReply {
  now: number;
  /** Redis has lost some of this process's turns, as after a restore from a snapshot. */
  hasForgotten?: true;
}

/**
 * How a process talks to the gate: in numbered turns, one at a time. A turn carries the updates on earlier slots and
 * asks for new ones. If it fails, the next one carries its updates again, and Redis takes back what it had handed out.
 */
export class Channel<Update> {
  readonly clock = new StoreClock();
  readonly process: string;
  private readonly updates: Update[] = [];
  /** Updates are numbered: so many have been delivered, and so many have been sent at least once. */
  private updatesBefore = 0;
  private updatesSent = 0;
  private lastSent = 0;
  private lastHeard = 0;

  constructor(private readonly options: ChannelOptions) {
    this.process = this.newName();
  }

  newName(): string {
    return `${this.options.group}:${newToken()}`;
  }

  /** The updates that Redis is not yet known to have. */
  get undelivered(): readonly Update[] {
    return this.updates;
  }

  /** Only a turn that carries all the updates may ask for slots, since any update could start a hold. */
  get mayRequest(): boolean {
    return this.updates.length <= UPDATES_PER_TURN;
  }

  tell(update: Update): void {
    this.updates.push(update);
  }

  /** A turn renews the lease of the process, and of any `aliases` that it has. */
  async take<Reply>(request: object, aliases?: string[]) {
    const { process, updatesBefore, updatesSent, options } = this;
    const updates = this.updates.slice(0, UPDATES_PER_TURN);
    const turn = ++this.lastSent;
    const leaseMs = leaseLengthMs(options.leaseMs);
    const args = { process, turn, heard: this.lastHeard, aliases, leaseMs, updates, updatesBefore, updatesSent };
    this.updatesSent = updatesBefore + updates.length;
    const sentAt = performance.now();
    type Result = undefined | (Reply & TurnReply & { micros: number });
    const { result, texts } = await options.call<Result>(options.operation, Object.assign(args, request));
    if (!result) throw unavailable('the reply to a turn was lost.');

    this.lastHeard = turn;
    this.clock.observe(sentAt, result.now + result.micros / 1000, performance.now());
    this.updatesBefore += this.updates.splice(0, updates.length).length;
    return { turn, reply: result, texts, updates };
  }
}
