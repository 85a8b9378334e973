/** What `run` needs around it: a log, Redis, the engine, and the run to itself. */
import { createHash } from 'node:crypto';
import { pino, type Logger } from 'pino';
import { openEngine, type Engine } from '../../engine/engine';
import { openRedis } from '../open-redis';
import type { RunOptions } from './command';
import type { Progress } from './progress';
import { lockRun } from './run-lock';

/** Stored runs are found by this, so it must never change. */
export function namespaceOf(base: string, workflowName: string, rowsSha256: string): string {
  const run = createHash('sha256').update(`${rowsSha256}${workflowName}`).digest('hex');
  return `${base}.run-${run.slice(0, 24)}`;
}

export async function withEngine<T>(
  options: RunOptions,
  namespace: string,
  progress: Progress,
  work: (engine: Engine) => Promise<T>,
): Promise<T> {
  const log = plainLog(progress);
  const undo: (() => unknown)[] = [];
  try {
    const redis = await openRedis(options, log);
    undo.push(() => redis.close());
    if (!options.dryRun) undo.push(await lockRun(redis.connection, namespace));
    const engine = await openEngine({ connection: redis.connection, namespace, log });
    undo.push(() => engine.close());
    return await work(engine);
  } finally {
    progress.clear();
    for (const step of undo.reverse()) await step();
  }
}

/** Warnings as sentences between the progress lines, not as JSON. */
function plainLog(progress: Progress): Logger {
  const write = (line: string) => {
    const { msg, reason, step } = JSON.parse(line) as { msg: string; reason?: string; step?: string };
    // What befalls a row is in the progress and the results already.
    if (step === undefined) progress.say(`Warning: ${reason ?? msg}`);
  };
  return pino({ level: 'warn' }, { write });
}
