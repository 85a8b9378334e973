/**
 * Reads one sheet of an .xlsx file as the table that it would be in CSV. Libraries unpack the file, parse its XML and
 * read its number formats. Those that read whole workbooks round long numbers, or hide a cell's format or its error.
 */
import { show } from '../../plugin/errors';
import { isFilled, type CsvRecord } from '../csv-records';
import type { ReadOptions } from '../read-options';
import { readTable } from '../read-table';
import { RowsFileError, SheetChoiceError, type FileRow } from '../row-rules';
import type { Container } from '../signature';
import { findRecordsLayout, SAMPLE_RECORDS } from '../table-layout';
import { Archive, badWorkbook } from './archive';
import { CellTexts } from './cell-texts';
import { addressOf, sheetLines } from './sheet-lines';
import { openWorkbook, type SheetPart, type Workbook } from './workbook';

export async function* readWorkbook(
  bytes: AsyncIterable<Uint8Array>,
  container: Container,
  options: ReadOptions,
): AsyncGenerator<FileRow[]> {
  const workbook = await openWorkbook(await Archive.open(bytes, container));
  const rest = sheetRecords(workbook, await chooseSheet(workbook, options), options);
  try {
    let head: CsvRecord[] = [];
    while (head.length < SAMPLE_RECORDS) {
      const next = await rest.next();
      if (next.done) break;
      head = head.concat(next.value);
    }
    // A spreadsheet gives every line of a CSV file the same number of fields, and the table's rules expect that.
    const sample = head.slice(0, SAMPLE_RECORDS);
    const width = Math.max(...sample.map(({ fields }) => fields.length));
    const padded = (record: CsvRecord) => {
      while (record.fields.length < width) record.fields.push('');
      return record;
    };
    const layout = findRecordsLayout(sample.map(padded))!;
    const checked = (records: CsvRecord[]) => records.map((record) => padded(underHeader(record, layout.header)));
    const batches = (async function* () {
      yield checked(head.splice(0));
      for await (const records of rest) yield checked(records);
    })();
    yield* readTable(batches, layout, options);
  } finally {
    await rest.return(undefined);
  }
}

function underHeader(record: CsvRecord, header: CsvRecord): CsvRecord {
  const { line, fields } = record;
  const last = fields.findLastIndex(isFilled);
  if (line > header.line && last > header.fields.findLastIndex(isFilled)) {
    throw new RowsFileError(
      line,
      `cell ${addressOf(last, line)} holds ${show(fields[last])}, but its column has no name. ` +
        `Name it in cell ${addressOf(last, header.line)}, or delete any lines above the real header.`,
    );
  }
  // Past the header there are only spaces now.
  if (line > header.line && fields.length > header.fields.length) fields.length = header.fields.length;
  return record;
}

/** A hidden sheet, such as one with the choices of a drop-down list, is read only if it is named. */
async function chooseSheet(workbook: Workbook, { sheet: wanted, onSheets }: ReadOptions): Promise<SheetPart> {
  const named = workbook.sheets.find(({ name }) => name.trim().toLowerCase() === wanted?.trim().toLowerCase());
  const withRows: SheetPart[] = [];
  for (const sheet of workbook.sheets) {
    if ((!sheet.isHidden || sheet === named) && (await hasRows(workbook, sheet))) withRows.push(sheet);
  }
  const names = withRows.map(({ name }) => name);
  const chosen = withRows.find((sheet) => (wanted === undefined ? withRows.length === 1 : sheet === named));
  onSheets?.(names, chosen?.name);
  if (chosen) return chosen;

  if (names.length === 0)
    throw badWorkbook('No visible sheet holds rows. One needs column names and at least one row.');
  if (wanted === undefined) throw new SheetChoiceError('Several sheets have rows.', names);
  throw new SheetChoiceError(
    named ? `The sheet ${show(wanted)} has no rows.` : `There is no sheet ${show(wanted)}.`,
    names,
  );
}

/** That takes two lines, since the first is the header. */
async function hasRows(workbook: Workbook, sheet: SheetPart): Promise<boolean> {
  let count = 0;
  for await (const lines of sheetLines(workbook, sheet)) if ((count += lines.length) >= 2) return true;
  return false;
}

async function* sheetRecords(
  workbook: Workbook,
  sheet: SheetPart,
  { onNotice }: ReadOptions,
): AsyncGenerator<CsvRecord[]> {
  const texts = new CellTexts(workbook);
  let firstHidden: number | undefined;
  let hiddenCount = 0;
  for await (const lines of sheetLines(workbook, sheet)) {
    yield lines.map(({ line, isHidden, cells }) => {
      if (isHidden && hiddenCount++ === 0) firstHidden = line;
      const fields = Array<string>(cells.at(-1)!.column + 1).fill('');
      for (const cell of cells) fields[cell.column] = texts.of(cell, line);
      return { line, fields };
    });
  }
  if (texts.notice) onNotice?.(texts.notice);
  if (firstHidden !== undefined) {
    const which = hiddenCount === 1 ? `Line ${firstHidden} is` : `Line ${firstHidden} and ${hiddenCount - 1} more are`;
    onNotice?.(`${which} hidden or filtered out in the sheet, but read like any other. Delete what must not be sent.`);
  }
}
