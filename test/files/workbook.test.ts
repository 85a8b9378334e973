import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { readRows, SheetChoiceError } from '../../src/files/read-rows';
import { workbookOf, workbookParts, zipOf, type Cell } from '../support/workbook';
import { outcomeOf, read, valuesOf } from './read';

const FROM_1904 = '<workbookPr date1904="1"/>';
const SHEET = 'xl/sheet0.xml';
const PEOPLE = [
  ['name', 'city'],
  ['Zoë', 'Rome'],
];

const partsOf = (rows: Cell[][], settings?: string) => workbookParts([{ name: 'One', rows }], settings);
const bookOf = (rows: Cell[][], settings?: string) => zipOf(partsOf(rows, settings));
const withCell = (cell: Cell, settings?: string) => bookOf([PEOPLE[0]!, ['Ada', cell]], settings);
const textOf = async (cell: Cell, settings?: string) => (await valuesOf(await withCell(cell, settings)))[0]!.city;

const expectRefusal = (file: Buffer | string, message: RegExp, options = {}) =>
  expect(outcomeOf(file, options)).rejects.toMatchObject({
    code: 'invalid_file',
    message: expect.stringMatching(message),
  });

describe('a cell', () => {
  test.each([
    ['0', 0, '0'],
    ['5.0', 0, '5'],
    ['-19.989999999999998', 0, '-19.99'],
    ['0.30000000000000004', '0.00', '0.30000000000000004'],
    ['9007199254740993', 0, '9007199254740993'],
    ['12345678901234567890', 0, '12345678901234567890'],
    ['0.12345678901234567890123', 0, '0.12345678901234567890123'],
    ['4.47700900123E+11', 11, '447700900123'],
    ['9.9999999999999995E-8', 0, '0.0000001'],
    ['8.94412345678901E+019', 0, '8.94412345678901E+19'],
    ['1234.5', '"$"#,##0.00', '1234.5'],
    ['0.125', 9, '0.125'],
    ['3', '0 "days"', '3'],
    ['3', '0.0,,"M"', '3'],
    ['3', '[Red][[0', '3'],
    ['1234', '00000', '01234'],
    ['0', '00000', '00000'],
    ['1234567', '00000', '1234567'],
    ['-12.345', '000.0', '-012.345'],
    ['12345678', '000\\-00\\-0000', '012-34-5678'],
    ['12345678', '[<=99999]00000;00000\\-0000', '01234-5678'],
    ['612345678', '0#" "##" "##" "##" "##', '06 12 34 56 78'],
    ['7700900123', '"0"0', '07700900123'],
    ['42', '"INV-"0000', 'INV-0042'],
    ['9007199254740993', '000000000000000000', '009007199254740993'],
    ['46053', 14, '2026-01-31'],
    ['46053', 31, '2026-01-31'],
    ['46053', '[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy', '2026-01-31'],
    ['46053', 22, '2026-01-31T00:00:00'],
    ['46053.3958333333', 'DD/MM/YYYY HH:MM', '2026-01-31T09:30:00'],
    ['46053.5', 14, '2026-01-31T12:00:00'],
    ['46053.500001423614', 22, '2026-01-31T12:00:00.123'],
    ['46053.9999999999', 14, '2026-02-01'],
    ['1', 14, '1900-01-01'],
    ['59', 14, '1900-02-28'],
    ['61', 14, '1900-03-01'],
    ['-1', 14, '1899-12-29'],
    ['2958465', 14, '9999-12-31'],
    ['0', 20, '00:00:00'],
    ['0.39583333333333331', 18, '09:30:00'],
    ['1.5', 46, '36:00:00'],
  ])('that stores %s in the format %j gives %s', async (stored, format, expected) => {
    expect(await textOf({ stored, format })).toBe(expected);
  });

  test('counts its days from 1904 if the workbook says so', async () => {
    expect(await textOf({ stored: '44591', format: 14 }, FROM_1904)).toBe('2026-01-31');
    expect(await textOf({ stored: '0', format: 14 }, FROM_1904)).toBe('1904-01-01');
    expect(await textOf({ stored: '0.5', format: 20 }, FROM_1904)).toBe('12:00:00');
  });

  test.each<[string, Cell, string]>([
    ['text that looks like a number', ' 0012 ', ' 0012 '],
    ['text in the format of a date', { type: 'inlineStr', format: 14, xml: '<is><t>46053</t></is>' }, '46053'],
    [
      'styled text',
      { type: 'inlineStr', xml: '<is>\n<r><t>東</t></r> <r><t>京</t></r><rPh><t>とう</t></rPh></is>' },
      '東京',
    ],
    ['escapes', 'a_x000D_b _x005F_x000D_', 'a\rb _x000D_'],
    ['XML spellings', { type: 'str', stored: '&amp;lt;&#x1F600;<![CDATA[<b>]]>\r\nx' }, '&lt;😀<b>\nx'],
    ['true', { type: 'b', stored: '1' }, 'TRUE'],
    ['false', { type: 'b', stored: '0' }, 'FALSE'],
    ['a date stored as text', { type: 'd', format: 14, stored: '2026-01-31T00:00:00.000' }, '2026-01-31'],
    ['a formula', { xml: '<f>1+2</f><v>3</v>' }, '3'],
    ['a formula that gives 0', { xml: '<f>1-1</f><v>0</v>' }, '0'],
    ['a formula that gives no text', { type: 'str', xml: '<f>""</f><v></v>' }, ''],
    ['only a style', { format: 14, xml: '' }, ''],
  ])('with %s', async (_, cell, expected) => {
    expect(await textOf(cell)).toBe(expected);
  });

  test.each<[string, Cell, RegExp, string?]>([
    ['an error', { type: 'e', xml: '<f>NA()</f><v>#N/A</v>' }, /^Line 2: cell B2 holds the error "#N\/A"/],
    ['a formula with no value', { xml: '<f>1+2</f><v/>' }, /cell B2 .*no saved value/],
    [
      'a stand-in for a value',
      { xml: '<f>1+2</f><v>0</v>' },
      /cell B2 .*no saved value/,
      '<calcPr fullCalcOnLoad="1"/>',
    ],
    ['29 February 1900', { stored: '60', format: 14 }, /cell B2 .*60 is no date/],
    ['day 0', { stored: '0', format: 14 }, /cell B2 .*0 is no date/],
    ['a phone number as a date', { stored: '15550100001', format: 14 }, /cell B2 .*is no date/],
    ['a text that is missing', { type: 's', stored: '99' }, /damaged.*cell B2/],
    ['a number that is none', { stored: 'NaN' }, /damaged.*cell B2/],
    ['too much text', 'x'.repeat(300_000), /^Line 2: .*256 KiB/],
  ])('with %s is refused by its place', async (_, cell, message, settings = '') => {
    await expectRefusal(await withCell(cell, settings), message);
  });

  test.each(['4111111111111110', '8.94412345678901E+19', '1.2345678901234567E+19'])(
    'with %s gets a notice, since an id may have lost its end',
    async (stored) => {
      expect((await outcomeOf(await withCell({ stored }))).notices).toEqual([expect.stringMatching(/ids, /)]);
    },
  );
});

