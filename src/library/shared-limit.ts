import { hasCode, invalidValue, problemsOf, refuseIfAny, RowgateError, toError } from '../plugin/errors';
import type { Connection } from '../store/connection';
import { OpenCalls } from './open-calls';
import { checkOptions } from '../plugin/options';
import { readTimeoutMs, warn } from './options';
import { Store } from '../store/store';
import { within } from '../timing/timers';
import { Callers } from '../gate/callers/callers';
import { notConfigured } from '../gate/callers/errors';
import { limitedFetch } from './fetch';
import type { CallOptions } from '../gate/callers/options';
import { schedule } from './schedule';
import { SharedLimitControls, type SavedLimitData, type SharedLimitData } from '../gate/shared/controls';
import { readDeclaration } from '../gate/shared/declare';
import { checkLimitName, type Rule, type SharedLimitSettings } from '../gate/shared/settings';

/** Settings as they may be sent: a number can be quoted, and `null` leaves a key unset. */
export interface SharedLimitInput extends Omit<
  SharedLimitSettings,
  'rules' | 'max_in_flight' | 'reply_rules' | 'upstream'
> {
  rules: (Omit<Rule, 'max' | 'max_by_key'> & { max: number | string; max_by_key?: Record<string, number | string> })[];
  reply_rules?: SharedLimitSettings['reply_rules'] | null;
  max_in_flight?: number | string | null;
  upstream?: string | null;
}

export interface SharedLimitOptions {
  connection: Connection;
  /** Default `rowgate`. */
  namespace?: string;
  name: string;
  /** Stored when the limit is new or these have changed. Without them, the instance joins a limit that exists. */
  settings?: SharedLimitInput;
  /** Hears of errors in background work, and of stored settings that differ. By default they become process warnings. */
  onError?: (error: Error) => unknown;
}

export interface SharedLimit {
  /** Runs `task` at its slot, and settles as it does. If it throws `RetryLater`, it runs again first. */
  schedule<Result>(task: () => Result, options?: CallOptions): Promise<Awaited<Result>>;
  /** The standard `fetch`, which waits for a slot and sends again after a "slow down". It needs no `this`. */
  fetch: typeof fetch;
  fetchWith(options: CallOptions): typeof fetch;
  /** Creates the limit, or replaces its settings. */
  configure(settings: SharedLimitInput): Promise<SavedLimitData>;
  status(): Promise<SharedLimitData['status']>;
  pause(): Promise<SharedLimitData>;
  resume(): Promise<SharedLimitData>;
  /** Rejects with `conflict` while a step, a limiter or a live run names the limit. */
  remove(): Promise<SharedLimitData>;
  /** Rejects the waiting calls with `closed`, and waits for those under way. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}

const beingDeclared = new Set<Promise<unknown>>();

/** `createSharedLimit` returns before it has stored anything, and the program's next line may name the limit. */
export const untilDeclared = (): Promise<unknown> => Promise.allSettled(beingDeclared);

export function createSharedLimit(options: SharedLimitOptions): SharedLimit {
  checkOptions(options, ['connection', 'namespace', 'name', 'settings', 'onError']);
  const { name, settings, onError = warn } = options;
  refuseIfAny([
    ...checkLimitName(name),
    ...(settings === undefined ? [] : problemsOf(() => readDeclaration(settings))),
    ...(typeof onError === 'function' ? [] : [invalidValue('onError', 'a function', onError)]),
  ]);
  const store = new Store({ ...options, onError }, 'shared');
  const controls = new SharedLimitControls(store);
  const declaration = settings && readDeclaration(settings);
  const calls = new OpenCalls();
  let declared: Promise<void> | undefined;
  let closing: Promise<void> | undefined;

  async function declare(): Promise<void> {
    if (!declaration) return;
    try {
      const { differences } = await controls.declare(name, declaration);
      for (const difference of differences) store.tell(new RowgateError('settings_differ', difference));
    } catch (error) {
      // The change would fail another member's rows. The stored settings still serve this program's calls.
      if (!hasCode(error, 'conflict')) throw error;
      store.tell(toError(error));
    }
  }

  /** Declares the settings again if Redis has lost the limit, and tells whether the limit is there now. */
  async function restore(): Promise<boolean> {
    if (!declaration || closing) return false;
    if (await controls.isLost(name)) await declare();
    return (await controls.names()).includes(name);
  }

  /** If Redis was away when the instance was made, its next call declares again. */
  const ready = () =>
    (declared ??= declare().catch((error: unknown) => {
      declared = undefined;
      throw error;
    }));

  function whenReady<Args extends unknown[], Result>(work: (...args: Args) => Promise<Result>) {
    return calls.track(async (...args: Args) => {
      await ready();
      for (;;) {
        try {
          return await work(...args);
        } catch (error) {
          if (!hasCode(error, 'not_found')) throw error;
          if (!(await restore())) throw notConfigured(name);
        }
      }
    });
  }

  const first = calls.track(ready)();
  beingDeclared.add(first);
  void first.catch((error: unknown) => store.report(error)).finally(() => beingDeclared.delete(first));

  // Other programs may rely on the declaration while this one makes no call.
  store.onReconnect(() => void restore().catch((error: unknown) => closing ?? store.report(error)));

  const declaredBefore = untilDeclared();
  const callers = new Callers(store, { name, kind: 'caller', ready: () => declaredBefore.then(ready), restore });
  const send = globalThis.fetch;

  return {
    schedule: (task, options) => schedule(callers, task, options),
    fetch: limitedFetch(callers, send),
    fetchWith: (options) => limitedFetch(callers, send, options),
    configure: whenReady((sent) => controls.configure(name, sent)),
    status: whenReady(async () => {
      await callers.flush();
      return (await controls.get(name)).status;
    }),
    pause: whenReady(() => controls.setPaused(name, true)),
    resume: whenReady(() => controls.setPaused(name, false)),
    remove: whenReady(() => controls.remove(name)),
    async close(closeOptions = {}) {
      const timeoutMs = readTimeoutMs(closeOptions);
      closing ??= Promise.all([calls.close(), callers.close(Infinity)]).then(() => store.close());
      // Each call has its own time-out, so that a second signal can cut the wait of the first short.
      if (!(await within(timeoutMs, closing))) callers.stopWaiting();
      return closing;
    },
  };
}
