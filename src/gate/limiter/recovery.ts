/** This process's side of lua/recovery.lua. */
import { asList, type Program } from '../../store/store';
import { beatMsOf } from '../turn/turn-loop';

/** Names one release of one row. */
export interface Ticket {
  field: string;
  process: string;
  turn: number;
}

export interface Lease {
  process: string;
  endsAt: number;
}

/** A process that has been silent this long may be dead, so its limiters wait until its rows are back. */
export const overdueMsOf = (leaseMs: number) => leaseMs / 3;

/** Returns the rows of dead processes to their lanes. */
export class Recovery {
  /** A lease is watched for so long before it ends. This is just under three beats, so the third beat ends it. */
  readonly watchMs: number;
  private watched = new Map<string, { endsAt: number; since: number }>();
  private lastLookAt = 0;
  private recovering?: Promise<void>;

  constructor(
    private readonly call: Program,
    private readonly process: string,
    private readonly leaseMs: number,
  ) {
    this.watchMs = beatMsOf(leaseMs) * 2.8;
  }

  /**
   * Takes the leases that are about to end, or have. After Redis was away, or this process, every lease looks over.
   * So a process counts as dead only once this one has watched it stay silent, without a break.
   */
  async watch(ending: Lease[]): Promise<void> {
    const now = performance.now();
    const before = now - this.lastLookAt < beatMsOf(this.leaseMs) * 8 ? this.watched : undefined;
    this.lastLookAt = now;
    this.watched = new Map(
      ending.map(({ process, endsAt }) => {
        const known = before?.get(process);
        return [process, known?.endsAt === endsAt ? known : { endsAt, since: now }];
      }),
    );
    const dead = ending.filter(({ process }) => now - this.watched.get(process)!.since >= this.watchMs);
    if (dead.length === 0 || this.recovering) return;
    await (this.recovering = this.recover(dead).finally(() => (this.recovering = undefined)));
  }

  /** Ends this process's own lease. Rows that it still has go back to their lanes. */
  resign(): Promise<void> {
    return this.recover([{ process: this.process }]);
  }

  isFirst(): Promise<boolean> {
    return this.call('process.isFirst', { process: this.process, overdueMs: overdueMsOf(this.leaseMs) });
  }

  /** The flights that Redis has this process down for. */
  async flights(): Promise<Ticket[]> {
    type Page = { cursor: string; tickets: Omit<Ticket, 'process'>[] };
    const { process } = this;
    const tickets = [];
    let cursor = '0';
    do {
      const page = await this.call<Page>('process.flights', { process, cursor });
      tickets.push(...asList(page.tickets).map((ticket) => ({ ...ticket, process })));
      cursor = page.cursor;
    } while (cursor !== '0');
    return tickets;
  }

  private async recover(leases: Partial<Lease>[]): Promise<void> {
    for (const lease of leases) {
      for (let next: object | false = { ...lease, cursor: '0' }; next;) {
        next = await this.call<object | false>('process.recover', next);
      }
    }
  }
}
