/** What a sample reply would do to sample rows, for someone who is choosing a batch's paths. Nothing is sent. */
import type { Outcome } from '../../src/plugin/action';
import type { Lookup } from '../../src/plugin/references';
import type { Values } from '../../src/plugin/values';
import { headerMap } from '../../src/http/replies/verdict';
import { judgeBatch } from './batch-reply';
import { rowIdOf } from './batch-request';
import type { HttpInputs } from './inputs';
import { Secrets } from './secrets';

export interface SampleReply {
  status: number;
  headers?: Record<string, string>;
  text: string;
}

export interface SampleFate {
  /** `again` is also a row that is not ready. `halved`: the batch is sent again in two halves. */
  fate: 'complete' | 'failed' | 'unknown' | 'again' | 'halved';
  outputs?: Values;
  error?: string;
}

/** Gives a fate for each lookup, which is one row's. Throws a `RowgateError` if a row can have no `batch_row_id`. */
export function fatesFor(
  inputs: HttpInputs,
  lookups: Lookup[],
  { status, headers = {}, text }: SampleReply,
): SampleFate[] {
  const rows = lookups.map((lookup, index) => ({
    id: rowIdOf(inputs, lookup, index),
    run: { lookup, isRepeat: false, tries: { attempts: 0, refusals: 0 }, retryWaitsMs: [0] },
  }));
  const reply = { type: 'reply', status, headers: Object.fromEntries(headerMap(headers)), text } as const;
  const { outcomes, again } = judgeBatch(reply, { inputs, rows, secrets: new Secrets(), wasSent: false });
  return outcomes.map((outcome) => (again === 'halves' ? { fate: 'halved' } : fateIn(outcome)));
}

function fateIn(outcome: Outcome): SampleFate {
  if (outcome.type === 'complete') return { fate: 'complete', outputs: outcome.outputs ?? {} };
  if (outcome.type !== 'fail') return { fate: 'again' };
  return { fate: outcome.mayHaveArrived ? 'unknown' : 'failed', error: outcome.error };
}
