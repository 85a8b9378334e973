/** A file comes again with changes, and an import is taken back. */
import type { Page } from 'playwright-core';
import { button, choose, csvOf, expectText, field, numbered, openWorkflow, startImport } from './browser';
import { allClosed, ANA, answer, BO, csvOfPeople, CY, DI, dialog, MISTYPED, openPeople } from './people';

const MOVED = { ...ANA, email: 'ana@elsewhere.test' };

async function add(page: Page, name: string, people: (typeof ANA)[]) {
  await startImport(page, name, csvOfPeople(people));
  await button(page, new RegExp(`^Add ${people.length} rows?`)).click();
}

async function undo(page: Page, name: string) {
  await choose(page, 'More', 'Undo an import');
  await button(page, `Undo ${name}`).click();
  return dialog(page, `Undo the import of ${name}?`);
}

test.each([
  { choice: /^Keep/, report: 'Skipped 3 duplicates.', rows: [ANA, MISTYPED, CY, DI], sent: [DI] },
  { choice: /except/, report: 'Updated 1 row. Skipped 2 duplicates.', rows: [ANA, BO, CY, DI], sent: [BO, DI] },
  { choice: /again/, report: 'Updated 2 rows. Skipped 1 duplicate.', rows: [MOVED, BO, CY, DI], sent: [MOVED, BO, DI] },
])(
  'known rows that differ are counted first, and $choice does what it says',
  async ({ choice, report, rows, sent }) => {
    const { page, people, received, runAll } = await openPeople([ANA, MISTYPED, CY], { unique: 'name' });
    await runAll();
    await add(page, 'mended.csv', [MOVED, BO, CY, DI]);
    const importing = dialog(page, 'Import a file');
    await expectText(importing, 'The sheet has 3 of the file’s 4 rows already, and 2 have other values');
    await expectText(importing, 'Line 2: Ana differs, and has been sent Line 3: Bo differs, and had failed');
    await expectText(importing, /1 row changes\..*2 rows change\. 1 was sent/);
    expect(await button(page, 'Import the file').isDisabled()).toBe(true);
    expect(await people()).toEqual([ANA, MISTYPED, CY]);

    await answer(page, choice);
    await button(page, 'Import the file').click();
    await expectText(importing, `Added 1 of 4 rows. ${report}`);
    await expectText(field(page, 'Skipped duplicates'), 'Line 4: Cy is on the sheet already');
    expect([await people(), received().length]).toEqual([rows, 3]);
    await runAll();
    expect(
      received()
        .slice(3)
        .sort((a, b) => a.name.localeCompare(b.name)),
    ).toEqual(sent);
  },
);

test('with no unique column, rows that were sent or wait are left out unless all are wanted', async () => {
  const { page, sheet, destination, people } = await openPeople([ANA, BO], { per: 'hour' });
  await sheet.post('/run-all', {});
  await destination.received(1);
  await add(page, 'longer.csv', [ANA, BO, CY]);
  await expectText(
    dialog(page, 'Import a file'),
    /2 of the file’s 3 rows are on the sheet already.*Only the 1 new row/,
  );
  await button(page, 'Import the file').click();
  await expectText(field(page, 'Skipped duplicates'), /^Line 2: Ana, ana@\S+ is on the sheet already Line 3: Bo/);
  await button(page, 'Done').click();
  expect(await people()).toEqual([ANA, BO, CY]);

  await add(page, 'reminder.csv', [ANA, DI]);
  await answer(page, /^All 2 rows/);
  await button(page, 'Import the file').click();
  await allClosed(page);
  expect(await people()).toEqual([ANA, BO, CY, ANA, DI]);
});

test('an import can turn on "no duplicates" over repeats, and leaving at its question turns it off again', async () => {
  const { page, sheet, people } = await openPeople([ANA, ANA, MISTYPED]);
  await startImport(page, 'mended.csv', csvOfPeople([ANA, BO]));
  await field(page, 'No duplicates in').selectOption('name');
  await button(page, 'Add 2 rows').click();
  await button(page, 'Remove repeats').click();
  await expectText(dialog(page, 'Import a file'), '1 has other values');
  await button(page, 'Close').click();
  await allClosed(page);
  expect(await people()).toEqual([ANA, MISTYPED]);
  expect((await sheet.get('/inputs'))[0].unique).toBeFalsy();
});

