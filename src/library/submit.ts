import { setImmediate as nextTurn } from 'node:timers/promises';
import { invalidValue, refusal, refuseIfAny, show, type Problem } from '../plugin/errors';
import { rowsRefused } from '../store/store';
import { checkName, isRecord, MAX_ROW_BYTES } from '../plugin/values';
import type { Cost } from '../plugin/action';
import { notConfigured, ROWS_PER_SCRIPT, type Limiters } from '../gate/limiter/limiters';
import { checkCost } from '../gate/shared/cost';

/** What Redis needs for a row beside its own text, and for a lane, rounded up. */
const ROW_OVERHEAD_BYTES = 250;
const LANE_OVERHEAD_BYTES = 400;
const BYTES_PER_SCRIPT = 1024 * 1024;
const LANES_PER_SCRIPT = 100;
/** Checking a long list must not hold up this process's releases. */
const ROWS_BETWEEN_PAUSES = 2000;
const MAX_PROBLEMS = 100;

interface Row {
  rowId: string;
  lane: string;
  data: string;
  cost?: Cost;
}

interface Part {
  rows: Row[];
  lanes: Set<string>;
  /** What it will cost Redis. */
  bytes: number;
}

/** Checks every row before it stores any, then stores them in order, in parts that keep each script short. */
export async function submit(limiters: Limiters, id: string, sent: unknown) {
  if (!Array.isArray(sent)) throw refusal([invalidValue('rows', 'a list of {rowId, key?, data?}', sent)]);
  const sentCount = sent.length;
  const parts = await readParts([...(sent as unknown[])]);
  let roomBytes: number | undefined = parts.reduce((bytes, part) => bytes + part.bytes, 0);

  let added = 0;
  for (const { rows } of parts) {
    const reply = await limiters.call<{ added: number; refused?: string }>('limiter.submit', {
      id,
      roomBytes,
      rowIds: rows.map((row) => row.rowId),
      lanes: rows.some((row) => row.lane) ? rows.map((row) => row.lane) : undefined,
      data: rows.some((row) => row.data) ? rows.map((row) => row.data) : undefined,
      costs: rows.some((row) => row.cost) ? rows.map((row) => row.cost ?? false) : undefined,
    });
    if (reply.refused) throw reply.refused === 'not_configured' ? notConfigured(id) : rowsRefused(reply.refused);
    added += reply.added;
    roomBytes = undefined;
  }
  return { added, duplicates: sentCount - added };
}

/** Of rows with the same id, the first counts. There is always a part, so that an empty list is checked like any other. */
async function readParts(sent: unknown[]): Promise<Part[]> {
  const seen = new Set<string>();
  const problems: Problem[] = [];
  let part: Part = { rows: [], lanes: new Set(), bytes: 0 };
  const parts = [part];
  for (let index = 0; index < sent.length && problems.length < MAX_PROBLEMS; index++) {
    if (index > 0 && index % ROWS_BETWEEN_PAUSES === 0) await nextTurn();
    const row = readRow(sent[index]);
    if (Array.isArray(row)) problems.push(...row.map((p) => ({ ...p, message: `rows[${index}]: ${p.message}` })));
    else if (!seen.has(row.rowId)) {
      seen.add(row.rowId);
      const isFull =
        part.rows.length >= ROWS_PER_SCRIPT || part.lanes.size >= LANES_PER_SCRIPT || part.bytes >= BYTES_PER_SCRIPT;
      if (isFull) parts.push((part = { rows: [], lanes: new Set(), bytes: 0 }));
      part.bytes += row.rowId.length + row.lane.length + row.data.length + ROW_OVERHEAD_BYTES;
      if (!part.lanes.has(row.lane)) part.bytes += LANE_OVERHEAD_BYTES;
      part.lanes.add(row.lane);
      part.rows.push(row);
    }
  }
  refuseIfAny(problems);
  return parts;
}

function readRow(row: unknown): Row | Problem[] {
  if (!isRecord(row)) return [invalidValue('rows', 'objects of {rowId, key?, data?}', row)];
  const lane = row.key ?? '';
  const problems = [...checkName('rowId', row.rowId), ...checkName('key', lane, 0), ...checkCost(row.cost)];
  for (const field in row) {
    if (field === 'rowId' || field === 'key' || field === 'data' || field === 'cost') continue;
    problems.push({ field, code: 'unknown_field', message: `${show(field)} is not a field of a row. Put it in data.` });
  }
  const data = row.data === undefined ? '' : toJson(row.data);
  if (data === undefined || Buffer.byteLength(data) > MAX_ROW_BYTES) {
    return [...problems, invalidValue('data', `a JSON value of at most ${MAX_ROW_BYTES} bytes`, row.data)];
  }
  const cost = isRecord(row.cost) ? ({ ...row.cost } as Cost) : undefined;
  return problems.length > 0 ? problems : { rowId: row.rowId as string, lane: lane as string, data, cost };
}

function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}
