/** The types that a reference can ask for, as in `{{input.amount | number}}`. */
import { parseWith } from './long-numbers';
import { isNestedDeeperThan, MAX_NESTING, own, toText } from './values';

/** Makes a value from a number as JSON spells it. */
export type ReadNumber = (text: string) => unknown;

interface ReferenceType {
  /** Completes the sentence "<reference> must be …". */
  rule: string;
  /** Undefined if the value does not fit. */
  read(value: unknown, readNumber: ReadNumber): unknown;
}

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i;
const BOOLEANS = { true: true, yes: true, 1: true, false: false, no: false, 0: false };

export const REFERENCE_TYPES = {
  text: { rule: 'text', read: toText },
  number: {
    rule: 'a number such as 12 or -3.50',
    read(value, readNumber) {
      const [matched, sign, whole = '', fraction, exponent = ''] = DECIMAL.exec(toText(value).trim()) ?? [];
      if (!matched) return undefined;
      // JSON allows no "+5", "007", ".5" or "5.".
      const digits = `${whole.replace(/^0+/, '') || 0}${fraction ? `.${fraction}` : ''}`;
      return readNumber(`${sign === '-' ? '-' : ''}${digits}${exponent}`);
    },
  },
  boolean: {
    rule: 'true, false, yes, no, 1 or 0',
    read: (value) => own(BOOLEANS, toText(value).trim().toLowerCase()),
  },
  json: {
    rule: `JSON, nested at most ${MAX_NESTING} levels deep`,
    read(value, readNumber) {
      if (typeof value !== 'string') return value;
      try {
        return isNestedDeeperThan(JSON.parse(value), MAX_NESTING) ? undefined : parseWith(value, readNumber);
      } catch {
        return undefined;
      }
    },
  },
} satisfies Record<string, ReferenceType>;

export type TypeName = keyof typeof REFERENCE_TYPES;
