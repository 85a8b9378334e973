import { invalidValue, refuseIfAny, RowgateError, show, type Problem } from '../plugin/errors';
import { slug } from '../plugin/slug';
import type { Context } from './context';
import type { Column, ColumnView } from './views';

export const MAX_COLUMNS = 500;
export const MAX_COLUMN_NAME_LENGTH = 200;

export function columnViews(columns: Column[]): ColumnView[] {
  return columns.map((column) => ({ ...column, reference: `{{input.${slug(column.name)}}}` }));
}

/** A sheet's inputs. Each method gives all of them, as they are afterwards. */
export class Columns {
  constructor(private readonly context: Context) {}

  async list(workflowId: string): Promise<ColumnView[]> {
    return columnViews((await this.context.chain(workflowId)).workflow.columns);
  }

  /** A name that the sheet has already takes the new type and description. */
  add(workflowId: string, sent: Column[]): Promise<ColumnView[]> {
    return this.context.edit(workflowId, ({ workflow }) => {
      const columns = new Map(workflow.columns.map((column) => [slug(column.name), column]));
      const problems: Problem[] = [];
      for (const column of sent) {
        const name = column.name.trim();
        const twin = columns.get(slug(name));
        if (slug(name) === '') problems.push(invalidValue('name', 'text with a letter or a digit in it', name));
        else if (twin && twin.name !== name) {
          const rule = `unlike ${show(twin.name)}, as both would be {{input.${slug(name)}}}`;
          problems.push(invalidValue('name', rule, name));
        } else columns.set(slug(name), { ...column, name });
      }
      if (columns.size > MAX_COLUMNS) problems.push(invalidValue('inputs', `at most ${MAX_COLUMNS}`, columns.size));
      refuseIfAny(problems);
      workflow.columns = [...columns.values()];
      return { result: columnViews(workflow.columns) };
    });
  }

  remove(workflowId: string, name: string): Promise<ColumnView[]> {
    return this.context.edit(workflowId, ({ workflow }) => {
      const index = workflow.columns.findIndex((column) => slug(column.name) === slug(name));
      if (index < 0) throw new RowgateError('not_found', `This sheet has no input ${show(name)}.`);
      workflow.columns.splice(index, 1);
      return { result: columnViews(workflow.columns) };
    });
  }
}
