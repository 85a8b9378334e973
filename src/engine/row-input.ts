/** Checks a row that a user sent against the sheet's inputs. */
import { invalidValue, show, type Problem } from '../plugin/errors';
import { hasRoundedNumber, ROUNDED_RULE } from '../plugin/long-numbers';
import {
  isNestedDeeperThan,
  isRecord,
  MAX_NESTING,
  MAX_ROW_BYTES,
  toBoolean,
  toNumber,
  toText,
  type Values,
} from '../plugin/values';
import type { Chain } from './chain';
import type { Column } from './views';

const MAX_PROBLEMS = 20;

export const TYPES: Record<Column['type'], { rule: string; fits(value: unknown): boolean }> = {
  string: { rule: 'text', fits: (value) => typeof value !== 'object' },
  url: {
    rule: 'a URL or a domain name',
    fits: (value) => typeof value === 'string' && (isWebUrl(value.trim()) || isDomain(value.trim())),
  },
  email: {
    rule: 'an email address',
    fits: (value) => typeof value === 'string' && /^[^\s@]+@[^\s@]+$/.test(value.trim()),
  },
  number: { rule: 'a number', fits: (value) => toNumber(toText(value)) !== undefined },
  boolean: { rule: 'true or false', fits: (value) => toBoolean(toText(value)) !== undefined },
  json: { rule: 'JSON', fits: () => true },
};

const isWebUrl = (text: string) => text.includes('://') && URL.canParse(text);
const isDomain = (text: string) => /^[^\s/.]+\.\S+$/.test(text) && URL.canParse(`https://${text}`);

/** `flaw` ends a sentence about a row that is past a limit. */
export function measureRow(row: unknown): { bytes: number; flaw?: string } {
  if (isNestedDeeperThan(row, MAX_NESTING)) return { bytes: 0, flaw: `is nested more than ${MAX_NESTING} levels deep` };
  const bytes = Buffer.byteLength(JSON.stringify(row));
  return {
    bytes,
    flaw: bytes > MAX_ROW_BYTES ? `is ${bytes} bytes of JSON; a row may have ${MAX_ROW_BYTES}` : undefined,
  };
}

/** Gives the values by slug, as typed. A key matches its input in any letter case and spacing. */
export function readRow(chain: Chain, row: unknown): { inputs: Values; errors: Problem[] } {
  if (!isRecord(row)) return { inputs: {}, errors: [invalidValue('row', 'an object of inputs and values', row)] };
  const inputs: Values = {};
  const errors: Problem[] = [];
  for (const [field, value] of Object.entries(row)) {
    if (errors.length >= MAX_PROBLEMS) break;
    const column = chain.column(field);
    if (!column) {
      errors.push({ field, code: 'unknown_field', message: `${show(field)} is not an input of this sheet.` });
    } else if (Object.hasOwn(inputs, column.slug)) {
      errors.push(invalidValue(field, `given once, but another key also means ${show(column.name)}`, value));
    } else if (hasRoundedNumber(value)) {
      errors.push(invalidValue(field, ROUNDED_RULE, value));
    } else if (value !== null && value !== '' && !TYPES[column.type].fits(value)) {
      errors.push(invalidValue(field, TYPES[column.type].rule, value));
    } else inputs[column.slug] = value;
  }
  return { inputs, errors };
}
