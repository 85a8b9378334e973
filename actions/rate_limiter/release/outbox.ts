import type { News } from './turns';

const LANDINGS_PER_TURN = 300;

/** What goes to the gate with the very next turn. It stays until Redis has answered: sending it twice is harmless. */
export class Outbox implements News {
  readonly landings: News['landings'] = [];
  readonly lates: News['lates'] = [];
  private readonly waiters: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.landings.length + this.lates.length === 0;
  }

  /** One turn cannot carry all of it. */
  get overflows(): boolean {
    return this.landings.length > LANDINGS_PER_TURN;
  }

  takeFrom({ landings, lates }: News): void {
    if (landings.length > 0) this.landings.push(...landings.splice(0));
    if (lates.length > 0) this.lates.push(...lates.splice(0));
  }

  next(): News {
    return { landings: this.landings.slice(0, LANDINGS_PER_TURN), lates: [...this.lates] };
  }

  delivered(news: News): void {
    this.landings.splice(0, news.landings.length);
    this.lates.splice(0, news.lates.length);
    for (const wake of this.waiters.splice(0)) wake();
  }

  /** Resolves once the landings that it has now are delivered. */
  async flushed(): Promise<void> {
    const last = this.landings.at(-1);
    while (last && this.landings.includes(last)) await new Promise<void>((wake) => this.waiters.push(wake));
  }
}
