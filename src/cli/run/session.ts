/** What `run` needs around it: a log, Redis, the engine, and the run to itself. */
import { randomUUID } from 'node:crypto';
import { pino, type Logger } from 'pino';
import { openEngine, type Engine } from '../../engine/engine';
import { formatStateOf, moveFormerRun } from '../../store/migrations/runs-from-format-1';
import type { Place } from '../../store/store';
import { forbidden, isForbidden } from '../../store/redis-errors';
import { readAlertUrl } from '../alert-url';
import { openRedis } from '../open-redis';
import { placeOf } from './place';
import type { RunOptions } from './run-options';
import type { Progress } from './progress';
import type { RowsFile } from './rows-file';
import { lockRun } from './run-lock';
import { RunName, type Choice, type KnownName } from './run-name';
import { usesSharedLimit } from './shared-limits';
import type { WorkflowFile } from './workflow-file';

export interface Session {
  engine: Engine;
  /** A dry run has left a stored run unread, because reading it would take a migration. */
  isUnread: boolean;
  name: RunName;
  /** Set if a run has had this name before. */
  known?: KnownName;
  /** Remembers the name, and with `unique_by` that this is its run. */
  noteName(choice?: Choice, leftOut?: string): Promise<void>;
  /** Set if the run has `unique_by`, and another may be stored under its name and this very file. */
  openFileRun?: () => Promise<Pick<Session, 'engine' | 'isUnread'>>;
}

export async function withSession<T>(
  options: RunOptions,
  { workflow, rows }: { workflow: WorkflowFile; rows: RowsFile },
  progress: Progress,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { namespace, dryRun } = options;
  const isByName = workflow.uniqueBy !== undefined;
  const log = plainLog(progress);
  const alertUrl = readAlertUrl();
  const undo: (() => unknown)[] = [];
  try {
    const redis = await openRedis(options, log, usesSharedLimit(workflow) ? 'guest' : 'alone');
    undo.push(() => redis.close());
    const { connection } = redis;

    async function open(place: Place) {
      if (!dryRun) {
        // Every version must lock a run under this same name.
        undo.push(await lockRun(connection, `${namespace}.${place.area}`));
        await moveFormerRun(connection, place);
      }
      // A dry run checks the steps on a workflow that it stores for a moment. That needs an area of the present format.
      const state = dryRun ? await formatStateOf(connection, place) : 'current';
      const area = state === 'current' ? place.area : (`run-dry-${randomUUID().slice(-12)}` as const);
      const engine = await openEngine({ connection, ...place, area, log, alertUrl, keepsFormat: dryRun });
      undo.push(() => engine.close());
      return { engine, isUnread: state === 'old' };
    }

    const filePlace = placeOf(namespace, workflow.name, rows.sha256);
    const name = new RunName({ connection, namespace, keepsFormat: dryRun }, workflow.name, filePlace.area);
    undo.push(() => name.close());
    if (isByName && !dryRun) undo.push(await lockRun(connection, `${namespace}.name-${name.digest}`));
    const known = await name.read();
    const place = { namespace, area: (isByName && known?.area) || filePlace.area };
    const hasFileRun = place.area !== filePlace.area && (await formatStateOf(connection, filePlace)) !== 'empty';
    return await work({
      ...(await open(place)),
      name,
      known,
      noteName: (choice, leftOut) => name.note(isByName ? place.area : undefined, choice, leftOut),
      openFileRun: hasFileRun ? () => open(filePlace) : undefined,
    });
  } catch (error) {
    // The lock and the move of a run use commands outside any script.
    throw error instanceof Error && error.name === 'ReplyError' && isForbidden(error) ? forbidden(error) : error;
  } finally {
    progress.clear();
    for (const step of undo.reverse()) await step();
  }
}

interface LogLine {
  msg: string;
  reason?: string;
  step?: string;
  /** With `frames`: see `traceOf`. */
  name?: string;
  frames?: string[];
}

/** Warnings as sentences between the progress lines, not as JSON. */
function plainLog(progress: Progress): Logger {
  const toldFaults = new Set<string>();
  const write = (line: string) => {
    const { msg, reason, step, name, frames } = JSON.parse(line) as LogLine;
    if (step === undefined) return progress.say(`Warning: ${reason ?? msg}`);
    // What befalls a row is in the progress and the results already, but for where a step threw.
    const fault = `Error: ${step} threw ${name}, which is a fault in rowgate:`;
    if (!frames || toldFaults.has(fault + frames[0])) return;
    toldFaults.add(fault + frames[0]);
    progress.say([fault, ...frames].join('\n'));
  };
  return pino({ level: 'warn' }, { write });
}
