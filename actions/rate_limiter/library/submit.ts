import { invalidValue, refusal, refuseIfAny, show, type Problem } from '../../../src/plugin/errors';
import { storeFull } from '../../../src/plugin/store/store';
import { checkName, chunks, isRecord, MAX_ROW_BYTES } from '../../../src/plugin/values';
import { notConfigured, ROWS_PER_SCRIPT, type Limiters } from '../limiters';

/** What Redis needs for a row beside its own text, and for a lane, rounded up. */
const ROW_OVERHEAD_BYTES = 250;
const LANE_OVERHEAD_BYTES = 400;
const BYTES_PER_SCRIPT = 1024 * 1024;
const LANES_PER_SCRIPT = 100;
const MAX_PROBLEMS = 100;

interface Row {
  rowId: string;
  lane: string;
  data: string;
}

/** Checks every row before it stores any, then stores them in order, in parts that keep each script short. */
export async function submit(limiters: Limiters, id: string, sent: unknown) {
  if (!Array.isArray(sent)) throw refusal([invalidValue('rows', 'a list of {rowId, key?, data?}', sent)]);
  const rows = readRows(sent);
  let roomBytes: number | undefined =
    sizeOf(rows) + rows.length * ROW_OVERHEAD_BYTES + laneCountOf(rows) * LANE_OVERHEAD_BYTES;

  let added = 0;
  for (const part of rows.length > 0 ? [...chunks(rows, ROWS_PER_SCRIPT)].flatMap(halveWhileLarge) : [[]]) {
    const reply = await limiters.call<{ added: number; refused?: string }>('limiter.submit', {
      id,
      roomBytes,
      rowIds: part.map((row) => row.rowId),
      lanes: part.some((row) => row.lane) ? part.map((row) => row.lane) : undefined,
      data: part.some((row) => row.data) ? part.map((row) => row.data) : undefined,
    });
    if (reply.refused) throw reply.refused === 'store_full' ? storeFull() : notConfigured(id);
    added += reply.added;
    roomBytes = undefined;
  }
  return { added, duplicates: sent.length - added };
}

const laneCountOf = (rows: Row[]) => new Set(rows.map((row) => row.lane)).size;

function sizeOf(rows: Row[]): number {
  return rows.reduce((bytes, row) => bytes + row.rowId.length + row.lane.length + row.data.length, 0);
}

function halveWhileLarge(rows: Row[]): Row[][] {
  if (rows.length === 1 || (sizeOf(rows) <= BYTES_PER_SCRIPT && laneCountOf(rows) <= LANES_PER_SCRIPT)) return [rows];
  return [...chunks(rows, Math.ceil(rows.length / 2))].flatMap(halveWhileLarge);
}

/** Of rows with the same id, the first counts. */
function readRows(sent: unknown[]): Row[] {
  const rows = new Map<string, Row>();
  const problems: Problem[] = [];
  for (let index = 0; index < sent.length && problems.length < MAX_PROBLEMS; index++) {
    const row = readRow(sent[index]);
    if (Array.isArray(row)) problems.push(...row.map((p) => ({ ...p, message: `rows[${index}]: ${p.message}` })));
    else if (!rows.has(row.rowId)) rows.set(row.rowId, row);
  }
  refuseIfAny(problems);
  return [...rows.values()];
}

function readRow(row: unknown): Row | Problem[] {
  if (!isRecord(row)) return [invalidValue('rows', 'objects of {rowId, key?, data?}', row)];
  const lane = row.key ?? '';
  const problems = [...checkName('rowId', row.rowId), ...checkName('key', lane, 0)];
  for (const field in row) {
    if (field === 'rowId' || field === 'key' || field === 'data') continue;
    problems.push({ field, code: 'unknown_field', message: `${show(field)} is not a field of a row. Put it in data.` });
  }
  const data = row.data === undefined ? '' : toJson(row.data);
  if (data === undefined || Buffer.byteLength(data) > MAX_ROW_BYTES) {
    return [...problems, invalidValue('data', `a JSON value of at most ${MAX_ROW_BYTES} bytes`, row.data)];
  }
  return problems.length > 0 ? problems : { rowId: row.rowId as string, lane: lane as string, data };
}

function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}