describe('a sheet', () => {
  test('gives the rows, notices or refusal that the same table gives as CSV', async () => {
    const text = fc.constantFrom('', '', ' ', 'Ada', 'Total', '007', 'a@x.test', '<é&"😀>', "'=1", '$', '2026-01-31');
    const line = fc.tuple(text, text, text);
    const settled = (file: Buffer | string) =>
      outcomeOf(file).catch((error: Error) => /^Line \d+/.exec(error.message)![0]);
    await fc.assert(
      fc.asyncProperty(fc.boolean(), fc.array(line, { maxLength: 4 }), async (hasTitle, lines) => {
        const table = [...(hasTitle ? [['Leads', '', '']] : []), ['one', '', 'three'], ['a', '1', 'c'], ...lines];
        expect(await settled(await bookOf(table))).toEqual(await settled(stringify(table)));
      }),
      { seed: 5, numRuns: 60 },
    );
  });

  test('numbers its rows as the spreadsheet does, however its bytes arrive', async () => {
    const file = await bookOf([['Leads'], [], [null, 'name', 'age'], [null, 'Ada', 36], [], [null, 'Bo', 41]]);
    expect(await read(file, 'leads.csv', 1, { encoding: 'utf-16le' })).toEqual([
      { line: 4, values: { name: 'Ada', age: '36' } },
      { line: 6, values: { name: 'Bo', age: '41' } },
    ]);
  });

  test('that is unpacked in many pieces loses no letter', async () => {
    const rows = Array.from({ length: 5000 }, (_, index) => [`${'李😀'.repeat(index % 40)}x`, `n${index}`]);
    expect(await valuesOf(await bookOf([['a', 'b'], ...rows]))).toEqual(rows.map(([a, b]) => ({ a, b })));
  });

  test('may have prefixes, and no addresses', async () => {
    const parts = partsOf(PEOPLE);
    parts[SHEET] = parts[SHEET]!.replace(/<(\/?)/g, '<$1x:').replace(/ r="\w+"/g, '');
    expect(await valuesOf(await zipOf(parts))).toEqual([{ name: 'Zoë', city: 'Rome' }]);
  });

  test('gives its hidden rows too, and says so', async () => {
    const file = await workbookOf({ name: 'One', rows: [...PEOPLE, ['Bo', 'Oslo']], hiddenLines: [3] });
    const { values, notices } = await outcomeOf(file);
    expect(values).toHaveLength(2);
    expect(notices).toEqual([expect.stringMatching(/^Line 3 is hidden/)]);
  });

  test('is refused for a note under its table', async () => {
    await expectRefusal(await bookOf([...PEOPLE, [], ['Source: CRM']]), /^Line 4: .*note/);
  });

  test('is refused for a value in a column with no name', async () => {
    await expectRefusal(await bookOf([...PEOPLE, ['Bo', 'Oslo', null, 'call']]), /^Line 3: cell D3 .*"call".*cell D1/);
  });
});

