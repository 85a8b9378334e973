import { refuseIfAny } from './errors';
import { expandPath, resolveText, type Lookup } from './references';
import { checkName } from './values';

/** A row's value of a `key` input; `''` is the default lane or bucket. Throws if it is too long. */
export function rowKey(template: string | undefined, lookup: Lookup): string {
  const key = resolveText(expandPath(template ?? ''), lookup).toWellFormed();
  refuseIfAny(checkName('key', key, 0));
  return key;
}
