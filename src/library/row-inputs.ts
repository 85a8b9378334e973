/** The inputs of `rate_limiter` that read a row. In the library, they read the submitted row's `data`. */
import { rateLimiter, type Inputs } from '../../actions/rate_limiter/action';
import { rowZone } from '../../actions/rate_limiter/row-zone';
import { resolveCost } from '../gate/shared/cost';
import type { Cost } from '../plugin/action';
import { isExcluded } from '../plugin/conditions';
import { MAX_PROBLEMS, RowgateError, show, type Problem } from '../plugin/errors';
import { lookupIn, readPath, type Lookup } from '../plugin/references';
import { rowKey } from '../plugin/row-key';
import { slug } from '../plugin/slug';
import { isRecord, type Values } from '../plugin/values';
import { inSlices } from '../timing/heavy-work';

/** A row as the gate takes it. `data` is JSON, or empty. */
export interface Row {
  rowId: string;
  data: string;
  lane?: string;
  cost?: Cost;
  zone?: string;
  isExcluded?: boolean;
}

/** The library has no steps and no secrets, so a reference to anything but the row could never have a value. */
export function foreignReferences(inputs: Values): Problem[] {
  return Object.entries(inputs).flatMap(([field, value]) =>
    (rateLimiter.inputs[field]?.references?.(value) ?? [])
      .filter(({ source, path }) => source !== 'input' || !path[0])
      .slice(0, MAX_PROBLEMS)
      .map(({ text }) => ({
        field,
        code: 'unresolved_reference',
        message: `${field} refers to ${show(text)}, but the library reads only a row's data, as {{input.name}} or .name.`,
      })),
  );
}

export const readsRows = ({ key, exclude, cost, row_timezone }: Inputs): boolean =>
  (key ?? exclude ?? cost ?? row_timezone) !== undefined;

/** Fills in what the row does not state itself. Gives the problems of a row that cannot be read. */
export async function applyInputs(row: Row, inputs: Inputs): Promise<Row | Problem[]> {
  const lookup = lookupInData(row.data && JSON.parse(row.data));
  let field = 'key';
  try {
    row.lane ??= rowKey(inputs.key, lookup);
    field = 'exclude';
    row.isExcluded = await inSlices(isExcluded(inputs.exclude, lookup));
    if (row.isExcluded) return row;
    field = 'cost';
    if (inputs.shared_limit !== undefined) row.cost ??= resolveCost(inputs.cost ?? [], lookup);
    field = 'row_timezone';
    row.zone = rowZone(inputs.row_timezone, lookup);
    return row;
  } catch (error) {
    if (!(error instanceof RowgateError)) throw error;
    return error.errors ?? [{ field, code: error.code, message: error.message }];
  }
}

/** A name that `data` has exactly goes first. Otherwise it matches as a sheet's input does: `First Name` is `.first_name`. */
function lookupInData(data: unknown): Lookup {
  let bySlug: Lookup | undefined;
  return (reference) => {
    const exact = readPath(data, reference.path.join('.'));
    if (exact !== undefined || !isRecord(data) || Object.hasOwn(data, reference.path[0] ?? '')) return exact;
    bySlug ??= lookupIn({
      input: Object.fromEntries(Object.entries(data).map(([name, value]) => [slug(name), value])),
    });
    return bySlug(reference);
  };
}
