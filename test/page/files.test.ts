import { readFileSync } from 'node:fs';
import { startDestination } from '../support/destination';
import { workbookOf } from '../support/workbook';
import {
  button,
  choose,
  chooseFile,
  csvOf,
  expectText,
  exportCsv,
  field,
  numbered,
  openWorkflow,
  postTo,
  sheetRow,
  startImport,
} from './browser';

test('a fault late in a file adds nothing, and the message names the line', async () => {
  const { sheet, page } = await openWorkflow({ steps: [] });
  await button(page, 'Import a file').click();
  await chooseFile(page, 'late.csv', `name,city\n${'Ada,London\n'.repeat(2500)}Bo,Oslo,Norway\n`);
  await expectText(page.getByRole('alert'), 'Line 2502: too many fields');
  await chooseFile(page, 'latin.csv', Buffer.from('name\nAda\nZoë\n', 'latin1'));
  await expectText(page.getByRole('alert'), 'Line 3: this is not UTF-8');
  expect(await button(page, 'Add rows').isDisabled()).toBe(true);
  expect([await sheet.get('/inputs'), await sheet.rows()]).toEqual([[], []]);
});

test('a file over the limits of one request, in rows and in bytes, arrives whole and in order', async () => {
  const rows = numbered(2100).map(({ n }, index) => ({ n: index < 60 ? n + '€'.repeat(70_000) : n }));
  const { sheet, page } = await openWorkflow({ steps: [] });
  await button(page, 'Import a file').click();
  // Reading and sending 12 MB takes as long as the machine needs.
  page.setDefaultTimeout(60_000);
  await chooseFile(page, 'big.csv', csvOf(rows));
  expect(await page.getByRole('dialog').getByRole('cell').first().textContent()).toBe(rows[0].n.slice(0, 200));
  await button(page, 'Add 2,100 rows').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual(rows);
});

test('an import that is cut off goes on where it stopped', async () => {
  const rows = numbered(2500);
  const { sheet, page } = await openWorkflow({ steps: [] });
  let batches = 0;
  await page.route('**/rows', (route) => (++batches === 2 ? route.abort() : route.continue()));
  await button(page, 'Import a file').click();
  await chooseFile(page, 'rows.csv', csvOf(rows));
  await button(page, 'Add 2,500 rows').click();
  await expectText(page.getByRole('dialog'), /Added 1,000 of 2,500 rows.*does not answer/);
  await button(page, 'Add the other 1,500 rows').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual(rows);
});

test('names match the sheet’s columns in any spelling, JSON keeps its types, and refused rows are listed', async () => {
  const { sheet, page } = await openWorkflow({ columns: [{ name: 'Work Email', type: 'email' }], steps: [] });
  const lines = ['{"work_email":"a@example.com","tags":[1]}', '{"work_email":"none"}', '{"work_email":"none"}'];
  await button(page, 'Import a file').click();
  await chooseFile(page, 'rows.jsonl', lines.join('\n'));
  await button(page, 'Add 3 rows').click();
  await expectText(page.getByRole('dialog'), /Added 1 of 3 rows\. Left out 2 with.*Line 2: .*none.*Line 3: /);
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual([{ 'Work Email': 'a@example.com', tags: [1] }]);

  await button(page, 'Done').click();
  await choose(page, 'More', 'Columns');
  await button(page, 'Remove tags').click();
  await button(page, 'Remove column').click();
  await page.getByRole('columnheader', { name: 'tags' }).waitFor({ state: 'detached' });
  expect(await sheet.get('/inputs')).toMatchObject([{ name: 'Work Email' }]);
});

test('markup in rows and replies is shown as text, and a formula is exported as text', async () => {
  const markup = '<b id="injected">bold</b>';
  const destination = await startDestination(() => ({ body: { said: markup } }));
  const spec = { columns: ['n'], steps: [postTo(destination.url)] };
  const { page } = await openWorkflow(spec, [{ n: markup }, { n: '=1+1' }]);
  await button(page, 'Run all (2)').click();
  await expectText(sheetRow(page, 1), `${markup} Done said: ${markup}`);
  await button(page, 'Open row 1').click();
  await expectText(page.getByRole('dialog'), `n ${markup}`);
  expect(await page.locator('#injected').count()).toBe(0);

  await page.keyboard.press('Escape');
  expect((await exportCsv(page)).map((row) => row.n)).toEqual([markup, "'=1+1"]);
});

test('an export misses no row when others are deleted while it reads', async () => {
  const rows = numbered(450);
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [] }, rows);
  const row_ids = (await sheet.rows()).slice(0, 5).map(({ row_id }) => row_id);
  let pagesRead = 0;
  await page.route('**/rows/list', async (route) => {
    const isOfExport = route.request().postDataJSON().page_size === 200;
    if (isOfExport && ++pagesRead === 2) await sheet.post('/rows/delete', { row_ids });
    await route.continue();
  });
  expect((await exportCsv(page)).map(({ n }) => ({ n }))).toEqual(rows.slice(5));
});

test('a workbook with several worksheets asks which, and keeps asking after a faulty one', async () => {
  const workbook = await workbookOf(
    { name: 'Totals', rows: [['n'], [{ type: 'e', stored: '#N/A' }]] },
    {
      name: 'Leads',
      rows: [
        ['n', 'zip'],
        ['r1', { stored: '1234', format: '00000' }],
        ['r1', 2],
      ],
    },
  );
  const { sheet, page } = await openWorkflow({ steps: [] });
  await startImport(page, 'book.xlsx', workbook);
  await expectText(page.getByRole('status'), 'This workbook has rows on 2 worksheets.');
  expect([await page.getByRole('alert').count(), await field(page, 'Encoding').count()]).toEqual([0, 0]);
  await field(page, 'Worksheet').selectOption('Totals');
  await expectText(page.getByRole('alert'), /A2.*#N\/A/);
  await field(page, 'Worksheet').selectOption('Leads');
  await field(page, 'No duplicates in').selectOption('n');
  await button(page, 'Add 2 rows').click();
  await expectText(field(page, 'Skipped duplicates'), 'Row 3: r1 comes earlier in the file too');
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual([{ n: 'r1', zip: '01234' }]);
  expect(await sheet.get('/imports')).toMatchObject([{ name: 'book.xlsx (Leads)' }]);
});

test('an export that is imported again brings no result column, and its rows are known', async () => {
  const spec = { columns: ['n'], steps: [postTo((await startDestination()).url)] };
  const { sheet, page } = await openWorkflow(spec, [{ n: 'r1' }, { n: '=1+1' }]);
  await button(page, 'Run all (2)').click();
  await expectText(sheetRow(page, 2), 'Done');
  await sheet.finished();
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export CSV').click()]);
  await startImport(page, 'results.csv', readFileSync(await download.path()));
  await expectText(page.getByRole('dialog'), /Found 2 rows with 1 column\..*result columns.* are left out/);
  await button(page, 'Add 2 rows').click();
  await expectText(
    page.getByRole('dialog'),
    /2 of the file’s 2 rows are on the sheet already.*None, since no row is new/,
  );
  await button(page, 'Import the file').click();
  await expectText(page.getByRole('status'), 'Added 0 of 2 rows. Skipped 2 duplicates.');
  expect(await sheet.get('/inputs')).toMatchObject([{ name: 'n' }]);
});
