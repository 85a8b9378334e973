/**
 * One call for the rows that were released on one slot. Each row goes along the chain by itself, and says whether it
 * takes its seat in the call or passes. When the last has said so, the call is made.
 */
import { randomUUID } from 'node:crypto';
import type { BatchOutcome, Outcome, Packed } from '../../plugin/action';
import type { Flight, Together } from '../../gate/gate';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { isFinished, type Row, type Step } from '../model';
import { notingBatch } from '../releases';
import type { RowWriter } from './row-writer';
import { failureOf, noteCall, runContextOf } from './run-step';
import type { Saver } from './saver';

/** A row's place in a batch. Only the first word on it counts. */
export class Seat {
  choice?: 'takes' | 'passes' | 'declines';
  writer!: RowWriter;
  /** The digest of the row's request when that last failed: see call-id.ts. */
  keptRequest?: string;
  /** Set once the call has ended, as is `together` if the row must then go again with certain others. */
  outcome?: Outcome;
  together?: Together;

  constructor(readonly batch: Batch) {}

  get row(): Row {
    return this.writer.stored.value;
  }

  /** To be called while the row is still as it was stored. */
  assign(writer: RowWriter): void {
    this.writer = writer;
    this.keptRequest = this.row.failedRequests?.[this.batch.step.id];
  }

  /** Resolves when the call starts. If the row did not fit, its writer is done by then. */
  take(): Promise<void> {
    this.choose('takes');
    return this.batch.started;
  }

  /** Resolves when the call has ended. Saved any sooner, the row could give up the slot, or leave a crashed batch short. */
  pass(): Promise<void> {
    if (isFinished(this.row.cells[this.batch.step.id])) this.row.sentInBatch = undefined;
    this.choose('passes');
    return this.batch.ended;
  }

  /** The row's release must be dealt with by itself, so the batch ends before it. */
  decline(): void {
    this.choose('declines');
  }

  private choose(choice: Seat['choice']): void {
    if (this.choice) return;
    this.choice = choice;
    this.batch.noteChoice();
  }
}

export class Batch {
  readonly seats: Seat[];
  readonly started: Promise<void>;
  readonly ended: Promise<void>;
  private undecided: number;
  private start!: () => void;
  private takers: Seat[] = [];
  /** These rows, and no others, were in an earlier call that may have arrived. */
  private wasSent = false;

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
    private readonly chain: Chain,
    readonly step: Step,
    private readonly flight: Flight,
  ) {
    this.seats = [flight, ...flight.followers!].map(() => new Seat(this));
    this.undecided = this.seats.length;
    const packed = new Promise<void>((resolve) => (this.start = resolve)).then(() => this.pack());
    this.started = packed.then(() => {});
    this.ended = packed.then((call) => call && this.send(call));
  }

  noteChoice(): void {
    if (--this.undecided === 0) this.start();
  }

  /** Decides which rows go, and sends the others back. */
  private pack(): Packed | undefined {
    const { context, chain, step, flight, seats } = this;
    const declined = seats.findIndex(({ choice }) => choice === 'declines');
    let kept = declined < 0 ? seats.length : Math.max(declined, 1);
    const takers = seats.slice(0, kept).filter(({ choice }) => choice === 'takes');
    this.wasSent = kept === seats.length && this.isAsItWasSent();
    const rows = takers.map(({ row }) => {
      if (this.wasSent) row.sentInBatch = undefined;
      return runContextOf(context, chain, step, row, flight);
    });

    let packed: Packed | undefined;
    try {
      if (rows.length > 0) packed = chain.action(step).batch!.pack(step.inputs, rows, this.wasSent);
    } catch (error) {
      packed = { count: rows.length, send: () => Promise.reject(error as Error) };
    }
    this.takers = takers.slice(0, packed?.count);
    if (this.takers.length < takers.length) kept = seats.indexOf(takers[this.takers.length]!);
    if (kept < seats.length) flight.cut(kept);
    for (const seat of seats.slice(kept)) if (seat.choice !== 'declines') seat.writer.isDone = true;
    // A save while the call runs must not forget that the batch may have arrived.
    if (this.wasSent) for (const { row } of this.takers) row.sentInBatch = step.id;
    return packed;
  }

  private isAsItWasSent(): boolean {
    const { seats, step } = this;
    const { together } = this.flight;
    if (together?.sentAt === undefined || together.size !== seats.length) return false;
    const { updatedAtMs, inputsChangedAtMs } = this.chain.workflow;
    const passers = seats.filter(({ choice }) => choice === 'passes');
    // A row that passes now has passed before too, unless it has been stopped or the chain has been edited.
    if (passers.some(({ writer }) => writer.stored.wasAskedToStop)) return false;
    if (updatedAtMs > together.sentAt && (passers.length > 0 || step.run_if)) return false;
    // A process that died left no digest of its request.
    const isStepUnchanged = (inputsChangedAtMs?.[step.id] ?? 0) <= together.sentAt;
    return seats.every(({ row, keptRequest }) =>
      keptRequest ? keptRequest === row.failedRequests?.[step.id] : isStepUnchanged,
    );
  }

  private async send(packed: Packed): Promise<void> {
    const { context, chain, step, flight, takers, seats } = this;
    const first = takers[0]!.row;
    const result = await this.saver
      .patiently(() => packed.send())
      .catch((error: unknown): BatchOutcome => {
        const failure = failureOf(context, chain, step, first, error);
        return { outcomes: takers.map(() => failure) };
      });
    const { outcomes, feedback, reply, again } = result;
    if (feedback) {
      noteCall(context, chain, step, first, feedback, again !== undefined);
      seats[0]!.writer.alsoDo(flight.report(step.id, feedback, reply));
    }
    if (feedback && !feedback.whyNoCall) {
      context.tally.countBatchRows(chain.keyOf(step.id), outcomes);
      seats[0]!.writer.alsoDo(notingBatch(chain.id, chain.limiterBefore(step)!.id, flight.slotAtMs));
    }
    takers.forEach((seat, index) => {
      const outcome = (seat.outcome = outcomes[index]!);
      // A row that is refused inside an accepted call holds its lane, as its own call would have.
      const own = !again && outcome.type === 'retry' ? outcome.feedback : undefined;
      if (own?.verdict === 'refused' || own?.verdict === 'pause')
        seat.writer.alsoDo(seat.writer.flight!.report(step.id, own));
    });
    if (again) this.keepTogether(again);
    for (const { row, together } of takers) row.sentInBatch = together?.sentAt === undefined ? undefined : step.id;
  }

  /** Rows that are free to go with any others fill their next call, so they are kept together only for a reason. */
  private keepTogether(again: 'whole' | 'halves'): void {
    const { together } = this.flight;
    const going = this.takers.filter(({ outcome }) => outcome?.type === 'retry');
    const mayHaveArrived = going.some(({ outcome }) => outcome?.type === 'retry' && outcome.keepsId);
    const sentAt = this.wasSent && again === 'whole' ? together?.sentAt : mayHaveArrived ? Date.now() : undefined;
    if (again === 'whole' && sentAt === undefined && !together) return;
    const middle = Math.ceil(going.length / 2);
    for (const group of again === 'halves' ? [going.slice(0, middle), going.slice(middle)] : [going]) {
      const kept = { id: randomUUID(), size: group.length, sentAt };
      for (const seat of group) seat.together = kept;
    }
  }
}
