import { configure } from '../plugin/configure';
import { invalidValue, refusal, refuseIfAny } from '../plugin/errors';
import { lengthMs } from '../plugin/length';
import { OpenCalls } from './open-calls';
import { checkOptions } from '../plugin/options';
import type { Connection } from '../store/connection';
import { Store } from '../store/store';
import { checkName } from '../plugin/values';
import { throttle } from '../../actions/throttle/action';
import { decide, type ThrottleInputs } from '../../actions/throttle/decide';

export interface ThrottleOptions {
  connection: Connection;
  /** Throttles with the same namespace, limit and window share their counts. Default `rowgate`. */
  namespace?: string;
  limit: number | string;
  /** Such as `500ms`, `1s`, `1min` or `2h`. */
  window: string;
}

export interface Throttle {
  /** Whether each event passes, in order. Events with no key share one count. */
  check(keys: (string | null | undefined)[]): Promise<boolean[]>;
  close(): Promise<void>;
}

const MAX_BATCH = 100_000;

export function createThrottle(options: ThrottleOptions): Throttle {
  checkOptions(options, ['connection', 'namespace', 'limit', 'window']);
  const quoted = (value: unknown) => (typeof value === 'number' ? String(value) : (value ?? null));
  const body = { inputs: { limit: quoted(options.limit), window: quoted(options.window) } };
  const { inputs } = configure(throttle, { inputs: {} }, body);
  return throttleOn(new Store(options, 'library'), inputs as ThrottleInputs);
}

/** The library on a store of the caller's making, which it closes in the end. */
export function throttleOn(store: Store, inputs: ThrottleInputs): Throttle {
  const name = `${inputs.limit}/${lengthMs(inputs.window)}`;
  const calls = new OpenCalls();
  return {
    check: calls.track((sent) => {
      if (!Array.isArray(sent) || sent.length > MAX_BATCH) {
        throw refusal([invalidValue('keys', `a list of at most ${MAX_BATCH} keys`, sent)]);
      }
      const keys = Array.from(sent, (key) => key ?? '');
      for (const key of keys) refuseIfAny(checkName('key', key, 0));
      return decide(store, name, inputs, keys);
    }),
    async close() {
      await calls.close();
      store.close();
    },
  };
}
