import { invalidValue, refuseIfAny, RowgateError, show, type Problem } from '../plugin/errors';
import { slug } from '../plugin/slug';
import { buildIndex, indexIn, type OnRepeats } from './adding/build-index';
import { removingRepeats } from './adding/remove-repeats';
import { dropIndexes } from './adding/unique-values';
import type { Context, Edit } from './context';
import type { Workflow } from './model';
import { MAX_COLUMNS, type Column, type ColumnRequest, type ColumnView } from './views';

export function columnViews(columns: Column[]): ColumnView[] {
  return columns.map((column) => ({ ...column, reference: `{{input.${slug(column.name)}}}` }));
}

/** A sheet's inputs. Each method gives all of them, as they are afterwards. */
export class Columns {
  constructor(private readonly context: Context) {}

  async list(workflowId: string): Promise<ColumnView[]> {
    return columnViews((await this.context.chain(workflowId)).workflow.columns);
  }

  /** A name that the sheet has already takes the new type and description. It stays unique unless told otherwise. */
  async add(workflowId: string, sent: ColumnRequest[], onRepeats?: OnRepeats): Promise<ColumnView[]> {
    if (sent.some((one) => one.unique && one.remove_repeats)) onRepeats = removingRepeats(this.context, workflowId);
    const { workflow: before } = await this.context.chain(workflowId);
    const name = merged(before.columns, sent).find(({ unique }) => unique)?.name;
    const isAsked = name !== undefined && sent.some(({ unique }) => unique);
    const index = isAsked && (await buildIndex(this.context, workflowId, name, onRepeats));
    return this.context.edit(workflowId, ({ workflow }) => {
      workflow.columns = merged(workflow.columns, sent);
      if (index) indexIn(workflow, index, name).isReady = true;
      return edited(workflow);
    });
  }

  remove(workflowId: string, name: string): Promise<ColumnView[]> {
    return this.context.edit(workflowId, ({ workflow }) => {
      const index = workflow.columns.findIndex((column) => slug(column.name) === slug(name));
      if (index < 0) throw new RowgateError('not_found', `This sheet has no input ${show(name)}.`);
      workflow.columns.splice(index, 1);
      return edited(workflow);
    });
  }
}

export function edited(workflow: Workflow): Edit<ColumnView[]> {
  const unique = workflow.columns.find((column) => column.unique);
  const effects = dropIndexes(workflow, (index) => index.isReady === true && index.slug !== slug(unique?.name ?? ''));
  return { result: columnViews(workflow.columns), effects };
}

export function merged(stored: Column[], sent: ColumnRequest[]): Column[] {
  const columns = new Map(stored.map((column) => [slug(column.name), column]));
  const problems: Problem[] = [];
  for (const { unique, remove_repeats, ...column } of sent) {
    if (remove_repeats && !unique) problems.push(invalidValue('unique', 'true beside remove_repeats', unique));
    const name = column.name.trim();
    const twin = columns.get(slug(name));
    if (slug(name) === '') problems.push(invalidValue('name', 'text with a letter or a digit in it', name));
    else if (twin && twin.name !== name) {
      const rule = `unlike ${show(twin.name)}, as both would be {{input.${slug(name)}}}`;
      problems.push(invalidValue('name', rule, name));
    } else columns.set(slug(name), { ...column, name, ...((unique ?? twin?.unique) && { unique: true }) });
  }
  if (columns.size > MAX_COLUMNS) problems.push(invalidValue('inputs', `at most ${MAX_COLUMNS}`, columns.size));
  const uniqueNames = [...columns.values()].filter(({ unique }) => unique).map(({ name }) => name);
  if (uniqueNames.length > 1) problems.push(invalidValue('unique', 'true for one input at most', uniqueNames));
  refuseIfAny(problems);
  return [...columns.values()];
}
