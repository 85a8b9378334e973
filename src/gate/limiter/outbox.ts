import type { Updates } from './turns';

const ENDS_PER_TURN = 300;

/** What goes to the gate with the very next turn. It stays until Redis has answered: sending it twice is harmless. */
export class Outbox implements Updates {
  readonly ends: Updates['ends'] = [];
  readonly lateCalls: Updates['lateCalls'] = [];
  private readonly waiters: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.ends.length + this.lateCalls.length === 0;
  }

  /** One turn cannot carry all of it. */
  get overflows(): boolean {
    return this.ends.length > ENDS_PER_TURN;
  }

  takeFrom({ ends, lateCalls }: Updates): void {
    if (ends.length > 0) this.ends.push(...ends.splice(0));
    if (lateCalls.length > 0) this.lateCalls.push(...lateCalls.splice(0));
  }

  next(): Updates {
    return { ends: this.ends.slice(0, ENDS_PER_TURN), lateCalls: [...this.lateCalls] };
  }

  delivered(updates: Updates): void {
    this.ends.splice(0, updates.ends.length);
    this.lateCalls.splice(0, updates.lateCalls.length);
    for (const wake of this.waiters.splice(0)) wake();
  }

  /** Resolves once the ends that it has now are delivered. */
  async flushed(): Promise<void> {
    const last = this.ends.at(-1);
    while (last && this.ends.includes(last)) await new Promise<void>((wake) => this.waiters.push(wake));
  }
}
