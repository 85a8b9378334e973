import { startDestination } from '../support/destination';
import {
  button,
  choose,
  chooseFile,
  expectText,
  exportCsv,
  field,
  openScreen,
  openTab,
  region,
  save,
  sheetRow,
  sharedServe,
} from './browser';

const LEADS = Array.from({ length: 120 }, (_, index) => ({ name: `Zoë ${index + 1}`, phone: `0${7000 + index}` }));
const LEADS_CSV = `\uFEFFFirst Name;Phone\r\n${LEADS.map(({ name, phone }) => `${name};${phone}\r\n`).join('')}`;

test('from the empty page to the export: 50 leads are texted today, and the rest wait in order', async () => {
  const destination = await startDestination((_, index) => ({ body: { message_id: `m${index + 1}` } }), {
    keepsConnections: false,
  });
  const page = await openTab(sharedServe().link);
  const dialog = page.getByRole('dialog');

  await button(page, /Daily outreach quota/).click();
  await field(page, 'Name').fill('Spring leads');
  await button(page, 'Create workflow').click();

  await button(page, 'Import a file').click();
  await chooseFile(page, 'leads.csv', LEADS_CSV);
  await button(page, 'Add 120 rows').click();
  await expectText(sheetRow(page, 1), 'Zoë 1 07000');
  expect(await button(page, /Run all/).isDisabled()).toBe(true);

  await page.getByRole('link', { name: 'Open the step' }).click();
  await field(page, 'Endpoint').fill(`${destination.url}/texts`);
  await button(page, 'Add to Body').click();
  await field(page, 'Body 1 name').fill('text');
  await field(page, 'Body 1 value').fill('Hello ');
  await choose(page, 'Insert a reference in Body 1 value', 'First Name');
  await page.keyboard.type('!');
  await button(page, 'Add every column').click();
  await button(page, 'Remove Body 2').click();
  await button(page, 'Remove Body 2').click();
  await save(page);
  await expectText(region(page, 'Request preview'), `POST ${destination.url}/texts`);
  await expectText(region(page, 'Request preview'), '{"text":"Hello Zoë 1!","phone":"07000"}');

  await openScreen(page, 'Rate Limiter');
  await field(page, 'Sending days').fill('mon-sun');
  await expectText(region(page, 'What this rate means'), /One row every 9\.6 min; 120 rows are through on /);
  await save(page);

  await openScreen(page, 'Sheet');
  expect(destination.calls).toEqual([]);
  await button(page, 'Try one row').click();
  await button(dialog, 'Run this row').click();
  await expectText(dialog, 'message_id m1');
  await button(dialog, 'Close').click();

  await button(page, 'Run all (119)').click();
  await expectText(sheetRow(page, 2), /Waiting #1 for its turn; goes at 1[23]:\d\d/);
  expect(destination.calls).toHaveLength(1);

  // The same quota, sent in seconds rather than over the working day.
  await openScreen(page, 'Rate Limiter');
  await field(page, 'Requests').fill('25');
  await field(page, 'Per').selectOption('Second');
  await field(page, 'Daily limit').fill('50');
  await page.getByRole('img', { name: '50 released, 69 carried over' }).waitFor();
  await save(page);

  await openScreen(page, 'Sheet');
  await expectText(region(page, 'Progress'), '50 done 70 under way');
  await field(page, 'Show').selectOption('Waiting at Rate Limiter');
  await expectText(sheetRow(page, 51), /Zoë 51 07050 Waiting #1 for the daily limit; goes on .* at 09:00/);
  expect(destination.calls.map((call) => call.json)).toEqual(
    LEADS.slice(0, 50).map(({ name, phone }) => ({ text: `Hello ${name}!`, phone })),
  );

  const exported = await exportCsv(page);
  expect(exported.map((row) => [row['First Name'], row.Phone, row['http_api_call_1.outputs.message_id']])).toEqual(
    LEADS.map(({ name, phone }, index) => [name, phone, index < 50 ? `m${index + 1}` : '']),
  );
});
