import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { readRows } from '../../src/files/read-rows';
import { outcomeOf, read, valuesOf } from './read';

const PEOPLE = [
  { name: 'Zoë', zip: '01234', note: 'a, b' },
  { name: '李', zip: '1,5', note: '' },
];
const CLEAN = 'name,zip,note\nZoë,01234,"a, b"\n李,"1,5",\n';
const SEMICOLONS = 'name;zip;note\nZoë;01234;a, b\n李;1,5;\n';
const LINES = PEOPLE.map((person) => JSON.stringify(person)).join('\n');

describe('a file as people save it gives the same rows as a clean one', () => {
  test.each([
    ['clean', CLEAN],
    ['a byte-order mark', `\uFEFF${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['mixed line ends', CLEAN.replace('\n', '\r\n')],
    ['no last line end', CLEAN.trimEnd()],
    ['semicolons', SEMICOLONS],
    ['tabs', SEMICOLONS.replaceAll(';', '\t'), 'rows.tsv'],
    ['tabs under the wrong name', SEMICOLONS.replaceAll(';', '\t')],
    ['bars', SEMICOLONS.replaceAll(';', '|')],
    ['a sep= line', `\uFEFFsep=;\r\n${SEMICOLONS}`],
    ['a sep= line with a rare separator', `sep=~\n${SEMICOLONS.replaceAll(';', '~')}`],
    ['a title', `Contacts\n${CLEAN}`],
    ['a title that a spreadsheet padded', `Contacts,,\nMarch 2026,,\n,,\n${CLEAN}`],
    ['a title with a comma, over semicolons', `Contacts, March\n${SEMICOLONS}`],
    ['a title with quotation marks', `"Hot" leads of "Acme"\n${CLEAN}`],
    ['a block of notes', `Report,Contacts\nExported,2026-03-01\n\n${CLEAN}`],
    ['a comment', `# exported on Monday, by hand\n${CLEAN}`],
    ['empty rows', `\n${CLEAN.replaceAll('\n', '\n\n,,\n  \n')}`],
    ['spaces in the header', CLEAN.replace('name,zip,note', ' name , zip\u00A0,note ')],
    ['a space after each comma', 'name, zip, note\nZoë, 01234, "a, b"\n李, "1,5", \n'],
    ['the same, but not before a quoted value', 'name, zip, note\nZoë, 01234,"a, b"\n李,"1,5",\n'],
    ['empty columns at the end', CLEAN.replaceAll('\n', ',,\n')],
    ['an empty column at the start', ',name,zip,note\n,Zoë,01234,"a, b"\n,李,"1,5",\n'],
    ['a spare separator after each row', 'name,zip,note\nZoë,01234,"a, b",\n李,"1,5",,\n'],
    ['a row that stops early', CLEAN.replace('"1,5",', '"1,5"')],
    ['a JSON list', JSON.stringify(PEOPLE), 'rows.json'],
    ['indented JSON with a byte-order mark', `\uFEFF${JSON.stringify(PEOPLE, null, 2)}\r\n`, 'ROWS.JSON'],
    ['JSON Lines with empty rows', `\n${LINES.replace('\n', '\r\n\r\n{}\r\n')}\n\n`, 'rows.jsonl'],
    ['a list inside an object', JSON.stringify({ records: PEOPLE }), 'rows.json'],
    [
      'a list deep in a reply, among other values',
      JSON.stringify(
        { ids: [1, [{ a: 1 }]], errors: [], data: { page: { no: 1 }, items: PEOPLE }, next: null },
        null,
        2,
      ),
    ],
    ['JSON Lines under another name', LINES, 'export.txt'],
    ['JSON keys in another letter case', LINES.replace('"name":"李"', '" NAME":"李"'), 'rows.jsonl'],
  ])('%s', async (_, content, fileName = 'rows.csv') => {
    expect(await valuesOf(content, fileName)).toEqual(PEOPLE);
    expect(await valuesOf(content, fileName, 1)).toEqual(PEOPLE);
  });
});

test.each([
  ['a,b\n 1 ,1e3\n', [{ a: ' 1 ', b: '1e3' }]],
  ['a,b\n5" disk,"Big" Joe\n', [{ a: '5" disk', b: '"Big" Joe' }]],
  ['a,b\n"""x"",\r\ny",\n', [{ a: '"x",\r\ny', b: '' }]],
  ['__proto__,b\n1,2\n', [JSON.parse('{"__proto__":"1","b":"2"}')]],
  [',name\n0,Ada\n', [{ 'Column 1': '0', name: 'Ada' }]],
  ['#,name\n1,Ada\n', [{ 'Column 1': '1', name: 'Ada' }]],
  ['name\n\nAda\nBo\n', [{ name: 'Ada' }, { name: 'Bo' }]],
  ['Leads\n\nemail\na@example.com\n', [{ email: 'a@example.com' }]],
  ['# Exported today\n# Source: CRM\nemail\na@example.com\n', [{ email: 'a@example.com' }]],
  ['sep=;\nName\nSmith, John\nDoe, Jane\n', [{ Name: 'Smith, John' }, { Name: 'Doe, Jane' }]],
  ['Sales report,,\n,,\nName,2024,2025\nAda,1,2\n', [{ Name: 'Ada', 2024: '1', 2025: '2' }]],
  ['Leads\n\nname,city\nAda,Rome\n', [{ name: 'Ada', city: 'Rome' }]],
  [
    'name,2026-01,18-24,company.id\nAda,1,2,acme.com\n',
    [{ name: 'Ada', '2026-01': '1', '18-24': '2', 'company.id': 'acme.com' }],
  ],
  ['name,1,2,3,4\nAda,5,5,5,5\n', [{ name: 'Ada', 1: '5', 2: '5', 3: '5', 4: '5' }]],
  [
    'Price $,Price €,Price,Tax %\n1,2,3,4\n',
    [{ 'Price $ (dollar)': '1', 'Price € (euro)': '2', Price: '3', 'Tax %': '4' }],
  ],
  ['{"Price $":1}\n{"Price €":2,"price $":3}', [{ 'Price $': 1 }, { 'Price € (euro)': 2, 'Price $': 3 }]],
  ['{"a":[]}\n{"a":[1]}', [{ a: [] }, { a: [1] }]],
  ['[{"a":[]}]', [{ a: [] }]],
  ['{"a":[[]]}', [{ a: [[]] }]],
  ["a,b\n'=1,'-2\n", [{ a: "'=1", b: "'-2" }]],
  ['email,name\na@example.com\n', [{ email: 'a@example.com', name: '' }]],
  [
    'a,b\n1,2\n\nAda,\nBo,3\n',
    [
      { a: '1', b: '2' },
      { a: 'Ada', b: '' },
      { a: 'Bo', b: '3' },
    ],
  ],
  [
    'a,b\n\n1,2\n\nAda,\n',
    [
      { a: '1', b: '2' },
      { a: 'Ada', b: '' },
    ],
  ],
  [
    'a,b\n1,"x\ny"\nAda,\n',
    [
      { a: '1', b: 'x\ny' },
      { a: 'Ada', b: '' },
    ],
  ],
  ['company,city\nTotal,Paris\n', [{ company: 'Total', city: 'Paris' }]],
  ['url\nhttp://a.example/x;y\n', [{ url: 'http://a.example/x;y' }]],
  [
    'name,tags\nAda,a;b;c\nBo,d;e;f\n',
    [
      { name: 'Ada', tags: 'a;b;c' },
      { name: 'Bo', tags: 'd;e;f' },
    ],
  ],
  [
    '{"id":12345678901234567890,"n":[1.50,-0.0,1e3,0.12345678901234567890123,1e999]}',
    [{ id: '12345678901234567890', n: [1.5, -0, 1000, '0.12345678901234567890123', '1e999'] }],
  ],
  ['[{"user":{"tags":[{"a":null}]},"ok":true}]', [{ user: { tags: [{ a: null }] }, ok: true }]],
])('values stay as typed: %j', async (content, expected) => {
  expect(await valuesOf(content)).toEqual(expected);
});

test('an object with a list in it is a row if it is one of several, or a line of a JSON Lines file', async () => {
  const order = { id: 1, items: [{ sku: 'a' }] };
  const line = `${JSON.stringify(order)}\n`;
  expect(await valuesOf(line + line, 'orders.json')).toEqual([order, order]);
  expect(await valuesOf(line, 'orders.jsonl')).toEqual([order]);
  expect(await outcomeOf(line)).toEqual({
    values: order.items,
    notices: [expect.stringMatching(/list under "items"/)],
  });
});

test('each row carries the line it starts on', async () => {
  const linesOf = async (content: string) => (await read(content)).map((row) => row.line);
  expect(await linesOf('Title\r\n\r\na,b\r\n"x\r\ny",1\r\n\r\nz,2\r\n')).toEqual([4, 7]);
  expect(await linesOf(JSON.stringify([{ a: 1 }, { a: 2 }], null, 1))).toEqual([2, 5]);
});

test.each([
  ['windows-1252', Buffer.from('a,b\r\nZo\xEB,\x80\r\nx,y\r\n', 'latin1'), ['Zoë', '€']],
  ['shift_jis', Buffer.from('a,b\r\n\x83\x7C,\x95\x5C\r\nx,y\r\n', 'latin1'), ['ポ', '表']],
  ['utf-16le', Buffer.from('\uFEFFa\tb\r\n上\t不\r\nx\ty\r\n', 'utf16le'), ['上', '不']],
])('a file in %s is read once that is named', async (encoding, bytes, [a, b]) => {
  for (const chunkBytes of [1, 65_536]) {
    expect(await read(bytes, 'rows.csv', chunkBytes, { encoding })).toEqual([
      { line: 2, values: { a, b } },
      { line: 3, values: { a: 'x', b: 'y' } },
    ]);
  }
});

test('a notice names a title that is left out, and the columns whose ids a spreadsheet has rounded', async () => {
  const noticesOf = async (content: string) => (await outcomeOf(content)).notices;
  expect(await noticesOf('sep=,\nsize,exact,text\n1.5E+03,1.23456789012E+11,see 8.9E+19\n')).toEqual([]);
  expect(await noticesOf('SIMs\n\nname;ICCID\nAda;1\nBo;8,94412E+19\nCy;8.94413E+19\n')).toEqual([
    expect.stringMatching(/header is on line 3.*"SIMs"/),
    expect.stringMatching(/^The column "ICCID" has .*"8,94412E\+19" \(line 5\)/),
  ]);
});

describe('an ambiguous file is refused with the line and the cure', () => {
  const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;
  const wide = (count: number) => `${Array.from({ length: count }, (_, index) => `c${index}`).join()}\n1\n`;

  test.each([
    ['Latin-1', Buffer.from('a,b\r\n1,2\r\nZoë,3\r\n', 'latin1'), /^Line 3: .*not UTF-8.*Save.*--encoding/],
    ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le'), /^Line 1: .*not UTF-8/],
    ['UTF-16 with no mark', Buffer.from('a,b\n1,2\n', 'utf16le'), /^Line 1: .*not UTF-8/],
    ['a character cut short', Buffer.from('a\n李').subarray(0, -1), /^Line 2: .*not UTF-8/],
    ['duplicate headers', 'Title\nEmail,x,email \n1,2,3\n', /^Line 2: duplicate.*"Email" and "email ".*Rename/],
    ['too many fields', 'a,b\n"x\ny",2\n1,2,3\n', /^Line 4: too many fields.*"3".*quotation marks/],
    ['too many fields in every row', 'a,b\nx,y,z\nx,y,z\n', /^Line 2: too many fields/],
    ['a comma that pushes an empty value out', 'a,b,c\n1,2,\nSmith, Jo,2,\n', /^Line 3: too many fields/],
    ['a comma in the only column', 'name\nSmith, Jo\nAda\nBo\n', /^Line 2: too many fields/],
    [
      'merged cells to the last column',
      'Contact,,Firm,\nName,City,Name,City\nAda,Oslo,Acme,Rome\n',
      /^Line 2: .*merged/,
    ],
    [
      'merged cells before the last column',
      'Contact,,Notes\nName,Email,\nAda,a@x.io,hi\n',
      /^Line 2: .*line 1.*merged/,
    ],
    ['a header that comes again', 'a,b\n1,2\na,b\n3,4\n', /^Line 3: the header.*Delete/],
    ['bars in every value of one column', 'Page title\nHome | Acme\nAbout | Acme\n', /^Line 1: .*heading.*sep=,$/],
    ['semicolons in every value of one column', 'Colours\nred;blue\ngreen;grey\n', /^Line 1: .*heading.*sep=,$/],
    ['commas in every value of one column', 'Name\nSmith, John\nDoe, Jane\n', /^Line 1: .*heading.*sep=;$/],
    ['the same, double-spaced', 'Name\n\nSmith, John\n\nDoe, Jane\n', /^Line 1: .*heading.*sep=;$/],
    ['the same, under the wrong sep=', 'sep=,\nName\nSmith, John\nDoe, Jane\n', /^Line 2: .*heading.*sep=;$/],
    ['addresses with no header', 'a@x.test\nb@x.test\nc@x.test\n', /^Line 1: .*no header: "a@x.test"/],
    ['one address with no header', 'a@x.test\n', /^Line 1: .*no header/],
    ['domains with no header', 'acme.com\nexample.org\n', /^Line 1: .*no header/],
    ['phone numbers with no header', 'Ada;+1 555 0100\nBo;+1 555 0101\n', /^Line 1: .*no header: "\+1 555 0100"/],
    ['numbers with no header', 'Ada,1,2\nBo,3,4\n', /^Line 1: .*no header/],
    ['dates with no header', 'Ada,2026-01-05\nBo,2026-02-01\n', /^Line 1: .*no header/],
    ['years with no header', 'Ada,1990\nBo,1985\n', /^Line 1: .*no header/],
    ['two possible separators', 'a,b;c\n1,2;3\n', /^Line 1: either "," or ";".*sep=/],
    ['a quotation mark left open', 'a,b\n1,2\n"3,4\n5,6\n', /^Line 3: .*does not end.*Close/],
    ['one that a later row seems to close', 'a,b\n"1,2\n3,"x"\n', /^Line 2: .*does not end/],
    ['one in the header', '"a,b\n1,2\n', /^Line 1: .*does not end/],
    ['units, and a dash for none', 'order,name,price\n-,,$\n1,Tea,2\n', /^Line 2: .*units.*Delete/],
    ['units under the header', 'name,price,weight\n,$,(kg)\nTea,1,2\n', /^Line 2: .*units.*Delete/],
    ['a total', 'name,city,amount\nAda,Rome,1\nTotal,,1\n', /^Line 3: .*"Total".*footer/],
    ['a remark at the end', 'a,b\n1,2\n\n(1 row)\n', /^Line 4: .*footer/],
    ['notes that a spreadsheet padded', 'a,b\n1,2\n,\nSource: CRM,\nDo not share,\n', /^Line 4: "Source: CRM".*note/],
    ['a Markdown fence', '```csv\nemail\na@x.test\n```\n', /^Line 1: .*Markdown fence/],
    ['nothing', '', /no rows/],
    ['only a header', 'a,b\n', /no rows/],
    ['an empty list in an object', '{"records": []}', /no rows: the list under "records" is empty/],
    ['a reply that found nothing', '{"total":0,"data":{"items":[]},"next":null}', /no rows.*"data.items"/],
    ['501 columns', wide(501), /^Line 1: .*limit of 500 columns/],
    ['a long name', `${'n'.repeat(201)},b\n1,2\n`, /^Line 1: .*over 200 characters/],
    ['a large row', `a,b\n1,2\n${'é'.repeat(140_000)},2\n`, /^Line 3: .*256 KiB/],
    ['a line of separators', `a,b\n1,2\n${','.repeat(300_000)}\n`, /^Line 3: .*256 KiB/],
    ['broken JSON', '[{"a":1},\n{"a":2}\n{"a":3}]', /^Line 3: this is not valid JSON/],
    ['a JSON line cut short', '{"a":1}\n{"a":\n', /^Line 2: .*stops before/],
    ['a JSON list cut short', '[{"a":1},\n{"a":2}', /^Line 2: .*stops before/],
    ['a JSON row that is no object', '[{"a":1},\n[2]]', /^Line 2: .*not an object/],
    ['a JSON key twice', '{"a":1}\n{"a":1,"a":2}', /^Line 2: duplicate/],
    ['a JSON key with no letter', '{"?":1}', /^Line 1: .*no letter or digit/],
    ['two lists in an object', '{"data":[{"a":1}],\n"more":{"b":[{"a":2}]}}', /^Line 2: .*"data" or .*"more.b"/],
    ['an object cut short after its list', '{"data":[{"a":1}],"next":1', /^Line 1: .*stops before/],
    ['broken JSON after the list', '{"data":[{"a":1}]\n"next":1}', /^Line 2: this is not valid JSON/],
    ['a wrapped row that is no object', '{"data":[{"a":1},\n2]}', /^Line 2: .*not an object/],
    ['a second long reply', `{"data":[${'{"a":1},'.repeat(70_000)}{"a":1}]}\n{"data":[]}`, /^Line 2: more follows/],
    ['deep JSON', `{"a":1}\n${nested(33)}`, /^Line 2: .*limit of 32/],
    ['a large JSON row', `[{"a":1},\n{"a":"${'x'.repeat(270_000)}"}]`, /^Line 2: .*256 KiB/],
  ])('%s', async (_, content, message) => {
    await expect(read(content)).rejects.toMatchObject({
      code: 'invalid_file',
      message: expect.stringMatching(message),
    });
  });

  test('a file at the limits is read', async () => {
    expect(await read(nested(32))).toHaveLength(1);
    expect(await read(wide(500))).toHaveLength(1);
    expect(await read(`a\n${'x'.repeat(256 * 1024 - '{"a":""}'.length)}`)).toHaveLength(1);
  });
});

describe('an endless file', () => {
  async function* endless(start: string, repeated: string) {
    yield Buffer.from(start);
    for (;;) yield Buffer.from(repeated.repeat(1000));
  }
  const firstRow = async (start: string, repeated: string) => {
    for await (const row of readRows(endless(start, repeated), 'rows')) return row.values;
  };

  test('gives its first rows', async () => {
    expect(await firstRow('a,b\n', '1,2\n')).toEqual({ a: '1', b: '2' });
    expect(await firstRow('[', '{"a":1},')).toEqual({ a: 1 });
    expect(await firstRow('{"records":[', '{"a":1},')).toEqual({ a: 1 });
  });

  test('is refused if it is one endless value', async () => {
    await expect(firstRow('a,b\n"', 'xxxxxxxx')).rejects.toThrow(/^Line 2: .*256 KiB/);
    await expect(firstRow('[{"a":"', 'xxxxxxxx')).rejects.toThrow(/^Line 1: .*256 KiB/);
  });
});

test('any table that a CSV writer saves is read back unchanged', async () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'é', '😀', '1', ' ', ',', ';', '\t', '|', '"', '\n', '\r\n') });
  const row = fc.record({ one: text, two: text, three: text.map((value) => `${value}x`) }, { noNullPrototype: true });
  await fc.assert(
    fc.asyncProperty(
      fc.array(row, { minLength: 1 }),
      fc.constantFrom(',', ';', '\t'),
      fc.integer({ min: 1, max: 50 }),
      async (rows, delimiter, chunkBytes) => {
        expect(await valuesOf(stringify(rows, { header: true, delimiter }), 'rows.csv', chunkBytes)).toEqual(rows);
      },
    ),
    { seed: 5, numRuns: 500 },
  );
});