describe('the sheet to read', () => {
  const sheets = [
    { name: 'Notes', rows: [['Ask before you edit']] },
    { name: 'Lists', rows: [['kind'], ['new']], isHidden: true },
    { name: 'R&D', rows: PEOPLE },
  ];
  const broken = { name: 'Broken', rows: [['a'], [{ type: 'e', stored: '#REF!' }]] };

  test('is the only visible one with rows', async () => {
    const onSheets = jest.fn();
    expect((await outcomeOf(await workbookOf(...sheets), { onSheets })).values).toEqual([
      { name: 'Zoë', city: 'Rome' },
    ]);
    expect(onSheets.mock.calls).toEqual([[['R&D'], 'R&D']]);
  });

  test('is the one that is named, whatever the others hold', async () => {
    const file = await workbookOf(broken, ...sheets);
    expect((await outcomeOf(file, { sheet: 'r&d' })).values).toEqual([{ name: 'Zoë', city: 'Rome' }]);
    expect((await outcomeOf(file, { sheet: 'Lists' })).values).toEqual([{ kind: 'new' }]);
  });

  test('is never guessed', async () => {
    const file = await workbookOf(broken, ...sheets);
    await expect(outcomeOf(file)).rejects.toBeInstanceOf(SheetChoiceError);
    await expectRefusal(file, /^Several sheets have rows.*--sheet: "Broken", "R&D"\.$/);
    await expectRefusal(file, /^There is no sheet "Leads".*"R&D"/, { sheet: 'Leads' });
    await expectRefusal(file, /^The sheet "Notes" has no rows/, { sheet: 'Notes' });
    await expectRefusal(await workbookOf(sheets[0]!), /^No visible sheet holds rows/);
    await expectRefusal('a,b\n1,2\n', /not an .xlsx workbook/, { sheet: 'Leads' });
  });
});

describe('a file that cannot be read is refused with the cause', () => {
  const compound = (stream: string) =>
    Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.alloc(504), Buffer.from(stream, 'utf16le')]);
  const edited = (path: string, edit: (xml: string) => string) => {
    const parts = partsOf(PEOPLE);
    return zipOf({ ...parts, [path]: edit(parts[path]!) });
  };
  /** Changes the size that the archive's list states for the sheet. */
  async function stating(bytes: number): Promise<Buffer> {
    const file = await bookOf(PEOPLE);
    file.writeUInt32LE(bytes, file.lastIndexOf(SHEET) - 22);
    return file;
  }
  async function withChangedDigit(): Promise<Buffer> {
    const file = await zipOf(partsOf([['amount'], [1234]]), 0);
    file.write('9', file.indexOf('<v>1234') + 3);
    return file;
  }

  test.each<[string, () => Buffer | string | Promise<Buffer>, RegExp]>([
    ['.xls', () => compound('Workbook'), /old \.xls workbook.*save it as \.xlsx/],
    ['a password', () => compound('EncryptedPackage'), /encrypted.*no password/],
    ['.ods', () => zipOf({ 'content.xml': '<a/>' }), /OpenDocument/],
    ['.xlsb', () => edited('_rels/.rels', (xml) => xml.replace('.xml"', '.bin"')), /\.xlsb/],
    ['a document', () => edited('xl/workbook.xml', () => '<w:document/>'), /not an \.xlsx workbook/],
    ['a zipped CSV file', () => zipOf({ 'rows.csv': 'a\n1\n' }), /zip archive.*Unpack/],
    ['a web page', () => '<html><table><tr><td>a, b</td></tr></table></html>', /web page/],
    ['half a download', async () => (await bookOf(PEOPLE)).subarray(0, 900), /damaged: its end is missing/],
    ['a changed byte', withChangedDigit, /damaged.*cannot be unpacked/],
    ['a sheet cut short', () => edited(SHEET, (xml) => xml.replace(/<\/sheetData>.*/, '')), /damaged.*not complete/],
    ['a line twice', () => edited(SHEET, (xml) => xml.replace('<row r="2"', '<row r="1"')), /damaged.*out of order/],
    ['a cell far outside', () => edited(SHEET, (xml) => xml.replace('B2', 'ZZZZZZ2')), /damaged.*line 2/],
    ['endless nesting', () => edited(SHEET, () => '<a>'.repeat(1000)), /damaged.*nested/],
    ['over 500 MB unpacked', () => stating(500 * 2 ** 20), /limit of 500 MB when unpacked.*CSV/],
    ['a part that is larger than it states', () => stating(10), /damaged.*cannot be unpacked/],
  ])('%s', async (_, make, message) => {
    await expectRefusal(await make(), message);
  });

  test('reading stops at 50 MB', async () => {
    let megabytes = 0;
    async function* endless() {
      yield Buffer.from('PK\x03\x04');
      for (const chunk = Buffer.alloc(2 ** 20); ++megabytes;) yield chunk;
    }
    await expect(readRows(endless(), 'rows.xlsx')[Symbol.asyncIterator]().next()).rejects.toThrow(/limit of 50 MB/);
    expect(megabytes).toBe(50);
  });
});
