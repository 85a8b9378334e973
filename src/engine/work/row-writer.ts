import { copyWith } from '../../plugin/values';
import type { Flight, Together } from '../../gate/gate';
import type { Effect } from '../../store/store';
import { labelsOf } from '../labels';
import { stopped, type Row, type Stored } from '../model';
import { baselineOf, saving, type Baseline, type CommitResult, type Consequences } from '../store/records';
import type { Saver } from './saver';

/**
 * A call that ends sooner than this is saved once, not twice. Of a row's first release its limiter can tell meanwhile,
 * even after a crash, so only the sheet's counts lag. Of a retry that was cut off, only this save can tell.
 */
const SHOW_RUNNING_AFTER_MS = { first: 500, retry: 20 };

/** Where a row goes when this process is done with it. */
export type Move =
  | { to: 'end' }
  | { to: 'same lane'; together?: Together }
  | { to: 'agenda'; dueAt: number }
  | { to: 'lane'; admit: Effect };

/**
 * Saves one running row while this process works on it. The row came from a limiter or from the agenda, and stays
 * there until `moveTo`, so a crash at any point only repeats the work since the last save.
 */
export class RowWriter {
  /** The row was deleted, stopped by another, or given to another process. */
  isLost = false;
  /** The row is no longer in this process's hands. Nothing more may be done for it. */
  isDone = false;
  private baseline: Baseline;
  private effects: Effect[] = [];
  private shownRunning?: Promise<unknown>;
  private showRunning?: NodeJS.Timeout;
  private callsMade = 0;

  constructor(
    private readonly saver: Saver,
    private readonly sheet: string,
    readonly stored: Stored<Row>,
    readonly flight?: Flight,
  ) {
    this.baseline = { ...baselineOf(stored), isOnAgenda: !flight };
  }

  /** Adds an effect to the next save. */
  alsoDo(effect: Effect): void {
    this.effects.push(effect);
  }

  /**
   * Records that a call is starting. The first call after a release does not wait for that: when Redis is slow, the
   * calls of several slots would otherwise leave together.
   */
  async beforeCall(): Promise<void> {
    // Only a flight can tell whether its call has left.
    if (!this.flight) this.stored.value.counts &&= undefined;
    if (this.flight && this.callsMade++ === 0) {
      const show = () => {
        if (this.showRunning) this.shownRunning = this.commit(this.stored.value, { ifStopping: false }).catch(() => {});
      };
      const afterMs = SHOW_RUNNING_AFTER_MS[this.flight.wasReleasedBefore ? 'retry' : 'first'];
      this.showRunning = setTimeout(() => this.saver.atTick(show), afterMs);
    } else {
      await this.save({ staysTaken: true, effects: this.flight && [this.flight.freePlace()] });
    }
    if (!this.isDone) this.saver.unsaved.add(this.stored.value);
  }

  afterCall(): void {
    clearTimeout(this.showRunning);
    this.showRunning = undefined;
  }

  /** Saves the row, which stays in this process's hands unless its run was stopped. */
  saveWithoutMove(): Promise<void> {
    return this.save({ staysTaken: true });
  }

  async moveTo(next: Move): Promise<void> {
    await this.save({
      effects: this.flight && [
        next.to === 'same lane' ? this.flight.end('again', next.together) : this.flight.end('done'),
      ],
      dueAt: 'dueAt' in next ? next.dueAt : undefined,
      admit: 'admit' in next ? next.admit : undefined,
    });
    this.isDone = true;
  }

  /** Saves the row as `ended`, if the workflow still has this revision. If not, the row stays in hand as it was. */
  async endUnlessEdited(ended: Row, ifChainRev: string): Promise<void> {
    await this.shownRunning;
    const effects = this.flight ? [...this.effects, this.flight.end('done')] : this.effects;
    const mayWait = this.flight?.mayEndLate();
    if (!this.isDone && (await this.commit(ended, { effects, ifChainRev }, mayWait)) === 'made') this.isDone = true;
    if (this.isDone) this.saver.unsaved.delete(this.stored.value);
  }

  /**
   * Redis turns the save down if the row is asked to stop, and the row is then saved as pending instead. That is
   * turned down in its turn if a new run has taken the stop back meanwhile, so it starts over.
   */
  private async save(also: Consequences): Promise<void> {
    await this.shownRunning;
    const { value: row } = this.stored;
    const reports = this.effects.splice(0);
    const stopping = { effects: this.flight ? [...reports, this.flight.end('done')] : reports, ifStopping: true };
    const ifStopping = row.status === 'running' ? false : undefined;
    const goingOn = copyWith(also, { effects: [...reports, ...(also.effects ?? [])], ifStopping });
    while (!this.isDone && (await this.commit(row, goingOn)) === 'wrong guess') {
      if ((await this.commit(stopped(row), stopping)) === 'made') this.isDone = true;
    }
    this.saver.unsaved.delete(row);
  }

  private async commit(row: Row, also: Consequences, mayWait = false): Promise<CommitResult> {
    if (row.counts && this.flight?.hasLeft()) row.counts = undefined;
    const change = saving(this.sheet, row, this.baseline, copyWith(also, { guard: this.flight?.isOurs() }));
    const result = await this.saver.save(change, mayWait);
    if (result === 'made') this.baseline = { ...this.baseline, rev: change.rev, labels: labelsOf(change.row) };
    if (result === 'lost') this.isDone = this.isLost = true;
    return result;
  }
}
