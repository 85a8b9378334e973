import type { Values } from '../../plugin/values';
import type { Admission, Count, Gate, GateCounts, GateStatus, GateWorker, Whereabouts } from '../gate';
import { calendarFor } from '../calendar/calendar';
import { JobQueue } from '../../store/job-queue';
import type { Effect, Store } from '../../store/store';
import { configuration, Limiters, LIMITERS_QUEUE } from './limiters';
import { Departures } from './departures';
import { Releaser } from './releaser';
import { flightOf } from './flight';

/** In a line's address, a zero byte ends the key. */
const laneOf = (key: string) => key.replaceAll('\0', '\uFFFD');

/** `rate_limiter` as the engine sees it, on the same stored limiters and the same releaser as the library. */
export class WorkflowGate implements Gate {
  private readonly limiters: Limiters;
  private readonly queue: JobQueue;
  private releaser?: Releaser;
  private departures?: Departures;

  constructor(private readonly store: Store) {
    this.limiters = new Limiters(store);
    this.queue = new JobQueue(store, LIMITERS_QUEUE);
  }

  /** The source is stored without the area's prefix, so that an area's keys can be moved. */
  configure(id: string, inputs: Values, source: string, title: string, batchSize?: number): Effect {
    const args = { ...configuration(id, inputs, title), batchSize, source: source.slice(this.store.prefix.length) };
    return ['limiter.configure', args];
  }

  countsEachCall(inputs: Values): boolean {
    return inputs.shared_limit !== undefined;
  }

  admit(id: string, rowId: string, admission: Admission): Effect {
    return ['limiter.admit', { id, rowId, ...admission, lane: laneOf(admission.lane) }];
  }

  withdraw(id: string, rowId: string): Effect {
    return ['limiter.withdraw', { id, rowId }];
  }

  cancel(id: string, rowId: string): Effect {
    return ['limiter.cancel', { id, rowIds: [rowId] }];
  }

  isAsSaved(id: string, rowId: string, saved: Parameters<Gate['isAsSaved']>[2]): Effect {
    return ['limiter.isAsSaved', { id, rowId, ...saved }];
  }

  wentAlone(id: string, rowId: string): Effect {
    return ['limiter.wentAlone', { id, rowId }];
  }

  hasReturned(id: string, rowId: string): Effect {
    return ['limiter.hasReturned', { id, rowId }];
  }

  amend(id: string, rowId: string, now: Parameters<Gate['amend']>[2]): Effect {
    return ['limiter.amend', { id, rowId, ...now, lane: laneOf(now.lane) }];
  }

  rezone(id: string, rowId: string, zone?: string): Effect {
    return ['limiter.rezone', { id, rowId, zone }];
  }

  uncount(id: string, inputs: Values, { lane, account, slotAt }: Count): Effect {
    const { date } = calendarFor(JSON.stringify(inputs)).spanAt(slotAt);
    return ['limiter.uncount', { id, lane, account, date }];
  }

  locate(id: string, rowIds: string[]): Promise<Whereabouts[]> {
    return this.limiters.locate(id, rowIds);
  }

  /** A workflow's rows fail in their cells, so none is ever kept as given up. */
  async status(id: string): Promise<GateStatus> {
    const status: GateStatus & { given_up?: number } = await this.limiters.status(id);
    delete status.given_up;
    return status;
  }

  async counts(id: string): Promise<GateCounts | undefined> {
    return (await this.limiters.call<GateCounts | false>('limiter.counts', { id })) || undefined;
  }

  async isFirstWorker(): Promise<boolean> {
    return (await this.releaser?.isFirstProcess()) ?? true;
  }

  setPaused(id: string, paused: boolean, keepsHolds?: boolean): Promise<void> {
    return this.limiters.setPaused(id, paused, keepsHolds);
  }

  remove(id: string): Effect {
    return ['limiter.remove', { id }];
  }

  pause(id: string, reason: string): Effect {
    return ['limiter.pause', { id, paused: true, reason }];
  }

  purge(): Promise<void> {
    return this.limiters.purge();
  }

  start(worker: GateWorker): void {
    const releaser: Releaser = (this.releaser = new Releaser(this.store, this.queue, {
      prepare: (id) => worker.prepare(id),
      forget: (id) => worker.forget(id),
      deliver: async (release, reading) => {
        const { depart, leave } = departures.join(release, reading.gapMs);
        const flight = flightOf(release, { store: this.store, releaser, departures, reading, depart });
        const how = await worker.run(flight).finally(leave);
        return typeof how === 'object' ? { how: 'undo', change: how } : how && { how };
      },
    }));
    const departures: Departures = (this.departures = new Departures(releaser));
  }

  async close(timeoutMs: number): Promise<void> {
    await this.releaser?.close(timeoutMs);
    this.departures?.close();
    await this.queue.close();
  }
}
