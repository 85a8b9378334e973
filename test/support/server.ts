import pino from 'pino';
import { serveEngine } from '../../src/api/server';
import { Engine } from '../../src/engine/engine';
import { Store } from '../../src/store/store';
import { apiClient } from './api';
import { onCleanup } from './cleanup';
import { freshStore } from './redis';

export const API_KEY = 'test-key';

/** The server inside the test's process, on a fresh namespace unless it is given a store. Closed at cleanup. */
export async function startTestServer(store = new Store(freshStore(), 'workflows'), alertUrl?: string) {
  const logs: any[] = [];
  const log = pino({}, { write: (line: string) => void logs.push(JSON.parse(line)) });
  const server = await serveEngine(new Engine(store, log, alertUrl), {
    host: '127.0.0.1',
    port: 0,
    apiKey: API_KEY,
    log,
  });
  onCleanup(server.close);
  return { ...server, logs, api: apiClient(server.url, API_KEY) };
}

export const limiterStep = (inputs: object) => ({ action_id: 'rate_limiter', inputs: { ...inputs } });

/** POSTs the row's `n` to a URL, unless `inputs` say otherwise. */
export const callStep = (endpoint: string, inputs: object = {}) => ({
  action_id: 'http_api_call',
  inputs: { method: 'POST', endpoint, body: [{ name: 'n', value: '{{input.n}}' }], ...inputs },
});

export const N_COLUMN = { name: 'n', type: 'number' };

export const range = (count: number, from = 0) => Array.from({ length: count }, (_, index) => from + index);

export const numberedRows = (count: number, from = 0) => range(count, from).map((n) => ({ n }));
