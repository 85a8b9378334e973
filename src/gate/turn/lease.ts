/** This process's side of lua/leases.lua and lua/recovery.lua. */
import { asList, type Program } from '../../store/store';
import { newToken } from '../../store/token';
import type { Ticket } from '../limiter/turns';

/** A process's right to its rows in flight. When it falls silent, the others return those rows to their lanes. */
export class Lease {
  readonly worker = newToken();
  readonly beatEveryMs: number;
  /** An owner that has been silent this long may be dead, so its limiters wait until its rows are back. */
  readonly overdueMs: number;

  constructor(
    private readonly call: Program,
    private readonly lengthMs: number,
  ) {
    this.beatEveryMs = lengthMs / 12;
    this.overdueMs = lengthMs / 3;
  }

  /** Renews this lease, and returns the rows of dead processes. */
  async beat(): Promise<void> {
    const dead = await this.call<object[]>('limiter.beat', {
      worker: this.worker,
      // The silence is counted from the last beat, which can be a beat before the process fell silent.
      leaseMs: this.lengthMs + this.beatEveryMs * 1.2,
      // Just under three beats, so that the third beat after the mark ends the lease, and not the fourth.
      markMs: this.beatEveryMs * 2.8,
      markLapsesMs: this.beatEveryMs * 8,
    });
    for (const worker of asList(dead)) await this.recover({ ...worker, afterTurn: 0, how: 'again', forget: true });
  }

  /** Takes back what the turns after `lastHeard` have released, since nobody has seen it. */
  undo(lastHeard: number, lastSent: number): Promise<void> {
    return this.recover({ worker: this.worker, afterTurn: lastHeard, turn: lastSent, how: 'undo' });
  }

  /** Ends this lease. Rows that it still has go back to their lanes. */
  resign(lastSent: number): Promise<void> {
    return this.recover({ worker: this.worker, afterTurn: 0, turn: lastSent, how: 'again', forget: true });
  }

  isFirst(): Promise<boolean> {
    return this.call('limiter.isFirstWorker', { worker: this.worker, overdueMs: this.overdueMs });
  }

  /** The flights that Redis has this process down for. */
  async flights(): Promise<Omit<Ticket, 'worker'>[]> {
    type Page = { cursor: string; tickets: Omit<Ticket, 'worker'>[] };
    const tickets = [];
    let cursor = '0';
    do {
      const page = await this.call<Page>('limiter.flights', { worker: this.worker, cursor });
      tickets.push(...asList(page.tickets));
      cursor = page.cursor;
    } while (cursor !== '0');
    return tickets;
  }

  private async recover(args: object): Promise<void> {
    let cursor = '0';
    do cursor = await this.call<string>('limiter.recover', { ...args, cursor });
    while (cursor !== '0');
  }
}
