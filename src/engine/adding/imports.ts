/** An import is a file that arrives in batches. Its record says how far it has come, and which rows are its own. */
import { invalidValue, refusal, RowgateError, show } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { isoTime } from '../../plugin/values';
import { asList, type Effect } from '../../store/store';
import type { Context } from '../context';
import type { Import, RowRange, Stored } from '../model';
import { decode, encode } from '../store/records';
import type { ImportBatch, ImportView } from '../views';
import { digestOf } from './digest';

/** What a batch has come to. `met` has the numbers of the stored rows whose unique values it had too. */
interface BatchCounts {
  now: number;
  firstSeq: number;
  added: number;
  rejected: number;
  updated: number;
  met: number[];
}

export const importView = ({ view }: Import): ImportView => ({ rows_updated: 0, dismissed: false, ...view });

export const isAmong = (ranges: RowRange[], seq: number) =>
  ranges.some(({ firstSeq, lastSeq }) => seq >= firstSeq && seq <= lastSeq);

export class Imports {
  constructor(private readonly context: Context) {}

  /** The one that was last added to comes first. */
  async all(sheet: string): Promise<Stored<Import>[]> {
    return asList(await this.context.call<string[]>('import.list', { sheet })).map((record) => decode<Import>(record));
  }

  async get(sheet: string, importId: string): Promise<Stored<Import>> {
    const stored = await this.read(sheet, importId);
    if (!stored) throw new RowgateError('not_found', `This sheet has no import ${show(importId)}.`);
    return stored;
  }

  /** False, with nothing changed, if a batch has arrived since the import was read. */
  forget(sheet: string, { rev, value }: Stored<Import>): Promise<boolean> {
    return this.context.call('import.forget', { sheet, id: digestOf(value.view.import_id), from: rev });
  }

  async setDismissed(sheet: string, importId: string, dismissed: boolean): Promise<ImportView> {
    for (;;) {
      const { rev: from, value } = await this.get(sheet, importId);
      value.view.dismissed = dismissed;
      const args = { sheet, id: digestOf(importId), from, record: encode(value) };
      if (await this.context.call('import.replace', args)) return importView(value);
    }
  }

  /** Those of these row numbers whose unique values the import had too, and so skipped as duplicates. */
  async met(sheet: string, importId: string, seqs: number[]): Promise<number[]> {
    if (seqs.length === 0) return [];
    return asList(await this.context.call<number[]>('import.met', { sheet, id: digestOf(importId), seqs }));
  }

  /** Throws unless the batch is the import's next. Gives the guard for adding it, and the effect that counts it. */
  async expect(sheet: string, batch: ImportBatch, rowCount: number) {
    const { import_id, name = import_id, total_rows, offset } = batch;
    if (offset + rowCount > total_rows) {
      const rule = `at least ${offset + rowCount}, the offset and these rows`;
      throw refusal([{ ...invalidValue('import.total_rows', rule, total_rows), field: 'import' }]);
    }
    const stored = await this.read(sheet, import_id);
    const before = stored?.value.view;
    const refuse = (why: string) =>
      new RowgateError('conflict', `No row was added. The import ${show(import_id)} ${why}.`);
    if (before && before.total_rows !== total_rows) throw refuse(`has ${before.total_rows} rows, not ${total_rows}`);
    const received = before?.rows_received ?? 0;
    if (received !== offset) throw refuse(`goes on from offset ${received}, not ${offset}`);

    const id = digestOf(import_id);
    const spans = stored?.value.spans ?? [];
    const counting = ({ now, firstSeq, added, rejected, updated, met }: BatchCounts): Effect => {
      const view: ImportView = {
        import_id,
        name: before?.name ?? name,
        created_at: before?.created_at ?? isoTime(now),
        total_rows,
        rows_received: received + rowCount,
        rows_added: (before?.rows_added ?? 0) + added,
        rows_rejected: (before?.rows_rejected ?? 0) + rejected,
        rows_duplicate: (before?.rows_duplicate ?? 0) + rowCount - added - rejected,
        rows_updated: (before?.rows_updated ?? 0) + updated,
        dismissed: false,
      };
      const last = spans.at(-1);
      if (last?.lastSeq === firstSeq - 1) last.lastSeq += added;
      else if (added > 0) spans.push({ firstSeq, lastSeq: firstSeq + added - 1 });
      const addedInputs = [...new Set([...(stored?.value.addedInputs ?? []), ...(batch.added_inputs ?? []).map(slug)])];
      const madeUnique = batch.made_unique === undefined ? stored?.value.madeUnique : slug(batch.made_unique);
      const record = encode({ view, spans, addedInputs, madeUnique } satisfies Import);
      return ['import.save', { sheet, id, record, met }];
    };
    return { seen: { id, from: stored?.rev ?? '' }, spans, counting };
  }

  private async read(sheet: string, importId: string): Promise<Stored<Import> | undefined> {
    const record = await this.context.call<string | false>('import.read', { sheet, id: digestOf(importId) });
    return record ? decode<Import>(record) : undefined;
  }
}
