/** On a sheet with no unique column, finds the new rows whose values all equal those of a row that has gone or is to go. */
import { createHash } from 'node:crypto';
import { own, type Values } from '../../plugin/values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { walk } from '../finding/walk';
import { hasBeenSent, type RowRange } from '../model';
import type { ImportBatch } from '../views';
import { isAmong } from './imports';
import type { NewRow } from './sort-rows';
import { comparable } from './unique-values';

const KEPT_FOR_MS = 60_000;
const MOST_KEPT = 4;

/** By sheet and import. With these, a process reads the sheet once for a file, and not once for each of its batches. */
const kept = new Map<string, { digests: Set<number>; timer: NodeJS.Timeout }>();

/** A number of 53 bits, of which a million take little memory. Empty values do not count. */
function rowDigest({ columns }: Chain, inputs: Values): number {
  const cells = columns.map(({ slug }) => [slug, comparable(own(inputs, slug))]).filter(([, text]) => text !== '');
  return Number(createHash('sha256').update(JSON.stringify(cells)).digest().readBigUInt64BE() >> 11n);
}

async function readDigests(context: Context, chain: Chain, ownRows: RowRange[]): Promise<Set<number>> {
  const digests = new Set<number>();
  for await (const part of walk(context, chain.id, 'first')) {
    for (const { value: row } of part) {
      const counts = row.status === 'pending' || row.status === 'running' || hasBeenSent(row);
      if (counts && !isAmong(ownRows, row.seq)) digests.add(rowDigest(chain, row.inputs));
    }
  }
  return digests;
}

function forget(key: string): void {
  clearTimeout(kept.get(key)?.timer);
  kept.delete(key);
}

/** Gives their places. `ownRows` are those that the import itself has added, which do not count. */
export async function findSameRows(
  context: Context,
  chain: Chain,
  rows: NewRow[],
  batch: ImportBatch | undefined,
  ownRows: RowRange[],
): Promise<Set<number>> {
  const key = JSON.stringify([chain.id, chain.rev, batch?.import_id]);
  const digests = (batch?.offset ? kept.get(key)?.digests : undefined) ?? (await readDigests(context, chain, ownRows));
  forget(key);
  if (batch) kept.set(key, { digests, timer: setTimeout(forget, KEPT_FOR_MS, key).unref() });
  for (const oldest of [...kept.keys()].slice(0, -MOST_KEPT)) forget(oldest);
  return new Set(rows.filter(({ inputs }) => digests.has(rowDigest(chain, inputs))).map(({ place }) => place));
}
