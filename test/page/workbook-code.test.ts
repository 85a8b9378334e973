import { workbookOf } from '../support/workbook';
import { button, chooseFile, expectText, openWorkflow } from './browser';

test('the page fetches its code for workbooks only when it reads one', async () => {
  const { page } = await openWorkflow({ steps: [] });
  const fetched: string[] = [];
  page.on('request', (request) => request.url().endsWith('.js') && fetched.push(request.url()));
  await button(page, 'Import a file').click();
  await chooseFile(page, 'rows.csv', 'city\nRome\n');
  await expectText(page.getByRole('dialog'), 'Rome');
  expect(fetched).toEqual([]);

  const rows = [['zip'], [{ stored: '1234', format: '00000' }]];
  await chooseFile(page, 'rows.xlsx', await workbookOf({ name: 'One', rows }));
  await expectText(page.getByRole('dialog'), '01234');
  expect(fetched).toContainEqual(expect.stringContaining('read-workbook'));
});
