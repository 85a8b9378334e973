import { setTimeout as sleep } from 'node:timers/promises';
import { Alarm, within } from '../../timing/timers';
import type { Channel } from './channel';

const RETRY_MS = 50;
const FLUSH_WITHIN_MS = 3000;

/** A process renews its lease twelve times in its length, so that a few late turns do not cost it the lease. */
export const beatMsOf = (leaseMs: number) => leaseMs / 12;

export interface TurnTaker {
  /** When it next has something to ask for, on the process's monotonic clock. */
  nextRequestAt(): number;
  /**
   * If it gives a function, that acts on the reply while the next turn is at Redis, so that Redis and this process work
   * at the same time. A turn that throws is taken again.
   */
  takeTurn(): Promise<(() => void) | void>;
  report(error: unknown): void;
}

/** Decides when a channel's next turn is, and takes it. */
export class TurnLoop<Update> {
  private readonly alarm = new Alarm();
  /** When a turn is due even with nothing to ask for. */
  private turnAt = Infinity;
  private readonly afterNextTurn: (() => void)[] = [];
  private running?: Promise<void>;
  private isStopped = false;

  constructor(
    private readonly channel: Channel<Update>,
    private readonly taker: TurnTaker,
  ) {}

  /** An update that nothing waits for can be given time, so that it joins a turn that is due anyway. */
  tell(update: Update, withinMs: number): void {
    if (this.isStopped) return;
    this.channel.tell(update);
    this.turnWithin(withinMs);
  }

  turnWithin(ms: number): void {
    if (performance.now() + ms >= this.turnAt) return;
    this.turnAt = performance.now() + ms;
    this.wake();
  }

  /** `nextRequestAt` may have changed. */
  wake(): void {
    this.running ??= this.run();
    this.alarm.ring();
  }

  /** Resolves once a turn that begins from now on has ended, well or not. */
  async nextTurn(): Promise<void> {
    if (!this.running || this.isStopped) return;
    const ended = new Promise<void>((resolve) => this.afterNextTurn.push(resolve));
    this.turnWithin(0);
    await ended;
  }

  /** Takes turns until Redis has every update and `isDone` agrees, but not for long. Tells whether that came about. */
  async flush(isDone = () => true): Promise<boolean> {
    const deadline = performance.now() + FLUSH_WITHIN_MS;
    const isFlushed = () => this.channel.undelivered.length === 0 && isDone();
    do await within(deadline - performance.now(), this.nextTurn());
    while (!isFlushed() && !this.isStopped && performance.now() < deadline);
    return isFlushed();
  }

  stop(): void {
    this.isStopped = true;
    this.alarm.ring();
  }

  private async run(): Promise<void> {
    const msToTurn = () => Math.min(this.turnAt, this.taker.nextRequestAt()) - performance.now();
    // The first sleep, like every other, lets the calls that are being made now join one turn.
    for (await this.alarm.sleep(0); !this.isStopped; await this.alarm.sleep(msToTurn())) {
      let actOnReply: (() => void) | void = undefined;
      do {
        const turn = msToTurn() <= 0 && !this.isStopped ? this.takeTurn() : undefined;
        actOnReply?.();
        actOnReply = await turn;
      } while (actOnReply);
    }
    for (const resolve of this.afterNextTurn.splice(0)) resolve();
  }

  private async takeTurn(): Promise<(() => void) | void> {
    const listeners = this.afterNextTurn.splice(0);
    this.turnAt = this.channel.mayRequest ? Infinity : 0;
    try {
      return await this.taker.takeTurn();
    } catch (error) {
      this.taker.report(error);
      this.turnAt = 0;
      for (const resolve of listeners.splice(0)) resolve();
      await sleep(RETRY_MS);
    } finally {
      for (const resolve of listeners) resolve();
    }
  }
}
