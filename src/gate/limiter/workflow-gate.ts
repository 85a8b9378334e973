import type { Values } from '../../plugin/values';
import type { Admission, Flight, Gate, GateCounts, GateStatus, GateWorker, Whereabouts } from '../gate';
import { JobQueue } from '../../store/job-queue';
import type { Effect, Store } from '../../store/store';
import { configuration, Limiters, LIMITERS_QUEUE } from './limiters';
import { Departures } from './departures';
import { Releaser } from './releaser';
import type { Reading } from './owned-limiter';
import { updateOf, type News, type Release } from './turn';
import { reportOf } from '../turn/reports';
import { costError } from '../shared/cost';
import { readCosts } from '../shared/stated-costs';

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
  configure(id: string, inputs: Values, source: string, title: string): Effect {
    const args = { ...configuration(id, inputs, title), source: source.slice(this.store.prefix.length) };
    return ['limiter.configure', args];
  }

  countsEachCall(inputs: Values): boolean {
    return inputs.shared_limit !== undefined;
  }

  /** In a line's address, a zero byte ends the key. */
  admit(id: string, rowId: string, admission: Admission): Effect {
    return ['limiter.admit', { id, rowId, ...admission, lane: admission.lane.replaceAll('\0', '\uFFFD') }];
  }

  withdraw(id: string, rowId: string): Effect {
    return ['limiter.withdraw', { id, rowId }];
  }

  cancel(id: string, rowId: string): Effect {
    return ['limiter.cancel', { id, rowIds: [rowId] }];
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
    this.releaser = new Releaser(this.store, this.queue, {
      prepare: (id) => worker.prepare(id),
      forget: (id) => worker.forget(id),
      deliver: async (release, reading) => {
        const { flight, leave } = this.flightOf(release, reading, departures);
        const how = await worker.run(flight).finally(leave);
        return typeof how === 'object' ? { how: 'undo', change: how } : how && { how };
      },
    });
    const departures = (this.departures = new Departures(this.releaser));
  }

  async close(timeoutMs: number): Promise<void> {
    await this.releaser?.close(timeoutMs);
    this.departures?.close();
    await this.queue.close();
  }

  private flightOf(release: Release, reading: Reading, departures: Departures): { flight: Flight; leave: () => void } {
    const { limiterId, rowId, account, releasedAtMs, data, ticket, shared, cost, problem } = release;
    const { depart, leave } = departures.join(release, reading.gapMs);
    // A slot of a shared limit is given back if no call leaves on it. With no call in the chain, it paces the rows.
    if (shared && reading.plan?.entry !== 'nothing') release.madeNoCall = true;
    const update = (news: News): Effect => ['flight.update', updateOf(release, news)];
    let isRefused = false;
    let isPlainSuccess = false;
    const flight: Flight = {
      limiterId,
      rowId,
      account,
      shared: (shared ?? problem) && {
        cost,
        replyRules: shared?.replyRules,
        problem: problem && `${problem.code}: ${costError(problem).message}`,
      },
      releasedAtMs,
      wasReleasedBefore: releasedAtMs !== release.slotAt,
      lastChanceAt: release.lastChanceAt,
      data,
      depart: async (opening) => {
        const goes = await depart(opening);
        if (goes) release.madeNoCall = undefined;
        return goes;
      },
      isOurs: () => ['flight.isOurs', ticket],
      end: (how) => {
        // The hold begins only with this save. Until then the gate would go on releasing.
        if (isRefused && how === 'again') this.releaser?.turnBack(release);
        return update({ how });
      },
      mayEndLate: () => isPlainSuccess && !reading.capsFlights && !shared?.endsFreeRoom,
      freePlace: () => update({ freesPlace: true }),
      report: (step, feedback, reply) => {
        isRefused = feedback.verdict === 'refused' || feedback.verdict === 'pause';
        isPlainSuccess = feedback.verdict === 'ok' && !(shared && feedback.usedUp);
        if (isRefused || feedback.verdict === 'unknown') departures.recall(release);
        const costs = shared && readCosts(shared.units, reply);
        return update({ report: reportOf(this.store, feedback, { step, costs }) });
      },
    };
    return { flight, leave };
  }
}
