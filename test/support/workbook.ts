/** Writes .xlsx files for tests, cell by cell as a spreadsheet stores them. */
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js/index-native.js';

const MAIN = 'http://schemas.openxmlformats.org/spreadsheetml/2006/main';
const LINKS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';

/** A format is a pattern, or the number of a built-in one. `xml` is the cell's whole content. */
export type Cell = string | number | null | { stored?: string; type?: string; format?: string | number; xml?: string };

export interface Sheet {
  name: string;
  rows: Cell[][];
  isHidden?: boolean;
  hiddenLines?: number[];
}

const escaped = (text: string) => text.replace(/[&<>"\r]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function placeIn<T>(places: Map<T, number>, value: T): number {
  if (!places.has(value)) places.set(value, places.size);
  return places.get(value)!;
}

function links(targets: [type: string, path: string][]): string {
  const all = targets.map(([type, path], id) => `<Relationship Id="r${id}" Type="${LINKS}/${type}" Target="${path}"/>`);
  return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">${all.join('')}</Relationships>`;
}

/** The files in a workbook, by path. `settings` is XML for the workbook's own part. */
export function workbookParts(sheets: Sheet[], settings = ''): Record<string, string> {
  const placesOfTexts = new Map<string, number>();
  const placesOfFormats = new Map<string | number, number>([[0, 0]]);

  function cellXml(cell: Cell, address: string): string {
    if (cell === null) return '';
    if (typeof cell === 'string') return `<c r="${address}" t="s"><v>${placeIn(placesOfTexts, cell)}</v></c>`;
    if (typeof cell === 'number') return `<c r="${address}"><v>${cell}</v></c>`;
    const { stored, type = 'n', format = 0, xml = `<v>${stored}</v>` } = cell;
    return `<c r="${address}" t="${type}" s="${placeIn(placesOfFormats, format)}">${xml}</c>`;
  }
  const sheetParts = sheets.map(({ rows, hiddenLines = [] }, index): [string, string] => {
    const lines = rows.map((cells, at) => {
      const xml = cells.map((cell, column) => cellXml(cell, `${String.fromCharCode(65 + column)}${at + 1}`));
      return `<row r="${at + 1}"${hiddenLines.includes(at + 1) ? ' hidden="1"' : ''}>${xml.join('')}</row>`;
    });
    return [`xl/sheet${index}.xml`, `<worksheet xmlns="${MAIN}"><sheetData>${lines.join('')}</sheetData></worksheet>`];
  });

  const [texts, formats] = [[...placesOfTexts.keys()], [...placesOfFormats.keys()]];
  const listed = sheets.map(
    ({ name, isHidden }, id) => `<sheet name="${escaped(name)}" r:id="r${id}"${isHidden ? ' state="hidden"' : ''}/>`,
  );
  const idOf = (format: string | number, index: number) => (typeof format === 'number' ? format : 164 + index);
  const patterns = formats.map((format, index) =>
    typeof format === 'number' ? '' : `<numFmt numFmtId="${idOf(format, index)}" formatCode="${escaped(format)}"/>`,
  );
  const styles = formats.map((format, index) => `<xf numFmtId="${idOf(format, index)}"/>`);
  return {
    '_rels/.rels': links([['officeDocument', 'xl/workbook.xml']]),
    'xl/workbook.xml': `<workbook xmlns="${MAIN}" xmlns:r="${LINKS}">${settings}<sheets>${listed.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': links([
      ...sheets.map((_, index): [string, string] => ['worksheet', `sheet${index}.xml`]),
      ['sharedStrings', '/xl/sharedStrings.xml'],
      ['styles', 'styles.xml'],
    ]),
    ...Object.fromEntries(sheetParts),
    'xl/sharedStrings.xml': `<sst xmlns="${MAIN}">${texts.map((text) => `<si><t>${escaped(text)}</t></si>`).join('')}</sst>`,
    'xl/styles.xml': `<styleSheet xmlns="${MAIN}"><numFmts>${patterns.join('')}</numFmts><cellXfs>${styles.join('')}</cellXfs></styleSheet>`,
  };
}

/** At level 0 nothing is packed, so a test can find and change a part's bytes. */
export async function zipOf(parts: Record<string, string>, level?: number): Promise<Buffer> {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, level });
  for (const [path, text] of Object.entries(parts)) await zip.add(path, new Uint8ArrayReader(Buffer.from(text)));
  return Buffer.from(await zip.close());
}

export const workbookOf = (...sheets: Sheet[]): Promise<Buffer> => zipOf(workbookParts(sheets));
