import { setImmediate as nextTurn } from 'node:timers/promises';
import { invalidValue, MAX_PROBLEMS, refusal, show, type Problem } from '../plugin/errors';
import { rowsRefused } from '../store/store';
import { checkName, isRecord, MAX_ROW_BYTES } from '../plugin/values';
import type { Cost } from '../plugin/action';
import { notConfigured, ROWS_PER_SCRIPT, type Limiters } from '../gate/limiter/limiters';
import { checkCost } from '../gate/shared/cost';
import type { Inputs } from '../../actions/rate_limiter/action';
import { readSettings, type KnownSettings } from './known-settings';
import { applyInputs, readsRows, type Row } from './row-inputs';

/** What Redis needs for a row beside its own text, and for a lane, rounded up. */
const ROW_OVERHEAD_BYTES = 250;
const LANE_OVERHEAD_BYTES = 400;
const BYTES_PER_SCRIPT = 1024 * 1024;
const LANES_PER_SCRIPT = 100;
/** Checking a long list must not hold up this process's releases. */
const ROWS_BETWEEN_PAUSES = 2000;

interface Part {
  rows: Row[];
  lanes: Set<string>;
  /** What it will cost Redis. */
  bytes: number;
}

/** Checks every row before it stores any. It starts again if the limiter's settings are no longer those that it knew. */
export async function submit(limiters: Limiters, known: KnownSettings, id: string, sent: unknown) {
  if (!Array.isArray(sent)) throw refusal([invalidValue('rows', 'a list of {rowId, key?, data?}', sent)]);
  const rows = [...(sent as unknown[])];
  for (;;) {
    const reading = known.get(id);
    const { rev, inputs } = await reading;
    const { parts, problems } = await readParts(rows, inputs);
    if (problems.length === 0) {
      const added = await store(limiters, id, rev, parts);
      if (added !== undefined) return { added, duplicates: rows.length - added };
    } else if (!readsRows(inputs) || (await readSettings(limiters, id)).rev === rev) throw refusal(problems);
    known.forget(id, reading);
  }
}

/** Stores the parts in order. Gives how many rows were added, or nothing if `rev` is outdated and none was. */
async function store(limiters: Limiters, id: string, rev: string, parts: Part[]): Promise<number | undefined> {
  const roomBytes = parts.reduce((bytes, part) => bytes + part.bytes, 0);
  let added = 0;
  for (const [index, { rows }] of parts.entries()) {
    const listOf = (name: keyof Row, none: '' | false) =>
      rows.some((row) => row[name]) ? rows.map((row) => row[name] ?? none) : undefined;
    const reply = await limiters.call<{ added: number; refused?: string }>('limiter.submit', {
      id,
      ifRev: index === 0 ? rev : undefined,
      roomBytes: index === 0 ? roomBytes : undefined,
      rowIds: rows.map((row) => row.rowId),
      lanes: listOf('lane', ''),
      data: listOf('data', ''),
      costs: listOf('cost', false),
      zones: listOf('zone', ''),
      excluded: listOf('isExcluded', false),
    });
    if (reply.refused === 'outdated') return undefined;
    if (reply.refused) throw reply.refused === 'not_configured' ? notConfigured(id) : rowsRefused(reply.refused);
    added += reply.added;
  }
  return added;
}

/** Of rows with the same id, the first counts. There is always a part, so that an empty list is checked like any other. */
async function readParts(sent: unknown[], inputs: Inputs): Promise<{ parts: Part[]; problems: Problem[] }> {
  const seen = new Set<string>();
  const problems: Problem[] = [];
  let part: Part = { rows: [], lanes: new Set(), bytes: 0 };
  const parts = [part];
  for (let index = 0; index < sent.length && problems.length < MAX_PROBLEMS; index++) {
    if (index > 0 && index % ROWS_BETWEEN_PAUSES === 0) await nextTurn();
    let row = readRow(sent[index]);
    if (!Array.isArray(row) && readsRows(inputs)) row = await applyInputs(row, inputs);
    if (Array.isArray(row)) problems.push(...row.map((p) => ({ ...p, message: `rows[${index}]: ${p.message}` })));
    else if (!seen.has(row.rowId)) {
      seen.add(row.rowId);
      const isFull =
        part.rows.length >= ROWS_PER_SCRIPT || part.lanes.size >= LANES_PER_SCRIPT || part.bytes >= BYTES_PER_SCRIPT;
      if (isFull) parts.push((part = { rows: [], lanes: new Set(), bytes: 0 }));
      // Rows of another zone wait in a line of their own, which costs about as much as a lane.
      const lane = (row.lane ?? '') + (row.zone ?? '');
      part.bytes += row.rowId.length + lane.length + row.data.length + ROW_OVERHEAD_BYTES;
      if (!part.lanes.has(lane)) part.bytes += LANE_OVERHEAD_BYTES;
      part.lanes.add(lane);
      part.rows.push(row);
    }
  }
  return { parts, problems };
}

function readRow(row: unknown): Row | Problem[] {
  if (!isRecord(row)) return [invalidValue('rows', 'objects of {rowId, key?, data?}', row)];
  const lane = row.key ?? undefined;
  const problems = [...checkName('rowId', row.rowId), ...checkName('key', lane ?? '', 0), ...checkCost(row.cost)];
  for (const field in row) {
    if (field === 'rowId' || field === 'key' || field === 'data' || field === 'cost') continue;
    problems.push({ field, code: 'unknown_field', message: `${show(field)} is not a field of a row. Put it in data.` });
  }
  const data = row.data === undefined ? '' : toJson(row.data);
  if (data === undefined || Buffer.byteLength(data) > MAX_ROW_BYTES) {
    return [...problems, invalidValue('data', `a JSON value of at most ${MAX_ROW_BYTES} bytes`, row.data)];
  }
  const cost = isRecord(row.cost) ? ({ ...row.cost } as Cost) : undefined;
  return problems.length > 0 ? problems : { rowId: row.rowId as string, lane: lane as string | undefined, data, cost };
}

function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}
