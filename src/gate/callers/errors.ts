import { RowgateError, show } from '../../plugin/errors';

export class WaitTooLong extends RowgateError {
  /** `retryAfterMs` is the least that a new call would wait, or a second where that is not known. */
  constructor(
    maxWaitMs: number,
    readonly retryAfterMs: number,
    cause?: Error,
  ) {
    super('wait_too_long', `The shared limit has no slot for this call within ${maxWaitMs} ms.`);
    if (cause) Object.assign(this, { cause, message: `${this.message} ${cause.message}` });
  }
}

export const closed = () => new RowgateError('closed', 'This instance has been closed, and the call was not made.');

export const notConfigured = (name: string) =>
  new RowgateError('not_configured', `There is no shared limit ${show(name)}. Give it settings first.`);
