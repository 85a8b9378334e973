import { show } from '../../plugin/errors';
import { RowsFileError } from '../row-rules';
import { damaged } from './archive';
import { dateKindOf, isoOfDays, shortIso, type DateKind } from './dates';
import { KEPT_DIGITS, plainNumber, withLeadingZeros } from './numbers';
import { addressOf, lacksResult, type StoredCell } from './sheet-lines';
import type { Workbook } from './workbook';
import { isOn } from './xml';

const ROUNDED_ID = new RegExp(`^\\d{${KEPT_DIGITS}}0+$`);
/** Excel's own limit on a format. */
const MAX_FORMAT_LENGTH = 255;

interface Style {
  dateKind: DateKind | undefined;
  pad: (plain: string) => string;
}

/** Gives each cell the text that it would have in a CSV file. */
export class CellTexts {
  /** About the first number that looks like an id whose end was lost when it was typed in. */
  notice: string | undefined;
  private readonly styles = new Map<string, Style>();

  constructor(private readonly workbook: Workbook) {}

  of(cell: StoredCell, line: number): string {
    const { type, value } = cell;
    // Some programs save 0 in place of each formula's result, and ask the spreadsheet to work them out when it opens.
    if (lacksResult(cell) || (cell.isFormula && value === '0' && this.workbook.awaitsCalculation)) {
      throw badCell(
        cell,
        line,
        'has a formula with no saved value. Recalculate the workbook in a spreadsheet, and save it.',
      );
    }
    switch (type) {
      case 'e':
        throw badCell(cell, line, `holds the error ${show(value)}. Mend it or empty it.`);
      case 'b':
        return isOn(value) ? 'TRUE' : 'FALSE';
      case 'd':
        return shortIso(value, this.styleOf(cell).dateKind);
      case 'n':
        return this.ofNumber(cell, line);
      default:
        return value;
    }
  }

  private ofNumber(cell: StoredCell, line: number): string {
    const plain = plainNumber(cell.value);
    if (plain === undefined) throw damaged(`cell ${addressOf(cell.column, line)} has ${show(cell.value)} for a number`);
    const { dateKind, pad } = this.styleOf(cell);
    if (dateKind) {
      const iso = isoOfDays(Number(plain), dateKind, this.workbook.isFrom1904);
      if (iso !== undefined) return iso;
      throw badCell(cell, line, `has the format of a date, but ${plain} is no date. Empty it, or change its format.`);
    }
    if (ROUNDED_ID.test(plain)) {
      this.notice ??=
        `Cell ${addressOf(cell.column, line)} holds ${plain}, and a spreadsheet keeps only ${KEPT_DIGITS} digits of a ` +
        'number. If that column has ids, export them again from their source, and open the column as text.';
    }
    return pad(plain);
  }

  private styleOf({ style }: StoredCell): Style {
    const pattern = this.workbook.formats[style]?.slice(0, MAX_FORMAT_LENGTH) || 'General';
    let known = this.styles.get(pattern);
    if (!known) this.styles.set(pattern, (known = { dateKind: dateKindOf(pattern), pad: withLeadingZeros(pattern) }));
    return known;
  }
}

const badCell = ({ column }: StoredCell, line: number, problem: string): RowsFileError =>
  new RowsFileError(line, `cell ${addressOf(column, line)} ${problem}`);
