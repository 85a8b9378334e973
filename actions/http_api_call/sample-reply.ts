/** Tries inputs that are not yet saved on a sample reply. The sample's rows have a name and no other values. */
import { configure } from '../../src/plugin/configure';
import type { Lookup } from '../../src/plugin/references';
import type { Values } from '../../src/plugin/values';
import { httpApiCall } from './action';
import { fatesFor, type SampleFate } from './batch-sample';
import type { HttpInputs } from './inputs';

/** What a request needs, and the reading of its reply does not. */
const ANY_BATCH = { method: 'POST', batch_size: '1000', batch_item: '{{batch.index}}' };
/** No input of a step can hold this reference, so a reply rule never reads a row's name by mistake. */
const NAME = '{{sample.name}}';

interface Sample {
  inputs: Values;
  /** What the reply calls each row of the batch, in order. */
  rows: string[];
  status: number;
  body: string;
}

export function readSampleReply({ inputs: sent, rows, status, body }: Sample): SampleFate[] {
  const { inputs } = configure(httpApiCall, { inputs: ANY_BATCH }, { inputs: sent });
  const lookups = rows.map(
    (name): Lookup =>
      ({ text }) =>
        text === NAME ? name : undefined,
  );
  return fatesFor({ ...inputs, batch_row_id: NAME } as HttpInputs, lookups, { status, text: body });
}
