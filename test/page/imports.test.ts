/** No row twice, and mistakes undone. */
import { startDestination } from '../support/destination';
import { until } from '../support/wait';
import {
  button,
  choose,
  chooseFile,
  csvOf,
  expectText,
  field,
  limiter,
  numbered,
  openWorkflow,
  postTo,
  region,
  sheetRow,
  startImport,
} from './browser';

test('neither a lost reply nor a reload adds a row twice, and the same file finishes its import', async () => {
  const rows = numbered(2100);
  const { sheet, page } = await openWorkflow({ steps: [] });
  let batches = 0;
  await page.route('**/rows', async (route) => {
    const response = await route.fetch();
    if (++batches === 1) await route.abort();
    else if (batches > 2) await route.fulfill({ response });
  });
  await startImport(page, 'rows.csv', csvOf(rows));
  await button(page, 'Add 2,100 rows').click();
  await page.getByRole('dialog').getByRole('alert').waitFor();
  await button(page, /^Add /).last().click();
  await expectText(page.getByRole('navigation'), '2,000 rows');

  const asked: string[] = [];
  page.on('dialog', (dialog) => asked.push(dialog.type()) && dialog.accept());
  await page.reload();
  expect(asked).toEqual(['beforeunload']);
  await expectText(page.getByRole('status'), 'The import of rows.csv is not finished. Added 2,000 of 2,100 rows.');
  await button(page, 'Finish it').click();
  await chooseFile(page, 'rows.csv', csvOf(rows));
  await button(page, 'Add the other 100 rows').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual(rows);

  await startImport(page, 'copy.csv', csvOf(rows));
  await expectText(page.getByRole('dialog'), /was imported at .* already.*Add 2,100 rows again/);
});

test('an import is undone, and rows are found by text or status and deleted together', async () => {
  const { sheet, page } = await openWorkflow(
    { columns: ['n'], steps: [limiter({ requests: '25', per: 'second' })] },
    numbered(120),
  );
  const values = async () => (await sheet.rows()).map((row) => row.inputs.n);
  async function deleteSelected(rows: string) {
    await button(page, 'Delete selected').click();
    await button(page, `Delete ${rows}`).click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }
  await startImport(page, 'wrong.csv', 'n\nx\ny\n');
  await button(page, 'Add 2 rows').click();
  await choose(page, 'More', 'Undo an import');
  await button(page, 'Undo wrong.csv').click();
  await button(page, 'Delete 2 rows').click();
  await page.getByRole('dialog', { name: /^Undo/ }).waitFor({ state: 'detached' });
  await page.getByText('There is no import to undo.').waitFor();
  await button(page, 'Close').click();
  expect(await values()).toHaveLength(120);

  await field(page, 'Search the rows').fill('R1');
  await page.getByText('32 found').waitFor();
  await expectText(sheetRow(page, 10), 'r10');
  await field(page, 'Select all rows that match').check();
  await deleteSelected('32 rows');
  await page.getByText('No row matches the search.').waitFor();

  await field(page, 'Search the rows').fill('');
  await field(page, 'Select row 2').check();
  await field(page, 'Select row 4').check();
  await deleteSelected('2 rows');
  expect((await values()).slice(0, 2)).toEqual(['r3', 'r5']);

  await sheet.addRows([{ n: 'sent' }], 'all');
  await expectText(region(page, 'Progress'), '1 done 86 not run');
  await field(page, 'Show').selectOption('Not run');
  await field(page, 'Select all rows that match').check();
  await deleteSelected('86 rows');
  expect(await values()).toEqual(['sent']);
});

test('an import takes an encoding, shows notices and counts duplicates; a column has a type', async () => {
  const { sheet, page } = await openWorkflow({ steps: [] });
  const csv = 'name,email,id\nZoë,z@x.test,8.94412E+19\nZoe,Z@x.test,2\nBo,b@x.test,3\n';
  await startImport(page, 'leads.csv', Buffer.from(csv, 'latin1'));
  await expectText(page.getByRole('alert'), 'not UTF-8');
  await field(page, 'Encoding').selectOption('windows-1252');
  await expectText(page.getByRole('status'), /8\.94412E\+19/);
  await field(page, 'No duplicates in').selectOption('email');
  await button(page, 'Add 3 rows').click();
  await expectText(page.getByRole('status'), 'Added 2 of 3 rows. Skipped 1 duplicate.');
  await button(page, 'Done').click();
  await expectText(sheetRow(page, 1), 'Zoë');

  await choose(page, 'More', 'Columns');
  await field(page, 'Type of email').selectOption('E-mail address');
  await until(async () => (await sheet.get('/inputs'))[1].type === 'email', 'the new type');
  expect((await sheet.get('/inputs'))[1].unique).toBe(true);
  await field(page, 'No duplicates in email').click();
  await until(async () => !(await sheet.get('/inputs'))[1].unique, 'duplicates to be allowed');
});

test('Escape does not hide an import that is under way, and Back asks first', async () => {
  const { page } = await openWorkflow({ steps: [] });
  const batchSent = page.waitForRequest('**/rows');
  await page.route('**/rows', () => {});
  await startImport(page, 'rows.csv', csvOf(numbered(2)));
  await button(page, 'Add 2 rows').click();
  await batchSent;
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press('Escape');
  await page.getByRole('dialog', { name: 'Import a file' }).waitFor();
  await page.evaluate('history.back()');
  await expectText(page.getByRole('dialog', { name: 'Leave this screen?' }), 'Only part of the file');
});

test('undoing an import that is being sent can keep the rows that have been sent', async () => {
  const steps = [limiter({ requests: '1', per: 'hour' }), postTo((await startDestination()).url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps });
  await startImport(page, 'wrong.csv', csvOf(numbered(4)));
  await button(page, 'Add 4 rows').click();
  await button(page, 'Run all (4)').click();
  await expectText(region(page, 'Progress'), '1 done 3 under way');
  await choose(page, 'More', 'Undo an import');
  await button(page, 'Undo wrong.csv').click();
  await expectText(page.getByRole('dialog', { name: /^Undo/ }), 'deletes 4 rows for good. 1 of them has been sent.');
  await button(page, 'Delete the 3 not sent').click();
  await expectText(region(page, 'Progress'), /^1 done$/);
  expect((await sheet.rows()).map((row) => row.inputs)).toEqual(numbered(1));
});
