import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { startServer } from '../../api/server';
import { connect, type Connection } from '../../store/connection';
import { newApiKey } from '../data-dir';
import { openRedis } from '../open-redis';
import type { StoreOptions } from '../options';
import { exitCodeFor, stopSignal } from '../stop-signal';
import { describeOutcome, describeReleases, isFlawless, type Outcome } from './report';
import { callApi, sendRows, type Session, type Step } from './send-rows';
import { startStrictApi } from './strict-api';

const API_CALLS_PER_SECOND = 10;
const LIMITER: Step = { action_id: 'rate_limiter', inputs: { requests: String(API_CALLS_PER_SECOND), per: 'second' } };
const EMAILS = Array.from({ length: 30 }, (_, index) => `lead${index + 1}@example.com`);
const SHARED_LIMIT = { rules: [{ max: API_CALLS_PER_SECOND, per: 'second' }] };
const ROWS_OF_EACH = 8;

/** Shows what a strict API sees without and with a limiter, and a shared limit. Exit code 1 means that one failed. */
export async function demo({ redisUrl }: Pick<StoreOptions, 'redisUrl'>): Promise<number> {
  const stop = stopSignal();
  try {
    return (await withThrowawayServer(redisUrl, stop, compare)) ? 0 : 1;
  } catch (error) {
    if (!stop.aborted) throw error;
    return exitCodeFor(stop.reason as NodeJS.Signals);
  }
}

async function compare(session: Session): Promise<boolean> {
  const outcomes = [await showLimiter(session), await showSharedLimit(session)];
  if (outcomes.every(isFlawless)) return true;
  console.error('\nrowgate: the limiter and the shared limit should each have delivered every row with no refusal.');
  return false;
}

async function showLimiter(session: Session): Promise<Outcome> {
  console.log(`A local API allows ${API_CALLS_PER_SECOND} calls a second. ${EMAILS.length} rows are sent to it twice.`);

  console.log('\nWithout the limiter: http_api_call');
  console.log(describeOutcome(await callStrictApi(session, [], [EMAILS])));

  console.log(`\nWith the limiter: rate_limiter ${JSON.stringify(LIMITER.inputs)} -> http_api_call`);
  const limited = await callStrictApi(session, [LIMITER], [EMAILS]);
  console.log(`${describeOutcome(limited)}\n\n${describeReleases(limited.rows, 'rate_limiter_1')}`);
  return limited;
}

async function showSharedLimit(session: Session): Promise<Outcome> {
  const sheets = Array.from({ length: 3 }, () => EMAILS.slice(0, ROWS_OF_EACH));
  console.log(`\nNow three workflows call that API at once, with ${ROWS_OF_EACH} rows each.`);

  console.log(`\nEach with its own limiter: rate_limiter ${JSON.stringify(LIMITER.inputs)}`);
  console.log(describeOutcome(await callStrictApi(session, [LIMITER], sheets)));

  console.log(`\nUnder one shared limit, in the API's own numbers: ${JSON.stringify(SHARED_LIMIT)}`);
  await callApi(session, 'PUT', '/shared-limits/api', SHARED_LIMIT);
  const shared = await callStrictApi(session, [{ action_id: 'rate_limiter', inputs: { shared_limit: 'api' } }], sheets);
  console.log(describeOutcome(shared));
  return shared;
}

/** Runs a workflow for each sheet of emails, all at once. The API is a new one, with no earlier calls on its count. */
async function callStrictApi(session: Session, stepsBefore: Step[], sheets: string[][]): Promise<Outcome> {
  const api = await startStrictApi(API_CALLS_PER_SECOND);
  const inputs = { method: 'POST', endpoint: `${api.url}/leads`, body: [{ name: 'email', value: '{{input.email}}' }] };
  const steps = [...stepsBefore, { action_id: 'http_api_call', inputs }];
  try {
    const rows = await Promise.all(sheets.map((emails) => sendRows(session, steps, emails)));
    return { ...api.tally, rows: rows.flat() };
  } finally {
    api.close();
  }
}

/** Runs `work` against a real server whose data is gone afterwards, from the disk or from the user's Redis. */
async function withThrowawayServer<T>(
  redisUrl: string | undefined,
  stop: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const log = pino({ level: 'error' }, process.stderr);
  const namespace = `demo-${randomUUID()}`;
  const apiKey = newApiKey();
  const dataDir = mkdtempSync(join(tmpdir(), 'rowgate-demo-'));
  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));

  const redis = await openRedis({ redisUrl, dataDir }, log);
  try {
    const { connection } = redis;
    const server = await startServer({ connection, namespace, host: '127.0.0.1', port: 0, apiKey, log });
    return await work({ url: server.url, apiKey, stop }).finally(async () => {
      await server.close();
      await deleteNamespace(connection, namespace);
    });
  } finally {
    await redis.close();
  }
}

async function deleteNamespace(connection: Connection, namespace: string): Promise<void> {
  const client = connect(connection, false);
  try {
    await client.ping();
    for (const node of 'nodes' in client ? client.nodes('master') : [client]) {
      for await (const keys of node.scanStream({ match: `*{${namespace}}*`, count: 1000 }) as AsyncIterable<string[]>) {
        if (keys.length > 0) await node.unlink(keys);
      }
    }
  } finally {
    client.disconnect();
  }
}
