/**
 * Adding rows reads what it must know, decides, and stores the rows only if none of that has changed. Otherwise it
 * starts over, so any number of processes can add at once.
 */
import { hasCode, refuseIfAny, RowgateError, type Problem } from '../../plugin/errors';
import { isNestedDeeperThan, MAX_NESTING, MAX_ROW_BYTES } from '../../plugin/values';
import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row } from '../model';
import type { ImportBatch } from '../views';
import { abandonIndex } from './build-index';
import { digestOf } from './digest';
import { Imports } from './imports';
import { firstWithSameValue, sortRows, type Sorted } from './sort-rows';
import { entriesOf } from './unique-values';

export const MAX_ROWS_PER_ADD = 1000;
export const FIRST_ROWS = 10;
/** What Redis needs for a row beside its values, by the time that it has been through a chain, rounded up. */
const ROW_OVERHEAD_BYTES = 1000;

const ROWS_TO_RUN = { none: 0, first_10: FIRST_ROWS, all: Infinity };

export interface AddRequest {
  rows: unknown[];
  run_after_add?: keyof typeof ROWS_TO_RUN;
  import?: ImportBatch;
}

export interface AddOptions {
  /** An idempotency key, and the body that a repeat must have. */
  once?: { key: unknown; body: unknown };
  /** The rows wait at a step that is not set up, where they would otherwise fail. */
  waitsForSetUp?: boolean;
  /** Throws to add no row. The rows are stored only if the workflow is still as this saw it. */
  approve?: (chain: Chain, rejected: Sorted['rejected']) => void;
}

/** The reply without the rows that it echoes, and so small enough to keep. */
interface Outcome extends Omit<Sorted, 'fresh'> {
  rowIds: string[];
  queued: number;
}

/** Digests of an idempotency key and of its request. */
interface ReplyKey {
  name: string;
  request: string;
}

/** Stores the good rows, all in one step, and gives back the others. A row past a limit refuses the whole call. */
export async function addRows(context: Context, sheet: string, request: AddRequest, options: AddOptions = {}) {
  let chain = await context.chain(sheet);
  const bytes = checkSizes(request.rows);
  const key = options.once && { name: digestOf(options.once.key), request: digestOf(options.once.body) };
  const kept = async () => key && keptOutcome(context, sheet, key);
  for (; ; chain = await context.chain(sheet)) {
    const outcome =
      (await kept()) ??
      (await tryToAdd(context, chain, request, { ...options, bytes, key }).catch(async (error: unknown) => {
        // The same request may have been stored a moment ago, and so have moved its import on.
        const twin = hasCode(error, 'conflict') && (await kept());
        if (!twin) throw error;
        return twin;
      }));
    if (!outcome) continue;
    const { rowIds, rejected, duplicates, queued } = outcome;
    return {
      row_count: rowIds.length,
      row_ids: rowIds,
      rejected: rejected.map(({ place, errors }) => ({ row: request.rows[place], errors })),
      ...(duplicates && { duplicates: duplicates.map(({ place, row_id }) => ({ row: request.rows[place], row_id })) }),
      rows_queued_for_run: queued,
    };
  }
}

async function keptOutcome(context: Context, sheet: string, key: ReplyKey): Promise<Outcome | undefined> {
  const kept = await context.call<string | false>('reply.read', { sheet, name: key.name });
  if (!kept) return undefined;
  const { request, outcome } = JSON.parse(kept) as { request: string; outcome: Outcome };
  if (request === key.request) return outcome;
  throw new RowgateError(
    'conflict',
    'This Idempotency-Key was used with another body in the last day. No row was added.',
  );
}

async function tryToAdd(
  context: Context,
  chain: Chain,
  request: AddRequest,
  { bytes, key, approve, waitsForSetUp }: AddOptions & { bytes: number; key?: ReplyKey },
) {
  const sheet = chain.id;
  const batch = request.import && (await new Imports(context).expect(sheet, request.import, request.rows.length));
  const { fresh, ...others } = await sortRows(context, chain, request.rows);
  approve?.(chain, others.rejected);
  const indexes = chain.workflow.uniqueIndexes ?? [];
  for (const index of indexes.filter(({ isReady }) => !isReady)) {
    // The column is not unique yet, so it is the request to make it so that fails, and not these rows.
    if ((await firstWithSameValue(context, sheet, index, fresh)).size > 0) await abandonIndex(context, sheet, index);
  }

  const { now, firstSeq } = await context.rows.reserve(sheet, fresh.length, bytes + fresh.length * ROW_OVERHEAD_BYTES);
  const queued = Math.min(ROWS_TO_RUN[request.run_after_add ?? 'none'], fresh.length);
  const failsAt = waitsForSetUp ? undefined : chain.unconfigured();
  const rows = fresh.map(({ id, inputs }, place): Row => {
    const row: Row = { id, seq: firstSeq + place, createdAtMs: now, inputs, cells: {}, status: 'pending' };
    return place < queued ? Object.assign(row, { status: 'running', failsAt }) : row;
  });
  const outcome: Outcome = { ...others, rowIds: rows.map(({ id }) => id), queued };

  const values = indexes.map((index) => ({ sheet, index: index.id, entries: entriesOf(index, rows) }));
  const guard: Effect = ['adding.isAsSeen', { sheet, rev: chain.rev, values, reply: key?.name, import: batch?.seen }];
  const effects = values.map((args): Effect => ['unique.take', args]);
  if (batch) effects.push(batch.counting(now, firstSeq, rows.length, others.rejected.length));
  if (key)
    effects.push(['reply.keep', { sheet, name: key.name, reply: JSON.stringify({ request: key.request, outcome }) }]);
  const isAdded = await context.rows.add(sheet, [rows.slice(0, queued), rows.slice(queued)], { guard, effects });
  return isAdded ? outcome : undefined;
}

/** Gives the size of all the rows together. */
function checkSizes(rows: unknown[]): number {
  const problems: Problem[] = [];
  const tooLarge = (message: string) => problems.push({ field: 'rows', code: 'too_large', message });
  if (rows.length > MAX_ROWS_PER_ADD)
    tooLarge(`rows holds ${rows.length} rows; send at most ${MAX_ROWS_PER_ADD} a call.`);
  let total = 0;
  for (const [index, row] of rows.slice(0, MAX_ROWS_PER_ADD).entries()) {
    if (isNestedDeeperThan(row, MAX_NESTING)) {
      tooLarge(`rows[${index}] is nested more than ${MAX_NESTING} levels deep.`);
      continue;
    }
    const bytes = Buffer.byteLength(JSON.stringify(row));
    if (bytes > MAX_ROW_BYTES) tooLarge(`rows[${index}] is ${bytes} bytes of JSON; a row may have ${MAX_ROW_BYTES}.`);
    total += bytes;
  }
  refuseIfAny(problems);
  return total;
}
