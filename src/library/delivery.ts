import { RowgateError, show, toError } from '../plugin/errors';
import type { Store } from '../store/store';
import { replyTimeout } from '../timing/timers';
import { warn } from './options';
import { isoTime } from '../plugin/values';
import type { Recipient } from '../gate/limiter/releaser';
import type { News, Release } from '../gate/limiter/turn';
import { reportOf } from '../gate/turn/reports';
import { costError, readCosts } from '../gate/shared/cost';
import { GiveUp } from './give-up';
import { refusalOf, RetryLater } from './retry-later';
import type { RateLimiterOptions } from './types';

type Options<Data> = Pick<RateLimiterOptions<Data>, 'onGiveUp'> &
  Required<Pick<RateLimiterOptions<Data>, 'onRelease' | 'maxAttempts' | 'releaseTimeoutMs'>>;

/** Calls the user's handlers for a released row, and says how its flight ends. */
export class Delivery<Data> implements Recipient {
  private readonly aborts = new Set<(reason: Error) => void>();
  private isAborted = false;

  constructor(
    private readonly options: Options<Data>,
    private readonly store: Store,
  ) {}

  async deliver(release: Release): Promise<News | undefined> {
    const { onRelease, onGiveUp, maxAttempts } = this.options;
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
      const costs = shared && readCosts(shared.units, result);
      return { how: 'ok', report: costs && reportOf(this.store, { verdict: 'ok' }, { costs }) };
    } catch (thrown) {
      if (this.isAborted) return undefined;
      if (thrown instanceof RetryLater) return { how: 'again', report: reportOf(this.store, refusalOf(thrown)) };
      const isFinal = thrown instanceof GiveUp;
      if (!isFinal && row.attempt < maxAttempts) return { how: 'failed' };
      const error = isFinal ? (thrown.cause ?? thrown) : thrown;
      if (!onGiveUp) {
        warn(`Limiter ${show(limiterId)} has given up on a row and keeps it. Pass onGiveUp to learn which, and why.`);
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
