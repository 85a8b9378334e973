import { configure, namesSharedLimit } from '../plugin/configure';
import { invalidValue, refusal, refuseIfAny } from '../plugin/errors';
import { OpenCalls } from './open-calls';
import { checkOptions } from '../plugin/options';
import { readTimeoutMs, warn } from './options';
import { JobQueue } from '../store/job-queue';
import { Store } from '../store/store';
import { MAX_TIMER_MS, within } from '../timing/timers';
import { checkName } from '../plugin/values';
import { rateLimiter } from '../../actions/rate_limiter/action';
import { configuration, Limiters, LIMITERS_QUEUE } from '../gate/limiter/limiters';
import { Releaser } from '../gate/limiter/releaser';
import { untilDeclared } from './shared-limit';
import { SharedLimits } from '../gate/shared/shared-limits';
import { Delivery } from './delivery';
import { eachGivenUp, readGivenUp } from './given-up';
import { KnownSettings, readSettings } from './known-settings';
import { foreignReferences } from './row-inputs';
import { submit } from './submit';
import type { ConfigureResult, RateLimiter, RateLimiterOptions } from './types';

const HANDLERS = ['onRelease', 'onGiveUp', 'onError'] as const;
const COUNTS = ['maxAttempts', 'releaseTimeoutMs'] as const;

export function createRateLimiter<Data = unknown>(options: RateLimiterOptions<Data>): RateLimiter<Data> {
  checkOptions(options, ['connection', 'namespace', ...HANDLERS, ...COUNTS]);
  const given = <Name extends keyof typeof options>(names: readonly Name[]) =>
    names.filter((name) => options[name] !== undefined);
  const isCount = (value = NaN) => Number.isInteger(value) && value >= 1 && value <= MAX_TIMER_MS;
  refuseIfAny([
    ...given(HANDLERS)
      .filter((name) => typeof options[name] !== 'function')
      .map((name) => invalidValue(name, 'a function', options[name])),
    ...given(COUNTS)
      .filter((name) => !isCount(options[name]))
      .map((name) => invalidValue(name, `a whole number from 1 to ${MAX_TIMER_MS}`, options[name])),
  ]);
  return rateLimiterOn(new Store({ ...options, onError: options.onError ?? warn }, 'library'), options);
}

/** The library on a store of the caller's making, which it closes in the end. */
export function rateLimiterOn<Data>(store: Store, options: Partial<RateLimiterOptions<Data>>): RateLimiter<Data> {
  const { onRelease, onGiveUp, maxAttempts = 3, releaseTimeoutMs = 60_000 } = options;
  const limiters = new Limiters(store);
  const queue = new JobQueue(store, LIMITERS_QUEUE);
  const report = (error: unknown) => store.report(error);
  const delivery = onRelease && new Delivery({ onRelease, onGiveUp, maxAttempts, releaseTimeoutMs }, store);
  const releaser = delivery && new Releaser(store, queue, delivery);
  if (releaser) store.durabilityWarnings().then((warnings) => warnings.forEach(warn), report);
  const calls = new OpenCalls();
  const settings = new KnownSettings(limiters);
  let closing: Promise<void> | undefined;

  const setPaused = async (id: string, paused: boolean) => {
    await limiters.setPaused(checked(id), paused);
    return limiters.status(id);
  };
  const readGivenUpPage = calls.track(async (id: string, cursor: string) => {
    await releaser?.untilEnded(checked(id));
    return readGivenUp(limiters, checked(id), cursor);
  });
  // Handlers that are still running may call the instance, so it takes calls until they have ended.
  const shutDown = async () => {
    // A handler that calls `close` in its first tick is not yet counted as in flight.
    await Promise.resolve();
    await releaser?.close(Infinity);
    await calls.close();
    await queue.close();
    store.close();
  };

  return {
    configure: calls.track((id, body) =>
      configureLimiter(store, limiters, checked(id), body).finally(() => settings.forget(id)),
    ),
    submit: calls.track(async (id, rows) => {
      // A row that has just finished here is no duplicate.
      await releaser?.untilEnded(
        checked(id),
        (finished) => Array.isArray(rows) && rows.some((row) => finished.has(row?.rowId)),
      );
      return submit(limiters, settings, checked(id), rows);
    }),
    status: calls.track(async (id) => {
      await releaser?.untilEnded(checked(id));
      return limiters.status(checked(id));
    }),
    pause: calls.track((id) => setPaused(id, true)),
    resume: calls.track((id) => setPaused(id, false)),
    position: calls.track(async (id, rowId) => {
      const [found] = await limiters.locate(checked(id), [checked(rowId, 'rowId')]);
      return found && 'position' in found ? found : null;
    }),
    givenUp: (id) => eachGivenUp<Data>((cursor) => readGivenUpPage(id, cursor)),
    cancel: calls.track(async (id, rowIds) => {
      if (!Array.isArray(rowIds)) throw refusal([invalidValue('rowIds', 'a list of row ids', rowIds)]);
      for (const rowId of rowIds) checked(rowId, 'rowIds');
      return { cancelled: await limiters.cancel(checked(id), rowIds) };
    }),
    remove: calls.track(async (id) => ({ cancelled: await limiters.remove(checked(id)) })),
    async close(closeOptions = {}) {
      const timeoutMs = readTimeoutMs(closeOptions);
      // Each call has its own time-out, so that a second signal can cut the wait of the first short.
      if (!(await within(timeoutMs, (closing ??= shutDown())))) delivery?.abortAll();
      return closing;
    },
  };
}

function checked(id: string, field = 'limiterId'): string {
  refuseIfAny(checkName(field, id));
  return id;
}

/** Merges into what is stored, and starts again if another process has changed that meanwhile. */
async function configureLimiter(store: Store, limiters: Limiters, id: string, body: unknown): Promise<ConfigureResult> {
  const readNames = () => untilDeclared().then(() => new SharedLimits(store).names());
  const known = namesSharedLimit(rateLimiter, body) ? await readNames() : undefined;
  for (;;) {
    const stored = await readSettings(limiters, id);
    const { inputs, missing_inputs, warnings } = configure(rateLimiter, stored, body, undefined, known);
    refuseIfAny(foreignReferences(inputs));
    const args = { ...configuration(id, inputs), ifRev: stored.rev };
    if (await limiters.call<boolean>('limiter.configure', args)) return { inputs, missing_inputs, warnings };
  }
}
