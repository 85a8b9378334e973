import { show } from '../plugin/errors';
import type { FileRow } from './row-rules';

const WITH_EXPONENT = /^(\d)(?:[.,](\d{1,16}))?E\+(\d\d)$/i;
/** Spreadsheets write numbers of twelve digits or more so. */
const LEAST_EXPONENT = 11;
const COLUMNS_NAMED = 10;

function hasLostDigits(value: unknown): boolean {
  const match = typeof value === 'string' && WITH_EXPONENT.exec(value);
  if (!match) return false;
  const [, , decimals = '', exponent] = match;
  return Number(exponent) >= LEAST_EXPONENT && decimals.length < Number(exponent);
}

/** Finds long ids that a spreadsheet has turned into `8.94412E+19`. They could be measures, so they are not refused. */
export class RoundedIds {
  private readonly columns = new Set<string>();
  private first?: { line: number; value: unknown };

  look({ line, values }: FileRow): void {
    for (const name in values) {
      const value = values[name];
      if (!hasLostDigits(value)) continue;
      this.columns.add(name);
      this.first ??= { line, value };
    }
  }

  notice(): string | undefined {
    if (!this.first) return undefined;
    const { size } = this.columns;
    const names = [...this.columns].slice(0, COLUMNS_NAMED).map(show).join(', ');
    const more = size > COLUMNS_NAMED ? ` and ${size - COLUMNS_NAMED} more` : '';
    return (
      `The ${size === 1 ? `column ${names} has` : `columns ${names}${more} have`} values such as ` +
      `${show(this.first.value)} (line ${this.first.line}). If those are ids, a spreadsheet has cut off their last ` +
      'digits. Export them again from their source, and open the column as text.'
    );
  }
}
