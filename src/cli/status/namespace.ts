/** A look into a namespace that others work on. Its engines are never started, so it releases no row. */
import { join, resolve } from 'node:path';
import { pino } from 'pino';
import { Engine } from '../../engine/engine';
import { LEASE_FILES } from '../../gate/lua-files';
import { visitLocalRedis } from '../../local-redis/visit';
import { hasCode, RowgateError } from '../../plugin/errors';
import { Store, type Area } from '../../store/store';
import { openRedis, type OpenedRedis } from '../open-redis';
import type { StoreOptions } from '../options';
import { runNameOf } from '../run/prepare';

const log = pino({ enabled: false });

/** A workflow of the server, or a live run. */
export interface Flow {
  kind: 'workflow' | 'run';
  /** Tells it from others of the same name. */
  id: string;
  name: string;
  engine: Engine;
  workflowId: string;
}

export interface Namespace {
  isServerRunning: boolean;
  flows: Flow[];
  sharedLimits: Engine['sharedLimits'];
}

async function visitRedis(options: StoreOptions): Promise<OpenedRedis> {
  if (options.redisUrl !== undefined) return openRedis(options, log);
  const folder = resolve(options.dataDir);
  const redis = await visitLocalRedis(join(folder, 'redis')).catch((error: Error) => {
    throw new RowgateError('data_dir_unusable', `Cannot read the data folder ${folder} (${error.message}).`);
  });
  if (redis) return redis;
  throw new RowgateError(
    'data_dir_not_open',
    `No rowgate serve or rowgate run has the data folder ${folder} open. ` +
      'Start one, or say where yours is with --data-dir or --redis-url.',
  );
}

export async function withNamespace<T>(options: StoreOptions, work: (found: Namespace) => Promise<T>): Promise<T> {
  const redis = await visitRedis(options);
  const engines: Engine[] = [];
  function open(area: Area) {
    // A migration would pull the data from under an older rowgate that is still at work on it.
    const { connection } = redis;
    const store = new Store({ connection, namespace: options.namespace, keepsFormat: true, onError: () => {} }, area);
    const engine = new Engine(store, log);
    engines.push(engine);
    return { store, engine };
  }

  try {
    const { store, engine } = open('workflows');
    const live = Object.keys(await store.program([...LEASE_FILES, join(__dirname, 'live-areas.lua')])('areas.live'));
    const flows = (await engine.workflows.list()).map(({ workflow_id: id, name }): Flow => ({
      kind: 'workflow',
      id,
      name,
      engine,
      workflowId: id,
    }));
    for (const area of live.filter((one) => one.startsWith('run-')).sort()) {
      const run = open(area as Area).engine;
      for (const { workflow_id: workflowId, name: storedName } of await run.workflows.list()) {
        const name = runNameOf(storedName);
        if (name !== undefined) flows.push({ kind: 'run', id: area, name, engine: run, workflowId });
      }
    }
    return await work({ isServerRunning: live.includes('workflows'), flows, sharedLimits: engine.sharedLimits });
  } catch (error) {
    if (!hasCode(error, 'format_too_old') && !hasCode(error, 'shared_limit_too_old')) throw error;
    const message =
      'An earlier rowgate stored this data. Upgrade and restart the server and the runs that use it first.';
    throw new RowgateError('format_too_old', message);
  } finally {
    await Promise.all(engines.map((one) => one.close()));
    await redis.close();
  }
}
