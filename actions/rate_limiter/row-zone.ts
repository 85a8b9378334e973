/** `row_timezone`: the zone in which a row's sending days, hours and dates are read. */
import { canonicalZone } from '../../src/gate/calendar/sending-period';
import { invalidValue, refusal } from '../../src/plugin/errors';
import { keyKind, type InputKind } from '../../src/plugin/inputs';
import { expandPath, resolveText, type Lookup } from '../../src/plugin/references';

export const ZONE_RULE = 'an IANA time zone name such as Europe/London';
const RULE = `a reference such as {{input.timezone}}, or ${ZONE_RULE}`;

export const rowZoneKind: InputKind = {
  ...keyKind,
  rule: RULE,
  check: (field, text) =>
    keyKind.references!(text).length > 0 || canonicalZone(text as string) ? [] : [invalidValue(field, RULE, text)],
};

/** Undefined for a row that has no zone of its own. Throws if it names one that does not exist. */
export function rowZone(template: string | undefined, lookup: Lookup): string | undefined {
  const name = template && resolveText(expandPath(template), lookup).trim();
  if (!name) return undefined;
  const zone = canonicalZone(name);
  if (!zone) throw refusal([invalidValue('row_timezone', ZONE_RULE, name)]);
  return zone;
}
