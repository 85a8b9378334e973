/** Reads the cells of a sheet as they are stored. */
import { isFilled } from '../csv-records';
import { damaged } from './archive';
import { GatheredText } from './gathered-text';
import type { SheetPart, Workbook } from './workbook';
import { isOn, parseInSteps } from './xml';

/** The widest sheet that spreadsheets save. */
const MAX_COLUMNS = 16_384;
const LETTERS = 26;
const A = 'A'.charCodeAt(0);

export interface StoredCell {
  /** Counted from 0. */
  column: number;
  /** `n` is a number, `b` true or false, `d` a date in ISO 8601 and `e` an error. Any other is text. */
  type: string;
  style: number;
  isFormula: boolean;
  value: string;
}

export interface SheetLine {
  line: number;
  isHidden: boolean;
  cells: StoredCell[];
}

/** Such as `C7`. */
export function addressOf(column: number, line: number): string {
  let letters = '';
  for (let rest = column; rest >= 0; rest = Math.floor(rest / LETTERS) - 1) {
    letters = String.fromCharCode(A + (rest % LETTERS)) + letters;
  }
  return `${letters}${line}`;
}

function columnOf(address: string): number {
  let count = 0;
  for (let at = 0; address.charCodeAt(at) >= A; at++) count = count * LETTERS + address.charCodeAt(at) - A + 1;
  return count - 1;
}

/** A formula that gives text may give none, but any other that has no value was never worked out. */
export const lacksResult = ({ isFormula, type, value }: StoredCell): boolean =>
  isFormula && type === 'n' && value === '';

/** Gives batches of the lines that hold something, without their empty cells. */
export async function* sheetLines({ archive, texts }: Workbook, { path }: SheetPart): AsyncGenerator<SheetLine[]> {
  const lines: SheetLine[] = [];
  const gathered = new GatheredText();
  let row: SheetLine = { line: 0, isHidden: false, cells: [] };
  let cell: StoredCell | undefined;
  let column = -1;

  function finishCell(stored: StoredCell): void {
    stored.value = gathered.take();
    if (stored.type === 's' && stored.value !== '') {
      const text = texts[Number(stored.value)];
      if (text === undefined) throw damaged(`the text of cell ${addressOf(column, row.line)} is missing`);
      stored.value = text;
    }
    if (stored.value !== '' || lacksResult(stored)) row.cells.push(stored);
  }

  const steps = parseInSteps(archive, path, {
    open(name, attributes, parent) {
      // A line or a cell that does not give its place follows the one before it.
      const { r: place } = attributes;
      if (name === 'row' && parent === 'sheetData') {
        const line = place === undefined ? row.line + 1 : Number(place);
        if (!(line > row.line)) throw damaged(`the lines after line ${row.line} are out of order`);
        row = { line, isHidden: isOn(attributes.hidden), cells: [] };
        column = -1;
      } else if (name === 'c' && parent === 'row') {
        const next = place === undefined ? column + 1 : columnOf(place);
        if (next <= column || next >= MAX_COLUMNS) throw damaged(`the cells of line ${row.line} are out of order`);
        column = next;
        cell = { column, type: attributes.t ?? 'n', style: Number(attributes.s ?? 0), isFormula: false, value: '' };
      } else if (cell) {
        cell.isFormula ||= name === 'f';
        gathered.open(name, parent);
      }
    },
    text: (piece) => gathered.add(piece),
    close(name) {
      gathered.close();
      if (name === 'c' && cell) {
        finishCell(cell);
        cell = undefined;
      } else if (name === 'row' && row.cells.some((one) => isFilled(one.value) || lacksResult(one))) {
        lines.push(row);
        row = { ...row, cells: [] };
      }
    },
  });
  try {
    while (!(await steps.next()).done) yield lines.splice(0);
  } finally {
    await steps.return(undefined);
  }
}