test('undo takes back the columns and the rule of a wrong file, so the right one goes in', async () => {
  const { page, sheet } = await openWorkflow({ steps: [] });
  await startImport(page, 'wrong.csv', 'sku,price\nA1,3\nA2,4\n');
  await field(page, 'No duplicates in').selectOption('sku');
  await button(page, 'Add 2 rows').click();
  await allClosed(page);
  await startImport(page, 'right.csv', csvOfPeople([ANA]));
  await expectText(page.getByRole('alert'), 'The file has no sku column, which every row needs');
  expect(await button(page, 'Add 1 row').isDisabled()).toBe(true);
  await button(page, 'Close').click();

  await button(await undo(page, 'wrong.csv'), 'Delete 2 rows').click();
  await page.getByRole('dialog', { name: /^Undo/ }).waitFor({ state: 'detached' });
  await page.getByText('There is no import to undo.').waitFor();
  await button(page, 'Close').click();
  await add(page, 'right.csv', [ANA]);
  await allClosed(page);
  expect((await sheet.get('/inputs')).map(({ name }: { name: string }) => name)).toEqual(['name', 'email']);
  expect((await sheet.rows()).map(({ inputs }) => inputs)).toEqual([ANA]);
});

test('undo counts what was really sent and what a later file shares, and asks again if a row goes', async () => {
  const { page, sheet, destination, people } = await openPeople([], { unique: 'email', per: 'hour' });
  await add(page, 'first.csv', [ANA, BO, CY]);
  await allClosed(page);
  await add(page, 'second.csv', [CY, DI]);
  await button(page, 'Done').click();
  await sheet.steps[0].post('/pause');
  await sheet.post('/run-all', {});

  const question = await undo(page, 'first.csv');
  await expectText(question, /deletes 3 rows for good\. None has been sent\. A later file also had 1 of these rows/);
  await sheet.steps[0].post('/resume');
  await destination.received(1);
  await button(question, 'Delete 3 rows').click();
  await expectText(question, 'deletes 1 row for good. It has been sent.');
  expect(await people()).toEqual([ANA, DI]);
});

test('the notice of an unfinished import can be dismissed for good', async () => {
  const { page, sheet } = await openWorkflow({ columns: ['n'], steps: [] });
  await sheet.post('/rows', { rows: numbered(2), import: { import_id: 'cut.csv', total_rows: 5, offset: 0 } });
  await button(page, 'Dismiss cut.csv').click();
  await page.getByText('is not finished').waitFor({ state: 'detached' });
  expect(await sheet.get('/imports')).toMatchObject([{ dismissed: true, rows_added: 2 }]);
});

test('every skipped duplicate of a long file can be listed, by its own line', async () => {
  const columns = [{ name: 'n', type: 'string', unique: true }];
  const { page } = await openWorkflow({ columns, steps: [] });
  await startImport(page, 'long.csv', csvOf([...numbered(1000), ...numbered(150)]));
  await button(page, 'Add 1,150 rows').click();
  await button(page, 'Show more of the other 50').click();
  await expectText(
    field(page, 'Skipped duplicates'),
    /^Line 1002: r1 .*Line 1151: r150 comes earlier in the file too$/,
  );
});

test('of a file of results, an import keeps the columns that the sheet has or a step reads', async () => {
  const steps = [{ action_id: 'http_api_call', inputs: { method: 'GET', endpoint: 'https://api.example.com' } }];
  const { page, sheet } = await openWorkflow({ columns: ['n', 'call.outputs.id', 'call.outputs.url'], steps });
  await sheet.steps[0].configure({ endpoint: 'https://api.example.com/{{input.call_outputs_id}}' });
  await sheet.delete('/inputs/call.outputs.id');
  await expectText(page.getByRole('navigation', { name: 'Chain' }), 'Not set up');
  const header = 'n,row_status,call.status,call.outputs.id,call.outputs.url,call.outputs.other';
  await startImport(page, 'results.csv', `${header}\nr1,complete,complete,7,/7,x\n`);
  await button(page, 'Add 1 row').click();
  await allClosed(page);
  expect((await sheet.rows())[0].inputs).toEqual({ n: 'r1', 'call.outputs.id': '7', 'call.outputs.url': '/7' });
});
