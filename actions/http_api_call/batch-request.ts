/** Puts rows together in one request. */
import type { BatchOutcome, Outcome, Packed, RunContext } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { isFromSettings, referencesIn, resolveText, type Lookup } from '../../src/plugin/references';
import { uuidOf } from '../../src/plugin/uuid';
import { plainId } from './batch-lists';
import { forAll, judgeBatch, unknownFor, type SentRow } from './batch-reply';
import { failureOf, makeCall } from './call';
import { isSafeToRepeat, type HttpInputs } from './inputs';
import { asJson, buildBody, buildItem, withIndex } from './request-body';
import { Secrets } from './secrets';

const MAX_BODY_BYTES = 4 * 1024 * 1024;

export function rowIdOf({ batch_row_id }: HttpInputs, lookup: Lookup, index: number): string {
  if (batch_row_id === undefined) return String(index);
  const id = plainId(resolveText(batch_row_id, withIndex(lookup, index)));
  if (id !== '') return id;
  throw new RowgateError('invalid_value', 'batch_row_id is empty for this row, so no result could be matched to it.');
}

/** In another call the row would have another Idempotency-Key, so the destination could not spot the repeat. */
export function refuseIfParted(inputs: HttpInputs, row: RunContext): Outcome | undefined {
  if (!row.isPartedFromBatch || isSafeToRepeat(inputs)) return undefined;
  return unknownFor(row, 'this row was in a batch that may have arrived, and that cannot be sent again as it was');
}

/** A batch as it fills. */
class Load {
  readonly rows: (SentRow & { run: RunContext })[] = [];
  readonly items: unknown[] = [];
  readonly texts: string[] = [];
  private readonly ids = new Set<string>();
  private bytes = 0;
  /** What the first row gives to the address, the headers, the credentials and the outer body. */
  private outerValues?: string;
  private readonly outerReferences;

  constructor(
    private readonly inputs: HttpInputs,
    private readonly secrets: Secrets,
  ) {
    const { endpoint, query_params, headers, oauth, body, body_json } = inputs;
    this.outerReferences = referencesIn([endpoint, query_params, headers, oauth, body, body_json]).filter(
      (reference) => reference.source !== 'batch' && !isFromSettings(reference),
    );
  }

  /** False if the row must go in a later call. Throws if it can go in none. */
  add(run: RunContext): boolean {
    const { inputs, rows } = this;
    const isFirst = rows.length === 0;
    // In a list, JSON would spell a missing value as null, and the two make different bodies.
    const outerValues = JSON.stringify(this.outerReferences.map((reference) => ({ value: run.lookup(reference) })));
    if (!isFirst && outerValues !== this.outerValues) return false;
    const lookup = this.secrets.lookupWith(run.lookup);
    const id = rowIdOf(inputs, lookup, rows.length);
    const item = buildItem(inputs, lookup, rows.length);
    const text = asJson(item);
    const before = isFirst ? Buffer.byteLength(buildBody(inputs, lookup, [])!.text) : this.bytes;
    const bytes = before + this.bytesOf(item, text, lookup);
    if (!isFirst && (this.ids.has(id) || bytes > MAX_BODY_BYTES)) return false;

    [this.outerValues, this.bytes] = [outerValues, bytes];
    this.ids.add(id);
    this.items.push(item);
    this.texts.push(text);
    rows.push({ id, run });
    return true;
  }

  /** A form is written out for each item, which also finds the item that no form can hold. It errs high. */
  private bytesOf(item: unknown, text: string, lookup: Lookup): number {
    if ((this.inputs.body_format ?? 'json') === 'json') return Buffer.byteLength(text) + ','.length;
    const form = buildBody(this.inputs, lookup, [item])!.text;
    // In a nested form each field has the item's place, which can be two digits longer than this 0.
    return form.length + 3 * form.split('&').length;
  }
}

export function pack(inputs: HttpInputs, contexts: RunContext[], wasSent: boolean): Packed {
  const secrets = new Secrets(contexts[0]!.secrets, contexts[0]!.lookup);
  const entries = contexts[0]!.secrets.filter(({ entry }) => entry);
  const load = new Load(inputs, secrets);
  /** For each row that is taken: its outcome if it fails alone. */
  const alone: (Outcome | undefined)[] = [];
  for (const row of contexts) {
    try {
      secrets.hideAlso(entries, row.lookup);
      const refusal = refuseIfParted(inputs, row);
      if (!refusal && !load.add(row)) break;
      alone.push(refusal);
    } catch (error) {
      alone.push(failureOf(error, secrets));
    }
  }
  return {
    count: alone.length,
    async send() {
      const sent = load.rows.length > 0 ? await sendLoad(inputs, load, secrets, wasSent) : { outcomes: [] };
      let next = 0;
      return { ...sent, outcomes: alone.map((outcome) => outcome ?? sent.outcomes[next++]!) };
    },
  };
}

function sendLoad(inputs: HttpInputs, { rows, items, texts }: Load, secrets: Secrets, wasSent: boolean) {
  const batch = { inputs, rows, secrets, wasSent };
  const ids = rows.map(({ run }) => run.callId);
  // A lone row has the id that its preview shows.
  const callId = ids.length === 1 ? ids[0]! : uuidOf([...ids, ...texts].join('\n'));
  return makeCall<BatchOutcome>(
    inputs,
    { ...rows[0]!.run, callId },
    secrets,
    { read: (result) => judgeBatch(result, batch), without: (outcome) => forAll(outcome, batch) },
    items,
  );
}

/** For a row that has no slot to share. Its own refusal says more to a limiter than the call's success does. */
export async function sendAlone(inputs: HttpInputs, context: RunContext): Promise<Outcome> {
  const { outcomes, feedback, reply } = await pack(inputs, [context], false).send();
  const outcome = outcomes[0]!;
  return outcome.type === 'retry' && outcome.feedback ? outcome : ({ ...outcome, feedback, reply } as Outcome);
}
