/** What the sheets of a workbook have in common: their list, the texts and the number formats. */
import { getFormatFromId } from 'numfmt';
import { badWorkbook, damaged, SAVE_AS, tooLarge, type Archive } from './archive';
import { GatheredText } from './gathered-text';
import { isOn, parse } from './xml';

/** These bound the memory that a small file of empty elements can take. Real workbooks stay far below them. */
const MAX_TEXTS = 20_000_000;
const MAX_LISTED = 100_000;

export interface SheetPart {
  name: string;
  path: string;
  isHidden: boolean;
}

export interface Workbook {
  archive: Archive;
  sheets: SheetPart[];
  /** A cell with text holds a place in this list. */
  texts: string[];
  /** The number format of each style, such as `yyyy-mm-dd`. */
  formats: string[];
  /** Days are counted from 1904, as older versions of Excel for the Mac did, and not from 1900. */
  isFrom1904: boolean;
  /** The program that wrote the workbook left its formulas for a spreadsheet to work out. */
  awaitsCalculation: boolean;
}

export async function openWorkbook(archive: Archive): Promise<Workbook> {
  const main = archive.has('_rels/.rels') ? pathOf(await linksOf(archive, ''), 'officeDocument') : undefined;
  if (!main?.endsWith('.xml')) throw notXlsx(archive, main);

  const links = await linksOf(archive, main);
  const workbook: Workbook = {
    archive,
    sheets: [],
    texts: [],
    formats: [],
    isFrom1904: false,
    awaitsCalculation: false,
  };
  await parse(archive, main, {
    open(name, attributes, parent) {
      if (parent === undefined && name !== 'workbook') throw notXlsx(archive, main);
      if (name === 'workbookPr' && parent === 'workbook') workbook.isFrom1904 = isOn(attributes.date1904);
      if (name === 'calcPr') workbook.awaitsCalculation = isOn(attributes.fullCalcOnLoad);
      if (name !== 'sheet' || parent !== 'sheets') return;
      const link = links.get(Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1]);
      if (!link) throw damaged('one of its sheets is missing');
      // Charts have no rows. A part that several sheets claim counts once, or it would be read again for each.
      if (link.type !== 'worksheet' || workbook.sheets.some(({ path }) => path === link.path)) return;
      const isHidden = (attributes.state ?? 'visible') !== 'visible';
      workbook.sheets.push({ name: attributes.name ?? '', path: link.path, isHidden });
    },
  });

  const [textsPath, stylesPath] = [pathOf(links, 'sharedStrings'), pathOf(links, 'styles')];
  // Some writers link to a list of texts that they do not write. A cell that needs it is refused.
  if (textsPath && archive.has(textsPath)) workbook.texts = await readTexts(archive, textsPath);
  if (stylesPath) workbook.formats = await readFormats(archive, stylesPath);
  return workbook;
}

function notXlsx(archive: Archive, main: string | undefined): Error {
  if (main?.endsWith('.bin')) return badWorkbook(`This is a binary .xlsb workbook. ${SAVE_AS}`);
  if (archive.has('content.xml')) return badWorkbook(`This is an OpenDocument file, such as .ods. ${SAVE_AS}`);
  return badWorkbook(
    'This is a zip archive, but not an .xlsx workbook. Unpack it or, if it is a spreadsheet, export it as .xlsx.',
  );
}

type Links = Map<string | undefined, { type: string; path: string }>;

const pathOf = (links: Links, type: string) => [...links.values()].find((link) => link.type === type)?.path;

/** The parts that a part refers to, by their ids. The archive itself has the path `''`. */
async function linksOf(archive: Archive, path: string): Promise<Links> {
  const links: Links = new Map();
  await parse(archive, path.replace(/[^/]*$/, '_rels/$&.rels'), {
    open(name, { Id, Type = '', Target = '' }) {
      if (name !== 'Relationship') return;
      if (links.size === MAX_LISTED) throw tooLarge(`${MAX_LISTED} links`);
      links.set(Id, { type: Type.slice(Type.lastIndexOf('/') + 1), path: resolve(Target, path) });
    },
  });
  return links;
}

function resolve(target: string, from: string): string {
  const folders = target.startsWith('/') ? [] : from.split('/').slice(0, -1);
  for (const step of target.split('/')) {
    if (step === '..') folders.pop();
    else if (step !== '' && step !== '.') folders.push(step);
  }
  return folders.join('/');
}

async function readTexts(archive: Archive, path: string): Promise<string[]> {
  const texts: string[] = [];
  const gathered = new GatheredText();
  await parse(archive, path, {
    open: (name, _, parent) => gathered.open(name, parent),
    text: (piece) => gathered.add(piece),
    close(name) {
      gathered.close();
      if (name === 'si' && texts.push(gathered.take()) > MAX_TEXTS) throw tooLarge(`${MAX_TEXTS} different texts`);
    },
  });
  return texts;
}

async function readFormats(archive: Archive, path: string): Promise<string[]> {
  const custom = new Map<number, string | undefined>();
  const ids: number[] = [];
  await parse(archive, path, {
    open(name, { numFmtId = '0', formatCode }, parent) {
      if (name === 'numFmt' && parent === 'numFmts') custom.set(Number(numFmtId), formatCode);
      if (name === 'xf' && parent === 'cellXfs') ids.push(Number(numFmtId));
      if (Math.max(ids.length, custom.size) > MAX_LISTED) throw tooLarge(`${MAX_LISTED} styles`);
    },
  });
  return ids.map((id) => custom.get(id) ?? getFormatFromId(id));
}
