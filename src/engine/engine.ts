import type { Logger } from 'pino';
import { chunks } from '../plugin/values';
import type { Connection } from '../store/connection';
import { JobQueue } from '../store/job-queue';
import { Store, type Area } from '../store/store';
import { ACTIONS } from '../registry';
import { ProxiedLimits } from '../gate/callers/proxied-limits';
import { SharedLimitControls } from '../gate/shared/controls';
import { tokensOf } from '../http/tokens/tokens';
import { Access } from './access';
import { Intake } from './adding/intake';
import { Columns } from './columns';
import { Context } from './context';
import { LimiterControls } from './limiter-controls';
import { Alerts } from './operations/alerts';
import { readSteps, type StepReading } from './operations/readings';
import { Rows } from './rows';
import { Runs } from './runs';
import { Steps } from './steps';
import { UniqueRows } from './unique-rows';
import { Expiry } from './work/expiry';
import { ReleasedRows } from './work/released-rows';
import { Saver } from './work/saver';
import { SheetJob } from './work/sheet-job';
import { WorkflowFiles } from './workflow-file/workflow-files';
import { Workflows } from './workflows';

const WORKFLOWS_READ_AT_ONCE = 20;
const NOT_SAVED = 'Redis did not save the results of the last calls. Their rows will be sent again.';

export interface EngineOptions {
  connection: Connection;
  namespace: string;
  area?: Area;
  log: Logger;
  /** Where alerts are posted. */
  alertUrl?: string;
  /** See `StoreOptions`. */
  keepsFormat?: boolean;
}

/** Fails if Redis cannot be reached, or holds data of a newer format. */
export async function openEngine({ log, alertUrl, area = 'workflows', ...options }: EngineOptions): Promise<Engine> {
  const onError = ({ message }: Error) => log.error({ reason: message }, 'background work failed');
  const store = new Store({ ...options, onError }, area);
  try {
    for (const warning of await store.durabilityWarnings()) log.warn(warning);
  } catch (error) {
    store.close();
    throw error;
  }
  return new Engine(store, log, alertUrl);
}

/** Workflows on one namespace. Its parts mirror the API's routes. It knows no action or output by name. */
export class Engine {
  readonly workflows: Workflows;
  readonly workflowFiles: WorkflowFiles;
  readonly columns: Columns;
  readonly steps: Steps;
  readonly access: Access;
  readonly rows: Rows;
  readonly uniqueRows: UniqueRows;
  readonly intake: Intake;
  readonly runs: Runs;
  readonly limiters: LimiterControls;
  readonly sharedLimits: SharedLimitControls;
  /** Calls may have been made. */
  hasStarted = false;
  private readonly context: Context;
  private readonly alerts: Alerts;
  private readonly saver: Saver;
  private readonly expiry: Expiry;
  private readonly sheets: JobQueue;
  private readonly jobs = new Map<string, { job: SheetJob; ended: Promise<void> }>();
  private stopping?: Promise<boolean>;
  private closing?: Promise<void>;

  constructor(
    private readonly store: Store,
    log: Logger,
    alertUrl?: string,
  ) {
    const context = (this.context = new Context(store, ACTIONS, log));
    this.workflows = new Workflows(context);
    this.columns = new Columns(context);
    this.sharedLimits = new SharedLimitControls(store);
    this.workflowFiles = new WorkflowFiles(context, this.sharedLimits);
    this.steps = new Steps(context, this.sharedLimits);
    this.access = new Access(context);
    this.rows = new Rows(context);
    this.uniqueRows = new UniqueRows(context);
    this.intake = new Intake(context);
    this.runs = new Runs(context);
    this.limiters = new LimiterControls(context);
    this.alerts = new Alerts(context, alertUrl);
    this.saver = new Saver(context);
    this.expiry = new Expiry(context);
    this.sheets = new JobQueue(store, 'sheets');
  }

  /** Begins to work rows. Until then the engine only reads and stores. */
  start(): void {
    this.hasStarted = true;
    const released = new ReleasedRows(this.context, this.saver);
    for (const gate of this.context.gates.values()) gate.start(released);
    this.expiry.start();
    this.sheets.work({
      concurrency: 1000,
      lockMs: this.store.timings.sheetLockMs,
      renewEveryMs: this.store.timings.sheetLockMs / 8,
      own: (sheet) => {
        const job = new SheetJob(this.context, this.saver, sheet);
        const ended = job.run().finally(() => this.jobs.delete(sheet));
        this.jobs.set(sheet, { job, ended });
        return ended;
      },
      nudge: (sheet) => this.jobs.get(sheet)?.job.alarm.ring(),
    });
  }

  /** The figures of every step of every workflow. */
  async *readings(): AsyncGenerator<StepReading> {
    for (const workflows of chunks(await this.workflows.list(), WORKFLOWS_READ_AT_ONCE)) {
      yield* (await Promise.all(workflows.map(({ workflow_id }) => readSteps(this.context, workflow_id)))).flat();
    }
  }

  /** The shared limits, as the proxy draws on them. The caller closes them. */
  openForProxy(): ProxiedLimits {
    return new ProxiedLimits(this.store);
  }

  /** Rejects while Redis does not answer, or takes no writes. */
  async ping(): Promise<void> {
    await this.store.ping();
  }

  /**
   * Starts no more calls, and waits until those in flight are answered and saved. False if a result could not be saved.
   * The engine still reads and stores afterwards.
   */
  stopWork(): Promise<boolean> {
    return (this.stopping ??= this.drain());
  }

  close(): Promise<void> {
    return (this.closing ??= this.stopWork().then(async () => {
      await tokensOf(this.store).close();
      await this.alerts.close();
      this.store.close();
    }));
  }

  private async drain(): Promise<boolean> {
    this.expiry.stop();
    this.sheets.stopTaking();
    const jobs = [...this.jobs.values()];
    for (const { job } of jobs) job.leave();
    const gatesClosed = Promise.all([...this.context.gates.values()].map((gate) => gate.close(Infinity)));
    const work = Promise.allSettled([gatesClosed, ...jobs.map(({ ended }) => ended)]);
    await this.context.callsUnderWay.close(work, this.store.timings.saveAtCloseMs);
    // Rows that still wait for Redis now give up, and that ends the wait of their gates.
    this.saver.close();
    await gatesClosed;
    await this.sheets.close();
    const rows = this.saver.unsaved.size;
    if (rows > 0) this.context.log.error({ rows }, NOT_SAVED);
    return rows === 0;
  }
}
