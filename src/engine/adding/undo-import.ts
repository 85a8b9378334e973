/** Undoing an import: what that would delete, and taking back its rows, its columns and its rule. */
import { slug } from '../../plugin/slug';
import { chunks, own, toText } from '../../plugin/values';
import type { Chain } from '../chain';
import { edited } from '../columns';
import type { Context } from '../context';
import { deleteSelected } from '../finding/delete-rows';
import { Selection } from '../finding/selection';
import { walk } from '../finding/walk';
import { hasBeenSent, type Import } from '../model';
import type { ImportDetails, UndoneImport } from '../views';
import { Imports, importView } from './imports';
import { digestIn, keepsAnyValue, readyIndex } from './unique-values';

const NUMBERS_PER_SCRIPT = 2000;

export async function importDetails(context: Context, sheet: string, import_id: string): Promise<ImportDetails> {
  const imports = new Imports(context);
  const { numbers, sent } = await (await Selection.of(context, await context.chain(sheet), { import_id })).count();
  const skipped = new Set<number>();
  for (const { value: other } of await imports.all(sheet)) {
    if (other.view.import_id === import_id || other.view.rows_duplicate === 0) continue;
    for (const seqs of chunks(numbers, NUMBERS_PER_SCRIPT)) {
      for (const seq of await imports.met(sheet, other.view.import_id, seqs)) skipped.add(seq);
    }
  }
  const view = importView((await imports.get(sheet, import_id)).value);
  return { ...view, rows_left: numbers.length, rows_sent: sent, rows_in_later_imports: skipped.size };
}

/** The import is forgotten last, so an undo that is cut off can be sent again. */
export async function undoImport(context: Context, sheet: string, import_id: string): Promise<UndoneImport> {
  const imports = new Imports(context);
  const undone: UndoneImport = { rows_deleted: 0, inputs_removed: [], unique_removed: false };
  await context.read(sheet);
  for (;;) {
    const stored = await imports.get(sheet, import_id);
    undone.rows_deleted += await deleteSelected(context, sheet, { import_id });
    const { names, isRuleRemoved } = await takeBackInputs(context, sheet, stored.value);
    undone.inputs_removed.push(...names);
    undone.unique_removed ||= isRuleRemoved;
    if (await imports.forget(sheet, stored)) return undone;
  }
}

async function takeBackInputs(context: Context, sheet: string, undone: Import) {
  const { slugs, uniqueSlug } = await findUnused(context, await context.chain(sheet), undone);
  if (slugs.size === 0 && uniqueSlug === undefined) return { names: [], isRuleRemoved: false };
  return context.edit(sheet, (chain) => {
    const { workflow } = chain;
    const unique = workflow.columns.find((column) => column.unique && slug(column.name) === uniqueSlug);
    delete unique?.unique;
    const names: string[] = [];
    for (const column of workflow.columns.filter(({ name, unique }) => slugs.has(slug(name)) && !unique)) {
      const [before, faults] = [workflow.columns, countFaults(chain)];
      workflow.columns = before.filter((other) => other !== column);
      // A column stays if a step reads it.
      if (countFaults(chain) > faults) workflow.columns = before;
      else names.push(column.name);
    }
    return { ...edited(workflow), result: { names, isRuleRemoved: unique !== undefined } };
  });
}

function countFaults(chain: Chain): number {
  const now = chain.afresh();
  return now.steps.flatMap((step) => now.faults(step)).length;
}

/**
 * The import's columns in which no row has a value, and its unique column if the rule protects nobody: it holds the
 * value of no row that has been sent, and no row has been added under it since.
 */
async function findUnused(context: Context, chain: Chain, { view, addedInputs, madeUnique }: Import) {
  const slugs = new Set(addedInputs);
  let index = readyIndex(chain.workflow);
  if (index && (index.slug !== madeUnique || (await keepsAnyValue(context, chain.id, index)))) index = undefined;
  const beganAtMs = Date.parse(view.created_at);
  for await (const part of walk(context, chain.id, 'last')) {
    if (slugs.size === 0 && !index) break;
    for (const { value: row } of part) {
      for (const name of slugs) if (toText(own(row.inputs, name)) !== '') slugs.delete(name);
      if (index && (hasBeenSent(row) || row.createdAtMs > beganAtMs) && digestIn(index, row.inputs)) index = undefined;
    }
  }
  return { slugs, uniqueSlug: index?.slug };
}
