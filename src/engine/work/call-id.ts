/** A call's id, by which a destination can spot a repeat. */
import { createHash } from 'node:crypto';
import { uuidOf } from '../../plugin/uuid';
import type { Chain } from '../chain';
import { noteSent, type Row, type Step } from '../model';
import { withoutCells } from '../step-again';

const DIGEST_LENGTH = 16;

export function callIdOf(row: Row, step: Step): string {
  return uuidOf([row.id, step.id, row.run ?? 0, row.rounds?.[step.id] ?? 0].join());
}

/** A preview hides secrets, so a new token does not make it another request. */
function digestOf(chain: Chain, step: Step, row: Row): string {
  try {
    const request = chain.action(step).preview?.(step.inputs, chain.lookup(row)) ?? step.inputs;
    return createHash('sha256').update(JSON.stringify(request)).digest('hex').slice(0, DIGEST_LENGTH);
  } catch {
    // Running the step meets the same error, and fails the cell with it.
    return 'no request';
  }
}

/** From now on, every way of sending this request again gives it the same id. */
export function keepId(chain: Chain, step: Step, row: Row): void {
  noteSent(row);
  row.failedRequests = { ...row.failedRequests, [step.id]: digestOf(chain, step, row) };
}

export function letIdGo(step: Step, row: Row): void {
  if (!row.failedRequests) return;
  const others = Object.entries(row.failedRequests).filter(([id]) => id !== step.id);
  row.failedRequests = others.length > 0 ? Object.fromEntries(others) : undefined;
}

/** For a row that no process has in hand. If a call of it is still running, its process died or lost the row. */
export function keepIdOfCutOffCall(chain: Chain, row: Row): void {
  const step = chain.steps.find(({ id }) => row.cells[id]?.status === 'running');
  if (!step || !chain.action(step).makesCall) return;
  keepId(chain, step, row);
  if (row.atLimiter && chain.batchSize(step)) row.sentInBatch = step.id;
}

/** Destinations refuse a known id on another request, so a request that has changed since it failed gets a new one. */
export function renewIdIfChanged(chain: Chain, step: Step, row: Row): void {
  const failed = row.failedRequests?.[step.id];
  if (!failed || failed === digestOf(chain, step, row)) return;
  renewId(step, row);
}

export function renewId(step: Step, row: Row): void {
  letIdGo(step, row);
  row.rounds = { ...row.rounds, [step.id]: (row.rounds?.[step.id] ?? 0) + 1 };
}

/** The id of the call that a preview shows. For a failed cell, it is the one that `run-failed` would send. */
export function previewedIdOf(chain: Chain, step: Step, row: Row): string {
  const next = row.cells[step.id]?.status === 'failed' ? withoutCells(row, [step.id]) : { ...row };
  renewIdIfChanged(chain, step, next);
  return callIdOf(next, step);
}
