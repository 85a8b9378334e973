import { createSharedLimit, type SharedLimitInput, type SharedLimitOptions } from '../../src';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { freshStore } from '../support/redis';
import { startTestServer } from '../support/server';
import { until } from '../support/wait';

export const perSecond = (max: number, more: Partial<SharedLimitInput> = {}) => ({
  rules: [{ max, per: 'second' }],
  ...more,
});
export const TOKENS = { max: 1_000_000, per: 'minute', of: 'tokens', read_from: 'usage.total_tokens' };
export const COUNTING_TOKENS = { rules: [{ max: 200, per: 'second' }, TOKENS] };
export const IN_AND_OUT = { ...TOKENS, read_from: ['usage.input', 'usage.output'] };

const EVENTS = [{ message: { usage: { input: 100, output: 1 } } }, { text: 'é' }, { usage: { output: 30 } }].map(
  (event) => JSON.stringify(event),
);
/** Content types, and bodies that cost 130 under `IN_AND_OUT`. */
export const COSTLY_REPLIES = [
  ['application/json', '{"usage": {"input": 100, "output": 30}}'],
  ['text/event-stream', EVENTS.map((event) => `data: ${event}`).join('\r\n\r\n')],
  ['application/x-ndjson', EVENTS.join('\n')],
];

/** Too long to be judged, as a list of embeddings is. It costs 130 too. */
export const LONG_COSTLY_REPLY = [
  'application/json',
  JSON.stringify({ data: 'x'.repeat(500_000), usage: { input: 100, output: 30 } }),
];

/** An instance of the limit `api`, closed at cleanup. */
export function openLimit(settings?: SharedLimitInput, store: Omit<SharedLimitOptions, 'name'> = freshStore()) {
  const limit = createSharedLimit({ onError: () => {}, ...store, name: 'api', settings });
  onCleanup(() => limit.close({ timeoutMs: 0 }));
  const untilStatus = (wanted: Record<string, unknown>) =>
    until(
      async () => {
        const status = await limit.status();
        return Object.entries(wanted).every(([key, value]) => status[key] === value) && status;
      },
      `the status to have ${JSON.stringify(wanted)}`,
    );
  return { ...limit, store, untilStatus };
}

/** A server that proxies the limit `api`. */
export async function startLimitProxy(settings: SharedLimitInput, store = freshStore()) {
  const server = await startTestServer(new Store(store, 'workflows'));
  const { proxy_url: proxyUrl } = await server.api.put('/shared-limits/api', settings);
  return { ...server, proxyUrl: proxyUrl as string, limit: openLimit(undefined, store) };
}

/** What a promise rejects with. */
export const errorOf = (promise: Promise<unknown>): Promise<any> =>
  promise.then(
    () => 'resolved',
    (error) => error,
  );
