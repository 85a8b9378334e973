import { RowgateError, show, toError } from '../plugin/errors';
import type { Feedback } from '../plugin/feedback';
import type { Store } from '../store/store';
import { replyTimeout } from '../timing/timers';
import { warn } from './options';
import { isoTime } from '../plugin/values';
import type { Recipient } from '../gate/limiter/releaser';
import type { News, Release } from '../gate/limiter/turn';
import { reportOf, type Report } from '../gate/turn/reports';
import { costError } from '../gate/shared/cost';
import { readCosts } from '../gate/shared/stated-costs';
import { sharedRulesIn } from '../http/replies/shared-rules';
import { GiveUp } from './give-up';
import { refusalOf, RetryLater } from './retry-later';
import { isResponse, judgeResponse, lateCostReader, mayHideFailure, peek, readToEnd } from './response';
import type { RateLimiterOptions, ReleasedRow } from './types';

type Options<Data> = Pick<RateLimiterOptions<Data>, 'onGiveUp'> &
  Required<Pick<RateLimiterOptions<Data>, 'onRelease' | 'maxAttempts' | 'releaseTimeoutMs'>>;

type Row<Data> = Omit<ReleasedRow<Data>, 'signal'>;

/** Calls the user's handlers for a released row, and says how its flight ends. */
export class Delivery<Data> implements Recipient {
  private readonly aborts = new Set<(reason: Error) => void>();
  private isAborted = false;

  constructor(
    private readonly options: Options<Data>,
    private readonly store: Store,
  ) {}

  async deliver(release: Release): Promise<News | undefined> {
    const { onRelease, maxAttempts } = this.options;
    const { limiterId, lane, shared, problem } = release;
    const row = {
      limiterId,
      rowId: release.rowId,
      key: lane || undefined,
      data: (release.data && JSON.parse(release.data)) as Data,
      released_at: isoTime(release.releasedAtMs),
      deliveryId: deliveryIdOf(release),
      attempt: release.attemptsSpent + 1,
    };

    if (release.isExpired) {
      const error = new RowgateError(
        'wait_too_long',
        'The row has waited for as long as max_wait allows, and was not released.',
      );
      return this.giveUp({ ...row, released_at: '', attempt: 0 }, error);
    }

    try {
      if (problem) throw new GiveUp(costError(problem));
      const result = await this.inTime((controller) =>
        onRelease({
          ...row,
          // Making a signal costs more than the rest of a release, so it is made only for handlers that read it.
          get signal() {
            return controller.signal;
          },
        }),
      );
      if (isResponse(result)) return await this.follow(result, row, release);
      const costs = shared && readCosts(shared.units, result);
      return { how: 'ok', report: costs && reportOf(this.store, { verdict: 'ok' }, { costs }) };
    } catch (thrown) {
      if (this.isAborted) return undefined;
      if (thrown instanceof RetryLater)
        return this.refused(row, release, reportOf(this.store, refusalOf(thrown)), thrown);
      const isFinal = thrown instanceof GiveUp;
      if (!isFinal && row.attempt < maxAttempts) return { how: 'failed' };
      return this.giveUp(row, isFinal ? (thrown.cause ?? thrown) : thrown);
    }
  }

  /** Does with a row what the reply to its call asks for. */
  private async follow(response: Response, row: Row<Data>, release: Release): Promise<News> {
    const { shared } = release;
    const rules = sharedRulesIn(shared?.replyRules);
    // Some APIs send a 200 at once and their error much later. A body that never ends must not cost the row an attempt.
    const waitMs = mayHideFailure(response, rules) ? this.options.releaseTimeoutMs : undefined;
    const text = await this.reading((signal) => peek(response, waitMs, signal));
    const { name, feedback, words, body } = judgeResponse(response, text, rules);
    const late = shared && name === 'complete' && !this.isAborted && lateCostReader(response, text, shared.units);
    const costs = late
      ? await this.reading((signal) => readToEnd(response, late, signal))
      : shared && readCosts(shared.units, body);
    const report = (more?: Partial<Feedback>) => reportOf(this.store, { ...feedback, ...more }, { costs });
    if (name === 'complete') return { how: 'ok', report: report() };

    // The server that redirected may have done the work, whatever the next one answers.
    const isUnknown = name === 'outcome_unknown' || (response.redirected && name !== 'fail');
    if (!isUnknown && name === 'pause') return { how: 'again', report: report() };
    const isRetry = !isUnknown && name === 'retry';
    if (isRetry && row.attempt < this.options.maxAttempts) return { how: 'failed', report: report() };

    const error = isUnknown
      ? new RowgateError('outcome_unknown', `The call may have taken effect, so it was not made again. ${words}`)
      : new RowgateError('call_failed', `The destination answered ${words}`);
    Object.assign(error, { response });
    if (!isUnknown && name === 'slow_down') return this.refused(row, release, report(), error);
    const failure = isRetry ? `the destination answered HTTP ${response.status}.` : feedback.failure;
    return { ...(await this.giveUp(row, error)), report: report({ failure }) };
  }

  /** Gives `read` a signal that aborts after `releaseTimeoutMs`, and when `close` stops waiting. */
  private async reading<Result>(read: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const controller = new AbortController();
    const stop = () => controller.abort();
    const cancelTimeout = replyTimeout(this.options.releaseTimeoutMs, stop);
    this.aborts.add(stop);
    try {
      return await read(controller.signal);
    } finally {
      cancelTimeout();
      this.aborts.delete(stop);
    }
  }

  /** A refusal spends no attempt. But a row that is refused for ever, while the others get through, is given up. */
  private async refused(row: Row<Data>, { lastChanceAt }: Release, report: Report, error: Error): Promise<News> {
    return lastChanceAt === undefined ? { how: 'again', report } : { ...(await this.giveUp(row, error)), report };
  }

  private async giveUp(row: Row<Data>, error: unknown): Promise<News> {
    const { onGiveUp } = this.options;
    if (!onGiveUp) {
      warn(
        `Limiter ${show(row.limiterId)} has given up on a row and keeps it. Pass onGiveUp to learn why; givenUp lists such rows.`,
      );
      return { how: 'keep' };
    }
    try {
      await this.inTime(() => onGiveUp({ ...row, error }));
      return { how: 'done' };
    } catch (giveUpError) {
      this.store.tell(toError(giveUpError));
      return { how: 'keep' };
    }
  }

  /** Tells the handlers that are still running that their rows are no longer theirs. */
  abortAll(): void {
    this.isAborted = true;
    for (const abort of this.aborts) abort(new RowgateError('closed', 'The limiter was closed.'));
  }

  private async inTime(handler: (controller: AbortController) => unknown): Promise<unknown> {
    const { releaseTimeoutMs } = this.options;
    const controller = new AbortController();
    let abort!: (reason: Error) => void;
    const cancelTimeout = replyTimeout(releaseTimeoutMs, () => {
      abort(new RowgateError('release_timeout', `The handler did not finish within ${releaseTimeoutMs} ms.`));
    });
    try {
      return await new Promise((resolve, reject) => {
        abort = (reason) => {
          reject(reason);
          controller.abort(reason);
        };
        this.aborts.add(abort);
        Promise.resolve(handler(controller)).then(resolve, reject);
      });
    } finally {
      cancelTimeout();
      this.aborts.delete(abort);
    }
  }
}

/** The limiter's uid and the arrival number name the row. The time keeps that unique should Redis lose its count. */
function deliveryIdOf({ ticket, arrival, releasedAtMs }: Release): string {
  return `${ticket.field.slice(0, ticket.field.indexOf(':'))}.${arrival}.${releasedAtMs}`;
}
