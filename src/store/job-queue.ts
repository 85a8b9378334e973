import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker, type ConnectionOptions } from 'bullmq';
import { toError } from '../plugin/errors';
import { Alarm, Repeater, within } from '../timing/timers';
import type { Client } from './connection';
import { isForbidden, isOutOfMemory } from './redis-errors';
import { asList, type Store } from './store';

/** A job is added up to `leadMs` before its subject is due. That must exceed `sweepMs`, or the job would be late. */
const SWEEP = { leadMs: 600, retryMs: 1000, count: 500 };
/** A job keeps its subject while the next work is nearer than this. It must exceed the sweep's lead. */
export const KEEP_WITHIN_MS = 1500;
const CLOSE_WITHIN_MS = 1000;
const RETRY_MS = 200;

/** When Redis answers a fetch with an error, BullMQ's own worker fetches again at once, and so uses up a core. */
class CalmWorker extends Worker<{ subject: string }> {
  protected override async moveToActive(...args: Parameters<Worker['moveToActive']>) {
    return super.moveToActive(...args).catch(async (error: unknown) => {
      await sleep(RETRY_MS, undefined, { ref: false });
      throw error;
    });
  }
}

export interface JobHandler {
  concurrency: number;
  /** How long a silent process keeps its jobs. */
  lockMs: number;
  /** How often a live process renews its locks. Each renewal costs Redis three commands for each job. */
  renewEveryMs: number;
  /** Works a subject until nothing of it is near. A second owner must be harmless. */
  own(subject: string): Promise<void>;
  /** A script has made work for a subject that this process owns. */
  nudge(subject: string): void;
}

/**
 * A BullMQ queue with one job for each subject (a limiter, a sheet) that has work. BullMQ gives ownership, take-over
 * and the spread over processes. When a subject next needs a job is kept in a due set on Redis's clock, written by
 * the scripts that make the work. So a process can die before it adds a job, or have a wrong clock, and nothing sleeps.
 */
export class JobQueue {
  private opened?: { client: Client; queue: Queue };
  private worker?: Worker;
  private handler?: JobHandler;
  private sweeper?: Repeater;
  private isClosed = false;
  private readonly owned = new Map<string, Promise<void>>();
  /** Jobs that BullMQ has handed over and not yet recorded as complete. */
  private activeJobs = 0;
  private readonly jobEnded = new Alarm();
  private readonly adding = new Set<Promise<void>>();

  constructor(
    private readonly store: Store,
    private readonly name: string,
  ) {
    store.wakes.on('wake', (queue, subject, hasOwner) => {
      if (queue !== name) return;
      if (this.owned.has(subject)) this.handler?.nudge(subject);
      if (!hasOwner) this.add([subject]);
    });
  }

  work(handler: JobHandler): void {
    this.handler = handler;
    this.worker = new CalmWorker(this.name, (job) => this.own(job.data.subject), {
      ...this.bullOptions(this.open().client),
      concurrency: handler.concurrency,
      lockDuration: handler.lockMs,
      // BullMQ renews twice in this time.
      lockRenewTime: Math.round(handler.renewEveryMs * 2),
      stalledInterval: Math.round(this.store.timings.leaseMs / 6),
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      drainDelay: 0.5,
      runRetryDelay: RETRY_MS,
    });
    // Lost locks and dropped connections mend themselves, and the store's own link reports an outage.
    this.worker.on('error', (error) => isForbidden(error) && this.report(error));
    this.worker.on('active', () => this.activeJobs++);
    this.worker.on('completed', () => {
      this.activeJobs--;
      this.jobEnded.ring();
    });

    const program = this.store.program([]);
    this.sweeper = new Repeater(this.store.timings.sweepMs, this.report, async () => {
      this.add(asList(await program<string[]>('store.sweep', { queue: this.name, ...SWEEP })));
    });
  }

  /** Takes no more jobs. Those in hand go on. */
  stopTaking(): void {
    this.sweeper?.stop();
    this.handler = undefined;
    this.worker?.pause(true).catch(this.report);
  }

  async close(): Promise<void> {
    this.stopTaking();
    await within(CLOSE_WITHIN_MS, Promise.all(this.adding));
    this.isClosed = true;
    // A job that is left active delays the next process until its lock runs out. But BullMQ's own wait for its jobs
    // has no end if Redis goes away meanwhile, and keeps the process alive. So the wait is here, and the close is forced.
    const deadline = performance.now() + CLOSE_WITHIN_MS;
    while (this.activeJobs > 0 && performance.now() < deadline) await this.jobEnded.sleep(deadline - performance.now());
    await within(CLOSE_WITHIN_MS, Promise.allSettled([this.worker?.close(true), this.opened?.queue.close()]));
    this.opened?.client.disconnect();
  }

  /** A job that stalled while this process was frozen can come back to it. Both then wait on the same work. */
  private own(subject: string): Promise<void> {
    let work = this.owned.get(subject);
    if (!work && this.handler) {
      work = this.handler
        .own(subject)
        .catch(this.report)
        .finally(() => this.owned.delete(subject));
      this.owned.set(subject, work);
    }
    return work ?? Promise.resolve();
  }

  private add(subjects: string[]): void {
    if (subjects.length === 0 || this.isClosed) return;
    const jobs = subjects.map((subject) => ({
      name: this.name,
      data: { subject },
      opts: {
        // Not `jobId`: that would drop a job added just as the last one ends.
        deduplication: { id: encodeURIComponent(subject), keepLastIfActive: true },
        removeOnComplete: true,
        removeOnFail: true,
      },
    }));
    const added: Promise<void> = this.open()
      .queue.addBulk(jobs)
      .then(
        () => {},
        (error: unknown) => {
          // A full Redis refuses BullMQ's writes, yet the backlog must drain. Any other failure is the sweep's to mend.
          if (!isOutOfMemory(toError(error))) return;
          for (const subject of subjects) void this.own(subject);
        },
      )
      .finally(() => this.adding.delete(added));
    this.adding.add(added);
  }

  private open(): { client: Client; queue: Queue } {
    if (!this.opened) {
      const client = this.store.openPatientClient();
      const queue = new Queue(this.name, { ...this.bullOptions(client), streams: { events: { maxLen: 10 } } });
      this.opened = { client, queue: queue.on('error', () => {}) };
    }
    return this.opened;
  }

  private bullOptions(client: Client) {
    // The check of the version needs INFO, which a user may lack.
    return { connection: client as ConnectionOptions, prefix: `${this.store.prefix}queues`, skipVersionCheck: true };
  }

  private readonly report = (error: unknown): void => this.store.report(error);
}
