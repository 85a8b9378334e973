/** A list and a delete hold exactly what they say. */
import type { Page } from 'playwright-core';
import { until } from '../support/wait';
import {
  button,
  choose,
  expectText,
  field,
  numbered,
  openScreen,
  openWorkflow,
  postTo,
  region,
  sheetRow,
} from './browser';
import { allClosed, ANA, answer, BO, CY, DI, dialog, MISTYPED, openPeople } from './people';

const listed = (page: Page) => region(page, 'Rows').getByRole('rowheader');

/** All rows wait at a paused limiter, and `letOneGo` sends the first. */
async function openWaiting(rows: object[]) {
  const opened = await openPeople(rows, { per: 'hour' });
  const { sheet, page, destination } = opened;
  await sheet.steps[0].post('/pause');
  await sheet.post('/run-all', {});
  await until(async () => (await sheet.get('/summary')).cells.rate_limiter_1?.rate_limited === rows.length, 'a line');
  await field(page, 'Show').selectOption('Waiting at Rate Limiter');
  return { ...opened, letOneGo: () => sheet.steps[0].post('/resume').then(() => destination.received(1)) };
}

test('a search under "Waiting" drops a row that has gone, and the others keep their numbers', async () => {
  const { page, sheet, letOneGo } = await openWaiting([ANA, BO, CY]);
  await field(page, 'Search the rows').fill('example');
  await page.getByText('3 found').waitFor();
  await field(page, 'Select row 1').check();
  await field(page, 'Select row 3').check();
  // One comes as one goes, so the number that wait is the same.
  await Promise.all([letOneGo(), sheet.addRows([{ name: 'Di', email: 'di@elsewhere.test' }])]);
  await page.getByText('2 found').waitFor();
  await expectText(listed(page), /^2 3$/);
  await page.getByText('1 selected').waitFor();
});

test('a row that is sent while the question is open is not deleted as unsent', async () => {
  const { page, people, letOneGo } = await openWaiting([ANA, BO, CY]);
  await field(page, 'Select row 1').check();
  await field(page, 'Select row 2').check();
  await button(page, 'Delete selected').click();
  await expectText(dialog(page, 'Delete 2 rows?'), 'None has been sent.');
  await letOneGo();
  await button(page, 'Delete 2 rows').click();
  await button(dialog(page, 'Deleted 1 of 2 rows'), 'OK').click();
  expect(await people()).toEqual([ANA, CY]);
});

test('rows are unticked after "select all", and no delete takes a row that came after its question', async () => {
  const { page, sheet } = await openWorkflow({ columns: ['n'], steps: [] }, numbered(300));
  const values = async () => (await sheet.rows()).map(({ inputs }) => inputs.n);
  await field(page, 'Select all rows that match').check();
  await field(page, 'Select row 2').uncheck();
  await page.getByText('299 selected').waitFor();
  await button(page, 'Delete selected').click();
  await dialog(page, 'Delete 299 rows?').waitFor();
  await sheet.addRows([{ n: 'late' }], 'none');
  await button(page, 'Delete 299 rows').click();
  await allClosed(page);
  expect(await values()).toEqual(['r2', 'late']);

  await choose(page, 'More', 'Delete all rows');
  await dialog(page, 'Delete all 2 rows?').waitFor();
  await sheet.addRows([{ n: 'later' }], 'none');
  await button(page, 'Delete 2 rows').click();
  await allClosed(page);
  expect(await values()).toEqual(['later']);
});

test.each([
  { choice: undefined, back: [BO] },
  { choice: /^No For/, back: [] },
  { choice: /^Yes/, back: [ANA, BO] },
])('a delete keeps or frees unique values: $choice', async ({ choice, back }) => {
  const { page, sheet, people, runAll } = await openPeople([ANA], { unique: 'email' });
  await runAll();
  await sheet.addRows([BO], 'none');
  await expectText(sheetRow(page, 2), 'Bo');
  await choose(page, 'More', 'Delete all rows');
  await expectText(dialog(page, 'Delete all 2 rows?'), /1 of them has been sent.*the same email be added again\?/);
  if (choice) await answer(page, choice);
  await button(page, 'Delete 2 rows').click();
  await allClosed(page);
  await sheet.addRows([ANA, BO], 'none');
  expect(await people()).toEqual(back);
});

test('"no duplicates" over repeats asks, and keeps the row that got furthest', async () => {
  const { page, sheet, people } = await openPeople([{ ...ANA, name: 'Not run' }, ANA, DI]);
  await sheet.post('/run', { row_ids: [(await sheet.rows())[1].row_id] });
  await sheet.finished();
  await choose(page, 'More', 'Columns');
  await field(page, 'No duplicates in email').click();
  await expectText(dialog(page, 'Remove the repeats in email?'), /\? 1 row repeats the value/);
  await button(page, 'Cancel').click();
  expect([await field(page, 'No duplicates in email').isChecked(), (await people()).length]).toEqual([false, 3]);
  await field(page, 'No duplicates in email').click();
  await button(page, 'Remove repeats').click();
  await until(() => field(page, 'No duplicates in email').isChecked(), 'the tick');
  expect(await people()).toEqual([ANA, DI]);
});

test('at 1280 px a failure can be read whole without scrolling, and a search finds it', async () => {
  const { page, runAll } = await openPeople([ANA, MISTYPED], { viewport: { width: 1280, height: 800 } });
  await field(page, 'Search the rows').fill('no such mailbox');
  await page.getByText('0 found').waitFor();
  await runAll();
  await page.getByText('1 found').waitFor();
  await field(page, 'Search the rows').fill('');
  await expectText(listed(page), /^1 2$/);

  const failure = sheetRow(page, 2).getByText('no such mailbox');
  const [text, sheet] = [(await failure.boundingBox())!, (await region(page, 'Rows').boundingBox())!];
  expect(text.x + text.width).toBeLessThan(sheet.x + sheet.width);
  const hidden = await failure.evaluate((span) => [
    span.scrollWidth - span.clientWidth,
    span.scrollHeight - span.clientHeight,
  ]);
  expect(hidden).toEqual([0, 0]);
});

test('the request preview knows a row by its number on the sheet, also after deletes', async () => {
  const { page, sheet } = await openWorkflow(
    { columns: ['n'], steps: [postTo('https://api.example.com')] },
    numbered(9),
  );
  const rows = await sheet.rows();
  await sheet.post('/rows/delete', { row_ids: [1, 2, 5].map((number) => rows[number - 1].row_id) });
  await expectText(page.getByRole('navigation', { name: 'Chain' }), '6 rows');
  await openScreen(page, 'HTTP API Call');
  const preview = region(page, 'Request preview');
  await expectText(preview, '{"n":"r3"}');
  expect(await field(preview, 'Row').inputValue()).toBe('3');
  for (const [typed, shown] of [
    ['4', /Row POST.*"r4"/],
    ['9', /Row POST.*"r9"/],
    ['5', /no row 5\. This is row 6\..*"r6"/],
    ['50', /no row 50\. This is row 9\..*"r9"/],
  ] as const) {
    await field(preview, 'Row').fill(typed);
    await expectText(preview, shown);
  }
});
