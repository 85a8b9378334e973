/**
 * Adding rows reads what it must know, decides, and stores the rows only if none of that has changed. Otherwise it
 * starts over, so any number of processes can add at once.
 */
import { hasCode, refuseIfAny, RowgateError, type Problem } from '../../plugin/errors';
import type { Effect } from '../../store/store';
import type { Chain } from '../chain';
import type { Context } from '../context';
import type { Row, RowRange } from '../model';
import { measureRow } from '../row-input';
import type { AddedRows, ImportBatch, OnDuplicate } from '../views';
import { abandonIndex } from './build-index';
import { digestOf } from './digest';
import { Imports } from './imports';
import { KnownRows, type Duplicate } from './known-rows';
import { findSameRows } from './same-rows';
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
  on_duplicate?: OnDuplicate;
  /** With no unique column: leave out the rows that equal one which has been sent or is still to go. */
  skip_same?: boolean;
  dry_run?: boolean;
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
interface Outcome {
  rejected: Sorted['rejected'];
  duplicates?: Duplicate[];
  /** Their places. */
  same?: number[];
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
  const known = new KnownRows(context, sheet, request, ROWS_TO_RUN[request.run_after_add ?? 'none']);
  if (request.dry_run) return dryRun(context, chain, request, known);
  const key = options.once && { name: digestOf(options.once.key), request: digestOf(options.once.body) };
  const kept = async () => key && keptOutcome(context, sheet, key);
  for (; ; chain = await context.chain(sheet)) {
    const outcome =
      (await kept()) ??
      (await tryToAdd(context, chain, request, { ...options, bytes, key, known }).catch(async (error: unknown) => {
        // The same request may have been stored a moment ago, and so have moved its import on.
        const twin = hasCode(error, 'conflict') && (await kept());
        if (!twin) throw error;
        return twin;
      }));
    if (outcome) return replyTo(request, outcome);
  }
}

function replyTo(request: AddRequest, { rowIds, rejected, duplicates, same, queued }: Outcome): AddedRows {
  const echo = (place: number) => ({ row: request.rows[place], ...(request.import && { index: place }) });
  return {
    row_count: rowIds.length,
    row_ids: rowIds,
    rejected: rejected.map(({ place, errors }) => ({ ...echo(place), errors })),
    ...(duplicates && {
      duplicates: duplicates.map(({ place, ...rest }) => ({ ...echo(place), differs: false, updated: false, ...rest })),
    }),
    ...(same && { same: same.map(echo) }),
    rows_queued_for_run: queued,
  };
}

async function sort(context: Context, chain: Chain, request: AddRequest, ownRows: RowRange[] = []) {
  const sorted = await sortRows(context, chain, request.rows);
  if (!request.skip_same || sorted.duplicates) return { ...sorted, same: undefined };
  const same = await findSameRows(context, chain, sorted.fresh, request.import, ownRows);
  return { ...sorted, fresh: sorted.fresh.filter(({ place }) => !same.has(place)), same: [...same] };
}

async function dryRun(context: Context, chain: Chain, request: AddRequest, known: KnownRows): Promise<AddedRows> {
  const toCome = (request.import?.added_inputs ?? []).filter((name) => !chain.column(name));
  chain.workflow.columns.push(...toCome.map((name) => ({ name, type: 'json' as const })));
  const { fresh, rejected, same, ...sorted } = await sort(context, chain.afresh(), request);
  const { duplicates } = await known.meet(chain, fresh, sorted.duplicates);
  const queued = known.started + Math.min(known.leftToStart, fresh.length);
  return { ...replyTo(request, { rowIds: [], rejected, duplicates, same, queued }), row_count: fresh.length };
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
  { bytes, key, known, approve, waitsForSetUp }: AddOptions & { bytes: number; key?: ReplyKey; known: KnownRows },
) {
  const sheet = chain.id;
  const batch = request.import && (await new Imports(context).expect(sheet, request.import, request.rows.length));
  const { fresh, rejected, same, ...sorted } = await sort(context, chain, request, batch?.spans);
  approve?.(chain, rejected);
  const indexes = chain.workflow.uniqueIndexes ?? [];
  for (const index of indexes.filter(({ isReady }) => !isReady)) {
    // The column is not unique yet, so it is the request to make it so that fails, and not these rows.
    if ((await firstWithSameValue(context, sheet, index, fresh)).size > 0) await abandonIndex(context, sheet, index);
  }

  const { now, firstSeq } = await context.rows.reserve(sheet, fresh.length, bytes + fresh.length * ROW_OVERHEAD_BYTES);
  const { duplicates, met } = await known.meet(chain, fresh, sorted.duplicates, batch?.spans);
  const queued = Math.min(known.leftToStart, fresh.length);
  const failsAt = waitsForSetUp ? undefined : chain.unconfigured();
  const rows = fresh.map(({ id, inputs }, place): Row => {
    const row: Row = { id, seq: firstSeq + place, createdAtMs: now, inputs, cells: {}, status: 'pending' };
    return place < queued ? Object.assign(row, { status: 'running', failsAt }) : row;
  });
  const outcome: Outcome = {
    rejected,
    duplicates,
    same,
    rowIds: rows.map(({ id }) => id),
    queued: known.started + queued,
  };

  const values = indexes.map((index) => ({ sheet, index: index.id, entries: entriesOf(index, rows) }));
  const guard: Effect = ['adding.isAsSeen', { sheet, rev: chain.rev, values, reply: key?.name, import: batch?.seen }];
  const effects = values.map((args): Effect => ['unique.take', args]);
  const updated = duplicates?.filter((duplicate) => duplicate.updated).length ?? 0;
  if (batch)
    effects.push(batch.counting({ now, firstSeq, added: rows.length, rejected: rejected.length, updated, met }));
  if (key)
    effects.push(['reply.keep', { sheet, name: key.name, reply: JSON.stringify({ request: key.request, outcome }) }]);
  const isAdded = await context.rows.add(sheet, [rows.slice(0, queued), rows.slice(queued)], { guard, effects });
  return isAdded ? outcome : undefined;
}

/** Gives the size of all the rows together. */
function checkSizes(rows: unknown[]): number {
  const problems: Problem[] = [];
  if (rows.length > MAX_ROWS_PER_ADD) {
    const message = `rows holds ${rows.length} rows; send at most ${MAX_ROWS_PER_ADD} a call.`;
    problems.push({ field: 'rows', code: 'too_large', message });
  }
  let total = 0;
  for (const [index, row] of rows.slice(0, MAX_ROWS_PER_ADD).entries()) {
    const { bytes, flaw } = measureRow(row);
    if (flaw) problems.push({ field: 'rows', code: 'too_large', message: `rows[${index}] ${flaw}.` });
    total += bytes;
  }
  refuseIfAny(problems);
  return total;
}
