import { RowgateError } from '../plugin/errors';

/** The calls that a library instance has under way, so that closing it cuts none of them off half done. */
export class OpenCalls {
  private readonly calls = new Set<Promise<unknown>>();
  private isClosed = false;

  /** Makes a method that is waited for, and that rejects where it would have thrown. */
  track<Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) {
    return async (...args: Args): Promise<Result> => {
      if (this.isClosed) throw new RowgateError('closed', 'This instance has been closed. Create another.');
      const call = method(...args);
      this.calls.add(call);
      return call.finally(() => this.calls.delete(call));
    };
  }

  /** Refuses new calls and waits for the others. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled(this.calls);
  }
}
