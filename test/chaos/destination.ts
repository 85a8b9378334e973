/**
 * The destination of a chaos run, as a program. It prints its URL, takes a JSON line `{lane, status, count}` for each
 * run of refusals, and prints its log when its input ends. A 502 is a gateway's, and comes after the call took effect.
 */
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { epochMs } from '../support/arrivals';
import { startDestination } from '../support/destination';
import type { LoggedCall } from './checker';

const SLOWEST_REPLY_MS = 200;
/** A third 503 would rightly fail the row. */
const REFUSALS_PER_ROW = 2;
const LARGE_REPLY = { text: 'x'.repeat(1_000_000) };

async function main() {
  const log: LoggedCall[] = [];
  const planned: number[][] = [];
  const refusals = new Map<string, number>();

  const destination = await startDestination(async ({ url, json, headers, earliestMs, atMs }) => {
    const lane = Number(url.slice(1));
    const key = String(headers['idempotency-key']);
    const refused = refusals.get(key) ?? 0;
    const status = (refused < REFUSALS_PER_ROW && planned[lane]?.shift()) || 200;
    if (status !== 200) refusals.set(key, refused + 1);
    const numbers: number[] = (json.rows ?? [json]).map(({ n }: { n: number }) => n);
    await sleep((numbers[0] * 37) % SLOWEST_REPLY_MS);
    const process = String(headers['x-process']);
    const call = { lane, key, process, status, earliestMs, atMs, answeredAtMs: epochMs() };
    log.push(...numbers.map((n, place) => ({ ...call, n, place })));
    // A large row gets a large reply.
    const body = json.rows ? { results: json.rows } : json.text ? LARGE_REPLY : undefined;
    return { status, body, headers: status === 429 ? { 'retry-after': '0.5' } : undefined };
  });

  console.log(destination.url);
  for await (const line of createInterface(process.stdin)) {
    const { lane, status, count } = JSON.parse(line);
    (planned[lane] ??= []).push(...Array(count).fill(status));
  }
  await destination.stop();
  console.log(JSON.stringify(log));
}

void main();
